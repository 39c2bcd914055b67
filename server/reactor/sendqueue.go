package reactor

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// A written reply stays in its socket's send queue, in the kernel, until the peer
// makes room for it. Each queue may grow to 4 MiB, and when all together pass the
// kernel's limit it drops packets of every connection on the machine. So the queues
// are measured: past one budget's worth, handlers are told to send slow readers
// less, and readers that have stalled may keep a few budgets between them.
const (
	stalledQueueBudgets = 4
	// A queue this short is not worth a system call, or a connection.
	minQueueBytes = 64 << 10
	// Requests wait for a long queue to shrink, and hold memory meanwhile.
	maxRequestsBehindQueue = 4
)

// sendQueue is what the loop last saw of a connection's queue.
type sendQueue struct {
	bytes int64
	// unmeasuredBytes were written since.
	unmeasuredBytes int64
	// progressBytes was its size at progressAt, when it last grew or shrank by enough.
	progressAt    time.Time
	progressBytes int64
	// toleratedBytes is its part of the budget's stalledQueueBytes.
	toleratedBytes int64
}

// Crowded reports whether replies that wait for their readers, on all connections,
// hold more memory than they should. It may be called from any goroutine.
func (c *Conn) Crowded() bool {
	b := &c.loop.reactor.budget
	return b.queuedBytes.Load() > b.limitBytes || b.crowdedByReplies()
}

// QueuedBytes asks the loop how much of the replies written so far the kernel
// still holds. It is for the goroutine of a request, and gives 0 once ctx has ended.
func (c *Conn) QueuedBytes(ctx context.Context) int64 {
	answer := make(chan int64, 1)
	c.loop.post(func() {
		c.measureQueue()
		answer <- c.out.queue.bytes
	})
	select {
	case bytes := <-answer:
		return bytes
	case <-ctx.Done():
		return 0
	}
}

func (c *Conn) noteWritten(bytes int) {
	queue := &c.out.queue
	if queue.unmeasuredBytes += int64(bytes); queue.unmeasuredBytes >= minQueueBytes {
		c.measureQueue()
		queue.progressAt, queue.progressBytes = c.loop.now, queue.bytes
	}
}

func (c *Conn) measureQueue() {
	queue, budget, bytes := &c.out.queue, &c.loop.reactor.budget, int64(0)
	if c.phase != closed {
		bytes = sendQueueBytes(c.fd)
	}
	budget.queuedBytes.Add(bytes - queue.bytes)
	queue.bytes, queue.unmeasuredBytes = bytes, 0
	if bytes <= minQueueBytes && queue.toleratedBytes > 0 {
		budget.stalledQueueBytes.Add(-queue.toleratedBytes)
		queue.toleratedBytes = 0
	}
}

// queueOverstays is called at each sweep. A queue that has stalled may stay for as
// long as it keeps nothing from others.
func (c *Conn) queueOverstays() bool {
	queue, r := &c.out.queue, c.loop.reactor
	if queue.bytes == 0 {
		return false
	}
	c.measureQueue()
	if c.out.blocked != nil || queue.bytes <= minQueueBytes || queue.progressBytes-queue.bytes >= minProgressBytes {
		queue.progressAt, queue.progressBytes = c.loop.now, queue.bytes
		return false
	}
	waited := c.loop.now.Sub(queue.progressAt)
	switch {
	case c.inFlight > 0 && waited > r.config.StallTimeout:
		return true
	case waited < crowdedReplyTimeout:
		return false
	case c.inFlight > maxRequestsBehindQueue && c.Crowded():
		return true
	case queue.bytes <= queue.toleratedBytes:
		return false
	}
	// The first to be found stay, so that some slow readers do get to the end of a reply.
	moreBytes := queue.bytes - queue.toleratedBytes
	queue.toleratedBytes = queue.bytes // Closing the connection gives it back.
	return r.budget.stalledQueueBytes.Add(moreBytes) > stalledQueueBudgets*r.budget.limitBytes
}

// discardQueue makes the close a reset if there is a queue, which the kernel would otherwise keep for minutes.
func (c *Conn) discardQueue() {
	if sendQueueBytes(c.fd) > 0 {
		_ = unix.SetsockoptLinger(c.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
}
