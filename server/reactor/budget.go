package reactor

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// One connection begins no frame while it holds this part of the budget.
	sharesPerBudget = 4
	// This part is kept for connections with no request in flight. A flood of
	// small frames would otherwise take each byte before a larger frame fits.
	reservesPerBudget = 8
	// A connection may hold this much whatever the others do, so that
	// heartbeats and other small requests pass through a full broker.
	floorBytes = 16 << 10
	// requestOverheadBytes stands for a Request, its Reply and its handler's
	// state, and so bounds the number of tiny requests.
	requestOverheadBytes = 1 << 10

	// While memory is short, a stalled connection holds what others wait for,
	// so these take the place of a longer StallTimeout.
	crowdedReplyTimeout = time.Second
	crowdedFrameTimeout = 5 * time.Second
	// Memory for replies is short once the unsent ones are this part of the budget.
	unsentSharesPerBudget = 6
)

// budget is the memory that all connections of a Reactor share.
//
// Unfinished frames could fill it and then wait for each other for ever. So the
// frame that has waited longest may overdraw it, one frame at a time.
type budget struct {
	limitBytes int64
	usedBytes  atomic.Int64
	// unsentBytes is the size of the large unsent replies, payloads included.
	unsentBytes atomic.Int64
	// queuedBytes is in the kernel's send queues, and stalledQueueBytes the part that does not move.
	queuedBytes, stalledQueueBytes atomic.Int64

	// The lock is taken only by frames that found the budget full.
	mutex     sync.Mutex
	line      list.List
	overdrawn bool
}

// claim is one frame's standing with the budget.
type claim struct {
	place     *list.Element
	overdraws bool
}

func (b *budget) shareBytes() int64 { return b.limitBytes / sharesPerBudget }

func (b *budget) unreservedBytes() int64 { return b.limitBytes - b.limitBytes/reservesPerBudget }

// plentifulBytes may be taken without regard to shares, since nobody else would miss them.
func (b *budget) plentifulBytes() int64 { return b.limitBytes*5/8 - b.usedBytes.Load() }

func (b *budget) full() bool { return b.usedBytes.Load() >= b.unreservedBytes() }

func (b *budget) crowdedByReplies() bool {
	return b.unsentBytes.Load() > b.limitBytes/unsentSharesPerBudget
}

func (b *budget) crowdedByFrames() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.line.Len() > 0
}

// allows reports whether a frame may take bytes more. If not, it is in line for
// the overdraft. alone says that its connection has nothing else in flight.
func (b *budget) allows(frame *claim, bytes int64, alone bool) bool {
	limitBytes := b.limitBytes
	if !alone {
		limitBytes = b.unreservedBytes()
	}
	if frame.overdraws || b.usedBytes.Load()+bytes <= limitBytes {
		return true
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if frame.place == nil {
		frame.place = b.line.PushBack(nil)
	}
	if !b.overdrawn && b.line.Front() == frame.place {
		b.overdrawn, frame.overdraws = true, true
	}
	return frame.overdraws
}

// leaveLine reports whether the frame was in line.
func (b *budget) leaveLine(frame *claim) bool {
	if frame.place == nil {
		return false
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.line.Remove(frame.place)
	frame.place = nil
	return true
}

// endOverdraft lets the next frame in line overdraw.
func (b *budget) endOverdraft() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.overdrawn = false
}
