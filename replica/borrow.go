package replica

import (
	"bytes"
	"context"
	"fmt"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
)

// borrow gets a range from a leader that serves only pulls, by pulling from the hole.
func (p *Partition) borrow(ctx context.Context, broker int32, query *codec.RangeQuery) (codec.RangeCopy, error) {
	answers := make(chan codec.Pulled, 1)
	follower := p.beginBorrow(broker, query.From, answers)
	if follower == nil {
		return codec.RangeCopy{}, ErrNoRanges
	}
	defer p.endBorrow(follower)
	ctx, cancel := context.WithTimeout(ctx, p.host.config.MaxLag)
	defer cancel()
	select {
	case answer := <-answers:
		if answer.Verdict == codec.Restart {
			return baseOf(&answer).StandIns(*query, p.host.config.Now().UnixMilli()), nil
		}
		return copyOf(&answer, query), nil
	case <-ctx.Done():
		return codec.RangeCopy{}, fmt.Errorf("it did not answer a pull: %w", ctx.Err())
	}
}

func (p *Partition) beginBorrow(leader int32, offset int64, answers chan<- codec.Pulled) *rules.Follower {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.follower == nil || p.assignment.State.Leader.ID != leader {
		return nil
	}
	effects, begun := p.follower.Borrow(codec.LogEnd{Offset: offset, Epoch: p.log.Epochs().At(offset - 1)})
	if !begun {
		return nil
	}
	p.repair.borrowed = answers
	p.apply(effects)
	return p.follower
}

func (p *Partition) endBorrow(follower *rules.Follower) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.repair.borrowed = nil
	if effects := follower.EndBorrow(); p.follower == follower {
		p.apply(effects)
	}
}

// takeBorrowed reports whether an answer is the one that borrow waits for, and hands a copy of it on.
func (p *Partition) takeBorrowed(answer codec.Pulled) bool {
	if !p.follower.Borrowed(&answer) {
		return false
	}
	if p.repair.borrowed != nil {
		answer.Batches, answer.Producers = bytes.Clone(answer.Batches), bytes.Clone(answer.Producers)
		p.repair.borrowed <- answer
		p.repair.borrowed = nil
	}
	return true
}

// copyOf returns as much of a leader's answer as a query asks for.
func copyOf(answer *codec.Pulled, query *codec.RangeQuery) codec.RangeCopy {
	if answer.Verdict != codec.Extend {
		return codec.RangeCopy{}
	}
	c := codec.RangeCopy{From: query.From, Until: query.From, CleanedOffset: answer.PurgedOffset, PurgedOffset: answer.PurgedOffset}
	_ = eachBatch(answer.Batches, func(batch codec.Batch) error { // Pulled has checked them.
		if batch.NextOffset() <= query.Until {
			c.Batches, c.Until = answer.Batches[:len(c.Batches)+len(batch)], batch.NextOffset()
		} else if batch.BaseOffset() >= query.Until {
			c.Until = query.Until
		}
		return nil
	})
	return c
}
