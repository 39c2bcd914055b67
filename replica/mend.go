package replica

import (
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
		sources = append(sources, func(query codec.RangeQuery) (c codec.RangeCopy, answered bool) {
			if query.Partition = p.id; failures[i] == nil {
				c, failures[i] = ask(broker, query)
			}
			if errors.Is(failures[i], ErrNoRanges) {
				c, failures[i] = p.borrow(ctx, broker, &query)
			}
			return c, failures[i] == nil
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
