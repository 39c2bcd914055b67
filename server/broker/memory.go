package broker

import (
	"context"

	"github.com/echolog/echolog/internal/buffer"
)

// replyShareBytes is little more than one reply's worth: a connection that does
// not read gets no second large reply built.
const replyShareBytes = 64 << 10

// ReplyShare is one connection's way into the budget for replies. Its replies
// queue among themselves first, so each connection has one place in the broker's line.
type ReplyShare struct {
	own, shared *buffer.Budget
	pace        *pace
}

// NewReplyShare returns the share of a new connection. socket is nil for the broker's own reads.
func (b *Broker) NewReplyShare(socket Socket) ReplyShare {
	return ReplyShare{own: buffer.NewBudget(replyShareBytes), shared: b.fetchBudget, pace: &pace{socket: socket}}
}

// Reserve waits for room for a reply of about sizeBytes.
func (s ReplyShare) Reserve(ctx context.Context, sizeBytes int64) (ReplyCharge, error) {
	return s.reserve(ctx, func(int64) int64 { return sizeBytes })
}

// reserve asks size how much to take, once it is this reply's turn on its
// connection. size is told how much the reader should be sent at most.
func (s ReplyShare) reserve(ctx context.Context, size func(paceBytes int64) int64) (ReplyCharge, error) {
	if err := s.own.Acquire(ctx, replyShareBytes); err != nil {
		return ReplyCharge{}, err
	}
	// A small estimate must not let many replies in: a first batch is always whole.
	sizeBytes := max(size(s.pace.await(ctx)), replyShareBytes)
	if err := s.shared.Acquire(ctx, sizeBytes); err != nil {
		s.own.Add(-replyShareBytes)
		return ReplyCharge{}, err
	}
	s.own.Add(sizeBytes - replyShareBytes)
	return ReplyCharge{share: s, heldBytes: sizeBytes}, nil
}

// ReplyCharge is what one reply holds. The zero value holds nothing.
type ReplyCharge struct {
	share     ReplyShare
	heldBytes int64
}

// Resize corrects a reservation, without waiting.
func (c *ReplyCharge) Resize(sizeBytes int64) {
	if deltaBytes := sizeBytes - c.heldBytes; deltaBytes != 0 {
		c.heldBytes = sizeBytes
		c.share.shared.Add(deltaBytes)
		c.share.own.Add(deltaBytes)
	}
}

// Release gives all back. It may be called again.
func (c *ReplyCharge) Release() { c.Resize(0) }
