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
	taken []bool
	// touchedUnits may be resident. recentUnits is the most that were needed since the last shrink.
	touchedUnits, recentUnits int
}

func newArena(sizeBytes int64) (*arena, error) {
	units := int(sizeBytes/arenaUnitBytes) + 1
	memory, err := unix.Mmap(-1, 0, units*arenaUnitBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("cannot map memory for requests; lower the memory setting: %w", err)
	}
	adviseHugePages(memory)
	a := &arena{memory: memory, taken: make([]bool, units)}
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
	for end, taken := range a.taken {
		if taken {
			first = end + 1
		} else if end+1-first == units {
			for i := first; i <= end; i++ {
				a.taken[i] = true
			}
			a.touchedUnits, a.recentUnits = max(a.touchedUnits, end+1), max(a.recentUnits, end+1)
			return first, true
		}
	}
	return 0, false
}

func (a *arena) giveBack(first, units int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	clear(a.taken[first:][:units])
}

// shrink returns to the kernel what has not been needed since the last call.
func (a *arena) shrink() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.recentUnits < a.touchedUnits {
		_ = unix.Madvise(a.memory[a.recentUnits*arenaUnitBytes:a.touchedUnits*arenaUnitBytes], unix.MADV_DONTNEED) // Failing that, it stays resident.
		a.touchedUnits = a.recentUnits
	}
	for a.recentUnits > 0 && !a.taken[a.recentUnits-1] {
		a.recentUnits--
	}
}
