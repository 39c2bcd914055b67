package vfs

import (
	"runtime"
	"syscall"
	"unsafe"
)

// An ordinary system call keeps its Go processor until the runtime's monitor notices that it
// waits, which takes up to 10 ms. Two syncs would thus stall all else on two cores. The runtime
// has a way to give the processor up at once, and has promised to keep it (go.dev/issue/67401).

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// awaitDisk makes a preadv, pwritev or fdatasync that is sure to wait for the disk. Between
// the two calls to the runtime the stack must not grow, and the race detector must not run.
//
//go:nosplit
//go:norace
func awaitDisk(call uintptr, descriptor int, data []byte, position int64) (count int, err error) {
	vector := syscall.Iovec{Base: unsafe.SliceData(data)}
	vector.SetLen(len(data))
	for {
		entersyscallblock()
		result, _, errno := syscall.RawSyscall6(call, uintptr(descriptor), uintptr(unsafe.Pointer(&vector)), 1, uintptr(position), uintptr(position>>32), 0)
		exitsyscall()
		runtime.KeepAlive(data)
		if errno == 0 {
			return int(result), nil
		}
		if errno != syscall.EINTR {
			return 0, errno
		}
	}
}
