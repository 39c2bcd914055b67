package runner

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// runtimeEdits make the Go scheduler a function of the program alone, on one
// processor and with no garbage collection. Only the simulator is built with them.
// A Go release that rewrites one of these lines fails the build, and names the line.
var runtimeEdits = []Edit{
	// The keys of hash functions.
	{"rand.go", "globalRand.state.Init(*seed)", "globalRand.state.Init([32]byte{})"},
	// Addresses vary with the number of threads. A context cancels its children in
	// the order of a map of them, so interfaces must not hash by address.
	{"alg.go", "func interhash(p unsafe.Pointer, h uintptr) uintptr {", "func interhash(p unsafe.Pointer, h uintptr) uintptr {\n\tif true {\n\t\treturn h\n\t}"},
	// Map order and math/rand. Other goroutines must not draw from this stream.
	{"rand.go", "func rand() uint64 {", `func rand() uint64 {
	if gp := getg().m.curg; gp != nil && gp.bubble != nil {
		return bubbleRand()
	}
	return threadRand()
}

var bubbleRandState uint64

//go:nosplit
func bubbleRand() uint64 {
	bubbleRandState += 0x9e3779b97f4a7c15
	x := (bubbleRandState ^ bubbleRandState>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

//go:nosplit
func threadRand() uint64 {`},
	// The choice among ready cases, among timers of one instant, and of the next goroutine.
	{"select.go", "j := cheaprandn(uint32(norder + 1))", "j := randn(uint32(norder + 1))"},
	{"time.go", "t.rand = cheaprand()", "t.rand = uint32(bubbleRand())"},
	{"proc.go", "randomizeScheduler && next && randn(2) == 0", "next && gp.bubble != nil && bubbleRand()%2 == 0"},
	// Nothing may depend on real time, or on what ran before the bubble began.
	{"proc.go", "func retake(now int64) uint32 {", "func retake(int64) uint32 { return 0 }\n\nfunc unusedRetake(now int64) uint32 {"},
	{"proc.go", "pp.schedtick%61 == 0 && !sched.runq.empty()", "false"},
	{"sema.go", "func internal_sync_nanotime() int64 {\n\treturn nanotime()", "func internal_sync_nanotime() int64 {\n\treturn 1"},
	// Time passes while a goroutine waits for a mutex whose holder waits for the disk.
	{"runtime2.go", "var isIdleInSynctest = [len(waitReasonStrings)]bool{", `var isIdleInSynctest = [len(waitReasonStrings)]bool{
	waitReasonSyncMutexLock:    true,
	waitReasonSyncRWMutexRLock: true,
	waitReasonSyncRWMutexLock:  true,`},
	// Only the one processor takes the locks of channels and timers, which lie in the heap, and no other is to be woken.
	{"lock_spinbit.go", "\tgp.m.locks++\n", "\tgp.m.locks++\n\tif uintptr(unsafe.Pointer(l)) > firstmoduledata.end {\n\t\treturn\n\t}\n"},
	{"lock_spinbit.go", "\tvar prev8 uint8\n", "\tif uintptr(unsafe.Pointer(l)) > firstmoduledata.end {\n\t\tgp.m.locks--\n\t\treturn\n\t}\n\tvar prev8 uint8\n"},
	{"proc.go", "func wakep() {", "func wakep() {\n\tif getg().m.p != 0 {\n\t\treturn\n\t}"},
	// Only a collection adapts this size, and growing each new stack is slow.
	{"stack.go", "var startingStackSize uint32 = fixedStack", "var startingStackSize uint32 = 16 << 10"},
	// With nothing collected, an object needs no bookkeeping, and is the next bytes of a large one.
	{"malloc.go", "func mallocgc(size uintptr, typ *_type, needzero bool) unsafe.Pointer {", `func mallocgc(size uintptr, typ *_type, needzero bool) unsafe.Pointer {
	const chunkBytes = 1 << 20
	if size == 0 || size > chunkBytes/16 || getg().bubble == nil {
		return collectedAlloc(size, typ, needzero)
	}
	if size = alignUp(size, 8); bubbleNext+size > bubbleEnd {
		bubbleNext = uintptr(collectedAlloc(chunkBytes, nil, true))
		bubbleEnd = bubbleNext + chunkBytes
	}
	bubbleNext += size
	sys.Prefetch(bubbleNext + 512)
	return unsafe.Pointer(bubbleNext - size)
}

var bubbleNext, bubbleEnd uintptr

func collectedAlloc(size uintptr, typ *_type, needzero bool) unsafe.Pointer {`},
	// All memory is new, too. Huge pages spare it most page faults.
	{"mheap.go", `sysMap(unsafe.Pointer(v), nBase-v, &gcController.heapReleased, "heap")`,
		`sysMap(unsafe.Pointer(v), nBase-v, &gcController.heapReleased, "heap"); sysHugePage(unsafe.Pointer(v), nBase-v)`},
}

// runtimeEnvironment is the rest of what makes a run repeat.
var runtimeEnvironment = []string{"GOMAXPROCS=1", "GOGC=off", "GOTRACEBACK=all"}

func editsOfRuntime() ([]Edit, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("find Go's sources: %w", err)
	}
	edits := make([]Edit, len(runtimeEdits))
	for i, edit := range runtimeEdits {
		edit.File = filepath.Join(strings.TrimSpace(string(root)), "src", "runtime", edit.File)
		edits[i] = edit
	}
	return edits, nil
}
