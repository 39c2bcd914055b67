package reactor

import (
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/internal/buffer"
)

const (
	minArenaFrameBytes = 512 << 10
	arenaUnitBytes     = 128 << 10
)

// arena has the memory for large frames, outside the collector's heap. Their sizes
// vary so much that pools would each keep their own, and the collector as much again.
// It gives out the lowest place that fits, so it touches little more than is in use.
type arena struct {
	memory []byte

	mutex sync.Mutex
	units []unitState
}

// A unit that is given back steps down one state at each shrink.
type unitState uint8

const (
	untouched unitState = iota
	stale
	recent
	taken
)

func newArena(sizeBytes int64) (*arena, error) {
	units := int(sizeBytes/arenaUnitBytes) + 1
	memory, err := unix.Mmap(-1, 0, units*arenaUnitBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("cannot map memory for requests; lower the memory setting: %w", err)
	}
	adviseHugePages(memory)
	a := &arena{memory: memory, units: make([]unitState, units)}
	// Frames may outlive their reactor, and each refers to the arena.
	runtime.AddCleanup(a, func(memory []byte) { _ = unix.Munmap(memory) }, memory)
	return a, nil
}

// get takes from the heap what is small, or finds no place.
func (a *arena) get(sizeBytes int) *buffer.Buffer {
	if sizeBytes >= minArenaFrameBytes {
		units := (sizeBytes + arenaUnitBytes - 1) / arenaUnitBytes
		if first, found := a.take(units); found {
			place := a.memory[first*arenaUnitBytes:][: sizeBytes : units*arenaUnitBytes]
			return buffer.Borrow(place, func() { a.giveBack(first, units) })
		}
	}
	return buffer.Get(sizeBytes)
}

func (a *arena) take(units int) (first int, found bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for end, state := range a.units {
		if state == taken {
			first = end + 1
		} else if end+1-first == units {
			a.mark(first, units, taken)
			return first, true
		}
	}
	return 0, false
}

func (a *arena) giveBack(first, units int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.mark(first, units, recent)
}

func (a *arena) mark(first, units int, state unitState) {
	for i := range units {
		a.units[first+i] = state
	}
}

// shrink returns to the kernel what has not been needed since the last call.
func (a *arena) shrink() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for i, state := range a.units {
		if state == stale {
			_ = unix.Madvise(a.memory[i*arenaUnitBytes:][:arenaUnitBytes], unix.MADV_DONTNEED) // Failing that, it stays resident.
		}
		if state == stale || state == recent {
			a.units[i]--
		}
	}
}
