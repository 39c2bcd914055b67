package replica

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
)

// restTime is how long the writer of an idle log goes without maintenance, and so how late retention may be.
const restTime = 10 * time.Second

// rest follows a maintenance that found nothing to do. Any work for the writer ends it.
func (p *Partition) rest() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inbox.tasks == 0 {
		p.restsUntil = p.host.config.Now().Add(restTime)
	}
}

// resting implies that the writer waits for work.
func (p *Partition) resting(now time.Time) bool {
	return now.Before(p.restsUntil) && p.fault() == nil && p.log.Failure() == nil
}

// takeHeartbeat spares a resting writer an answer that changes nothing in the log.
func (p *Partition) takeHeartbeat(answer *codec.Pulled) bool {
	if answer.Verdict != codec.Extend || len(answer.Batches) > 0 || answer.Committed.StartOffset > p.log.StartOffset() || !p.resting(p.host.config.Now()) {
		return false
	}
	if p.follower.Accept(answer) {
		p.step(rules.Answered{})
	}
	return true
}
