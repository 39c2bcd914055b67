// Package cores tells the cores that a broker may keep busy from its Go processors. It is not a public API.
package cores

import (
	"runtime"
	"sync/atomic"
)

// spareProcessors make up for those that wait in system calls, such as an idle event loop's. With none to
// spare, the runtime's monitor has to take them back, and wakes thousands of times a second to do so.
const spareProcessors = 2

var added atomic.Int32

// AddSpareProcessors is for the start of a program that is nothing but a broker.
func AddSpareProcessors() {
	if added.CompareAndSwap(0, spareProcessors) {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	}
}

// Count heeds a container's CPU limit, and GOMAXPROCS.
func Count() int { return max(1, min(runtime.NumCPU(), runtime.GOMAXPROCS(0)-int(added.Load()))) }
