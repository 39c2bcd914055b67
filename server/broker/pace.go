package broker

import (
	"context"
	"math"
	"sync"
	"time"
)

const (
	// While sockets are crowded, a reply is at most what its reader takes in
	// replyTime, at the rate that it has shown over about rateTime.
	replyTime = 250 * time.Millisecond
	rateTime  = time.Second

	// The kernel has no event for a queue that has shrunk, so it is asked at these intervals.
	minDrainPoll = time.Millisecond
	maxDrainPoll = 500 * time.Millisecond
)

// Socket is what a ReplyShare knows of its connection.
type Socket interface {
	// Crowded reports whether unread replies, on all connections, hold too much memory.
	Crowded() bool
	// QueuedBytes is how much of this connection's replies the kernel still holds.
	QueuedBytes(context.Context) int64
}

// pace fits a connection's replies to its reader, so that slow readers cannot
// fill the kernel's memory for sockets, which fast ones need too.
type pace struct {
	socket Socket

	mutex sync.Mutex
	// recentBytes is the size of all replies, each fading by 1/e in a rateTime.
	recentBytes float64
	at          time.Time
}

// add counts a reply, and returns the reader's rate in bytes per rateTime.
func (p *pace) add(replyBytes int64) float64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	now := time.Now()
	p.recentBytes = p.recentBytes*math.Exp(-float64(now.Sub(p.at))/float64(rateTime)) + float64(replyBytes)
	p.at = now
	return p.recentBytes
}

// await waits until the reader is at most one reply behind, and returns
// the size for the next. Unless sockets are crowded it neither waits nor limits.
func (p *pace) await(ctx context.Context) (maxBytes int64) {
	for pause := minDrainPoll; p.socket != nil && p.socket.Crowded(); pause = min(2*pause, maxDrainPoll) {
		maxBytes = max(minFetchBytes, int64(p.add(0)*float64(replyTime)/float64(rateTime)))
		if p.socket.QueuedBytes(ctx) <= maxBytes {
			return maxBytes
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return maxBytes
		}
	}
	return math.MaxInt64
}
