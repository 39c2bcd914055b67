package replica

import (
	"context"

	"github.com/echolog/echolog/replica/rules"
	"github.com/echolog/echolog/storage"
)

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
