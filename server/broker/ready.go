package broker

import (
	"context"
	"sync"

	"github.com/echolog/echolog/replica"
)

// readyQueue lists the partitions that have a message for one destination. Each
// is in it at most once, which is its bound: the message is built when it is
// taken, so a slow link sends only the latest.
type readyQueue struct {
	filled chan struct{}

	mu     sync.Mutex
	order  []*replica.Partition
	queued map[*replica.Partition]struct{}
}

func (q *readyQueue) init() {
	q.filled = make(chan struct{}, 1)
	q.queued = make(map[*replica.Partition]struct{})
}

func (q *readyQueue) add(p *replica.Partition) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, queued := q.queued[p]; queued {
		return
	}
	q.queued[p] = struct{}{}
	q.order = append(q.order, p)
	select {
	case q.filled <- struct{}{}:
	default:
	}
}

// take waits for partitions and returns them all, or none once ctx has ended.
// It keeps spare, which is what it last returned, for its own use.
func (q *readyQueue) take(ctx context.Context, spare []*replica.Partition) []*replica.Partition {
	clear(spare)
	for ctx.Err() == nil {
		q.mu.Lock()
		if taken := q.order; len(taken) > 0 {
			for _, p := range taken {
				delete(q.queued, p)
			}
			q.order = spare[:0]
			q.mu.Unlock()
			return taken
		}
		q.mu.Unlock()
		select {
		case <-q.filled:
		case <-ctx.Done():
		}
	}
	return nil
}
