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
type ReplyShare struct{ own, shared *buffer.Budget }

// NewReplyShare returns the share of a new connection.
func (b *Broker) NewReplyShare() ReplyShare {
	return ReplyShare{own: buffer.NewBudget(replyShareBytes), shared: b.fetchBudget}
}

// Reserve waits for room for a reply of about sizeBytes.
func (s ReplyShare) Reserve(ctx context.Context, sizeBytes int64) (ReplyCharge, error) {
	// A small estimate must not let many replies in: a first batch is always whole.
	sizeBytes = max(sizeBytes, replyShareBytes)
	if err := s.own.Acquire(ctx, sizeBytes); err != nil {
		return ReplyCharge{}, err
	}
	if err := s.shared.Acquire(ctx, sizeBytes); err != nil {
		s.own.Add(-sizeBytes)
		return ReplyCharge{}, err
	}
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
