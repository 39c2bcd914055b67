package replica

import (
	"time"

	"github.com/echolog/echolog/codec"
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

// doze follows a Tick of a resting replica. Any event for its role ends it.
func (p *Partition) doze() {
	p.dozes = p.leader != nil && p.leader.Doze() || p.follower != nil && p.follower.Quiesced()
}

// dozing reports whether a Tick has nothing to do. It reads little but the Partition itself, since thousands are idle at once.
func (p *Partition) dozing(now time.Time) bool {
	waiting := len(p.heldAppends) + p.awaitingCommit.len() + len(p.awaitingTrim)
	cached := p.tail.batches.len() + len(p.readsAhead)
	if !p.dozes || !now.Before(p.restsUntil) || waiting+cached > 0 || p.pullWithheld || !p.lastReadAt.IsZero() {
		return false
	}
	return len(p.repair.logged) == 0 && p.host.hang.Load() == nil && !p.hung() && p.failure == nil && p.log.Failure() == nil
}

// takeHeartbeat spares a resting writer an answer that changes nothing in the log.
func (p *Partition) takeHeartbeat(answer *codec.Pulled) bool {
	if !answer.Verdict.Extends() || len(answer.Batches) > 0 || answer.Committed.StartOffset > p.log.StartOffset() || !p.resting(p.host.config.Now()) {
		return false
	}
	if p.follower.Accept(answer) {
		p.finishAnswer(answer, answer.From)
	}
	return true
}
