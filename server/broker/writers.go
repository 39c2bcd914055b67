package broker

import (
	"context"
	"sync"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
)

// writer is a partition with the goroutine that runs it.
type writer struct {
	partition *replica.Partition
	stop      context.CancelFunc
	// stopped is closed once the log is, and err is set before.
	stopped chan struct{}
	err     error
}

// writers has the latest writer of each log that is open. One that was told to stop
// stays until it has, which on a disk that hangs is never. So no view waits for that.
type writers struct {
	mu   sync.Mutex
	open map[codec.PartitionID]*writer
}

// start runs p, once an earlier writer of the same log has stopped.
func (ws *writers) start(p *replica.Partition, onError func(error)) *writer {
	ctx, stop := context.WithCancel(context.Background())
	w := &writer{partition: p, stop: stop, stopped: make(chan struct{})}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	earlier := ws.open[p.ID()]
	ws.open[p.ID()] = w
	go func() {
		defer close(w.stopped)
		if earlier != nil {
			<-earlier.stopped
		}
		if w.err = p.Run(ctx); w.err != nil {
			onError(w.err)
		}
		ws.forget(p.ID(), w)
	}()
	return w
}

func (ws *writers) forget(id codec.PartitionID, w *writer) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.open[id] == w {
		delete(ws.open, id)
	}
}

func (ws *writers) find(chosen func(codec.PartitionID) bool) (found []*writer) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for id, w := range ws.open {
		if chosen(id) {
			found = append(found, w)
		}
	}
	return found
}

func (ws *writers) count() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return len(ws.open)
}

// awaitClosed reports whether the chosen logs are closed, so that their files may be removed.
func (ws *writers) awaitClosed(ctx context.Context, chosen func(codec.PartitionID) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, replica.TickInterval)
	defer cancel()
	for _, w := range ws.find(chosen) {
		select {
		case <-w.stopped:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
