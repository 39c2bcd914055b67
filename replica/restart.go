package replica

import (
	"time"

	"github.com/echolog/echolog/replica/rules"
)

// restartCheck is how far a leader has lately read its own log without meeting a hole.
type restartCheck struct {
	leader      *rules.Leader
	untilOffset int64
	at          time.Time
}

// soundBelow reports whether the leader can read all that a Restart would make a
// follower drop, which may be the only other copy. A long log takes several pulls,
// so each call goes on from where the last one stopped. It may block on the disk.
func (p *Partition) soundBelow(leader *rules.Leader, endOffset int64) bool {
	config := &p.host.config
	for began := config.Now(); ; {
		p.mu.Lock()
		check, now, leads := &p.repair.restartCheck, config.Now(), p.leader == leader
		// A follower that waits pulls again well within MaxLag.
		if check.leader != leader || now.Sub(check.at) > 2*config.MaxLag {
			*check = restartCheck{leader: leader, at: now}
		}
		from := max(check.untilOffset, p.log.StartOffset())
		p.mu.Unlock()
		if from >= endOffset || !leads || now.Sub(began) > config.MaxLag {
			return from >= endOffset
		}

		var batches Batches
		if p.readLog(span{from: from, until: endOffset, maxBytes: maxAnswerBytes}, &batches) != nil {
			return false
		}
		nextOffset := endOffset
		for _, piece := range batches.Pieces {
			_, nextOffset = countRecords(piece)
		}
		batches.Release()

		p.mu.Lock()
		if check.leader == leader && from <= max(check.untilOffset, p.log.StartOffset()) {
			check.untilOffset, check.at = max(check.untilOffset, nextOffset), config.Now()
		}
		p.mu.Unlock()
	}
}
