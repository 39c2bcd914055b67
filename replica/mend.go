package replica

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica/rules"
	"github.com/echolog/echolog/storage"
)

const (
	maxMendPause = 8 * time.Second
	// handOverPause keeps replicas that all have holes from passing the lead around.
	handOverPause = 30 * time.Second
)

// What an AskRange returns for a broker that cannot be asked.
var (
	ErrBrokerDown = errors.New("it is down")
	ErrNoRanges   = errors.New("it runs a release that serves no ranges; upgrade it")
)

// AskRange takes a query to another replica. The copy needs to last only until the next call for that broker.
type AskRange func(broker int32, query codec.RangeQuery) (codec.RangeCopy, error)

// CopyRange answers another replica's AskRange, whatever the roles of the two. It may block on the disk.
func (p *Partition) CopyRange(query codec.RangeQuery) (codec.RangeCopy, error) {
	if err := p.checkOpen(); err != nil {
		return codec.RangeCopy{}, err
	}
	defer p.lockAndNoteDamage() // The read passes over any hole that it finds.
	var c codec.RangeCopy
	if err := p.askDisk(func() (err error) {
		c, err = p.log.CopyRange(query)
		return err
	}); err != nil {
		return codec.RangeCopy{}, err
	}
	return c, nil
}

// checkOpen returns nil once the log is open, which it then is for good.
func (p *Partition) checkOpen() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.log == nil {
		return cmp.Or[error](p.failure, errcode.Errorf(errcode.StorageFailure, "%s is not open yet on broker %d", p.name, p.assignment.Self.ID))
	}
	return nil
}

// Mend answers Config.MendReady. It fills the holes from any replicas that have
// them, beside the writer, and returns at once if another call is at it.
func (p *Partition) Mend(ctx context.Context, ask AskRange) {
	select {
	case p.mending <- struct{}{}:
		defer func() { <-p.mending }()
		_ = p.mend(ctx, ask) // It is logged, and tried again.
	default:
	}
}

// mend returns an error if holes are left that a running replica may have.
func (p *Partition) mend(ctx context.Context, ask AskRange) error {
	p.mu.Lock()
	replicas, self := p.assignment.State.Replicas, p.assignment.Self.ID
	p.mu.Unlock()
	var sources []storage.Source
	failures := make([]error, len(replicas))
	for i, broker := range replicas {
		if broker == self {
			continue
		}
		sources = append(sources, func(query codec.RangeQuery) (c codec.RangeCopy) {
			if query.Partition = p.id; failures[i] == nil {
				c, failures[i] = ask(broker, query)
			}
			if errors.Is(failures[i], ErrNoRanges) {
				c, failures[i] = p.borrow(ctx, broker, &query)
			}
			return c
		})
	}
	filled, err := p.log.Mend(ctx, sources, p.onWriter(ctx))

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, offsets := range filled {
		p.logger().Info("log is mended from another replica", "from_offset", offsets.From, "until_offset", offsets.Until)
		p.host.offsetsMended.Add(offsets.Until - offsets.From)
	}
	if p.noteDamage(); len(p.repair.logged) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	return p.noteUnmended(err, replicas, failures)
}

// noteUnmended says why holes are left. If another replica may have them, that one should lead.
func (p *Partition) noteUnmended(patchErr error, replicas []int32, failures []error) error {
	reasons, unsure := []string{"no replica that answered has a sound copy"}, patchErr != nil
	if unsure {
		reasons[0] = fmt.Sprintf("the patch failed: %v", patchErr)
	}
	for i, failure := range failures {
		if failure != nil {
			reasons = append(reasons, fmt.Sprintf("broker %d was not heard: %v", replicas[i], failure))
			unsure = unsure || !errors.Is(failure, ErrBrokerDown)
		}
	}
	r, now := &p.repair, p.host.config.Now()
	first := r.unmended == ""
	if r.unmended = strings.Join(reasons, "; "); first {
		p.logger().Error("log is still damaged: "+p.remedy(), "error", r.logged[0])
	}
	if !unsure {
		return nil
	}
	if p.leader != nil && p.leader.HasSuccessor() && now.Sub(r.handedOverAt) >= handOverPause {
		r.handedOverAt = now
		p.step(rules.HandOver{Now: now})
	}
	return errors.New(r.unmended)
}

// borrow gets a range from a leader that serves only pulls, by pulling from the hole.
func (p *Partition) borrow(ctx context.Context, broker int32, query *codec.RangeQuery) (codec.RangeCopy, error) {
	answers := make(chan codec.Pulled, 1)
	follower := p.beginLoan(broker, query.From, answers)
	if follower == nil {
		return codec.RangeCopy{}, ErrNoRanges
	}
	defer p.endLoan(follower)
	ctx, cancel := context.WithTimeout(ctx, p.host.config.MaxLag)
	defer cancel()
	select {
	case answer := <-answers:
		return copyOf(&answer, query), nil
	case <-ctx.Done():
		return codec.RangeCopy{}, fmt.Errorf("it did not answer a pull: %w", ctx.Err())
	}
}

func (p *Partition) beginLoan(leader int32, offset int64, answers chan<- codec.Pulled) *rules.Follower {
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

func (p *Partition) endLoan(follower *rules.Follower) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.repair.borrowed = nil
	if effects := follower.EndLoan(); p.follower == follower {
		p.apply(effects)
	}
}

// takeBorrowed reports whether an answer is for a loan, and hands a copy of it on.
func (p *Partition) takeBorrowed(answer codec.Pulled) bool {
	if !p.follower.Borrowed(&answer) {
		return false
	}
	if p.repair.borrowed != nil {
		answer.Batches, answer.Producers = bytes.Clone(answer.Batches), nil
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

// writerStep is a part of a repair that needs the writer and a synced log.
type writerStep struct {
	run func() error
	// taken is set, under p.mu, by whoever decides whether run is called.
	taken bool
	done  chan error
}

func (p *Partition) onWriter(ctx context.Context) storage.OnWriter {
	return func(run func() error) error {
		step := &writerStep{run: run, done: make(chan error, 1)}
		p.mu.Lock()
		if p.closed {
			step.taken = true
			step.done <- p.errClosed()
		} else {
			p.inbox.steps = append(p.inbox.steps, step)
			p.post(serveInbox)
		}
		p.mu.Unlock()
		defer context.AfterFunc(ctx, func() { p.cancelStep(step, ctx.Err()) })()
		return <-step.done
	}
}

func (p *Partition) takeStep(step *writerStep) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := step.taken
	step.taken = true
	return !taken
}

func (p *Partition) cancelStep(step *writerStep, cause error) {
	if p.takeStep(step) {
		step.done <- cause
	}
}

// runStep also wakes what has waited for the hole.
func (p *Partition) runStep(step *writerStep) {
	if !p.takeStep(step) {
		return
	}
	err := step.run()
	step.done <- err
	p.mu.Lock()
	defer p.mu.Unlock()
	switch failure := p.log.Failure(); {
	case failure != nil:
		p.fail(failure)
	case err != nil:
	case p.leader != nil:
		p.apply(p.leader.AnswerAgain())
	default:
		p.step(rules.Answered{})
	}
}
