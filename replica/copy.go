package replica

import (
	"cmp"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
)

// A replica that a move adds copies the log as any follower that is behind. But until it is
// in sync it has a connection apart from live replication, and its leader paces it.

// unpacedAnswerBytes can be large, since no commit waits on that connection.
// Eight copies leave half of the default budget to live replication.
const unpacedAnswerBytes = 2 << 20

// copies is what a leader keeps for such followers. p.mu guards it.
type copies struct {
	// apart has those whose last Pull came over the connection for copies.
	apart []int32
	paced map[int32]*pacedCopy
}

type pacedCopy struct {
	pace  rules.Pace
	timer *time.Timer
}

// PullToCopy is PullFrom for the connection that carries copies.
func (p *Partition) PullToCopy(pull codec.Pull) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if id := pull.Follower.ID; !slices.Contains(p.copies.apart, id) && len(p.copies.apart) < maxEarlyPulls {
		p.copies.apart = append(p.copies.apart, id)
	}
	if !p.withholds(&pull, false) {
		p.takePull(pull)
	}
}

// noteLivePull sends a follower's answers the way of live replication from now on.
func (p *Partition) noteLivePull(follower int32) {
	if i := slices.Index(p.copies.apart, follower); i >= 0 {
		p.copies.apart = slices.Delete(p.copies.apart, i, i+1)
	}
}

func (p *Partition) network(copying bool) Network {
	if copying {
		return p.host.config.CopyNetwork
	}
	return p.host.config.Network
}

func (p *Partition) announceAnswer(follower int32) {
	if p.leader != nil && p.leader.AnswerDue(follower) {
		p.network(slices.Contains(p.copies.apart, follower)).AnswerReady(p, follower)
	}
}

// moveRate is in bytes per second, or codec.Unpaced.
func (p *Partition) moveRate() int64 {
	var asked int64
	if move := p.assignment.State.Move; move != nil {
		asked = move.RateBytes
	}
	return max(cmp.Or(asked, p.host.config.MoveRate, codec.Unpaced), codec.Unpaced)
}

// answerBytes returns how large the answer to a Pull may be. If it has to wait, it
// returns 0, and the answer is announced again when it may go.
func (p *Partition) answerBytes(pull *codec.Pull, answer *codec.Pulled) int {
	follower := pull.Follower.ID
	copying := p.leader.Copying(follower)
	// A rebuild that forgets the move must leave no records on a broker that it does not list.
	if copying && pull.From.Offset == 0 && p.placementPending() {
		p.leader.PutBack(follower)
		return 0
	}
	if !copying || p.moveRate() <= 0 {
		delete(p.copies.paced, follower)
		if copying {
			return unpacedAnswerBytes
		}
		return maxAnswerBytes
	}
	if answer.Verdict == codec.Cut || pull.From.Offset == p.leader.EndOffset() {
		return maxAnswerBytes
	}
	c := p.copies.paced[follower]
	if c == nil {
		if c = new(pacedCopy); p.copies.paced == nil {
			p.copies.paced = map[int32]*pacedCopy{}
		}
		p.copies.paced[follower] = c
	}
	share := p.moveRate() / int64(max(1, p.host.config.Copies(follower)))
	wait, maxBytes := c.pace.Allow(p.host.config.Now(), share, p.traffic.BytesIn)
	switch {
	case wait == 0:
		return int(min(maxBytes, maxAnswerBytes))
	case wait > TickInterval: // Each Tick announces it.
	case c.timer == nil:
		c.timer = time.AfterFunc(wait, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.announceAnswer(follower)
		})
	default:
		c.timer.Reset(wait)
	}
	p.leader.PutBack(follower)
	return 0
}

func (p *Partition) noteSent(follower int32, sizeBytes int) {
	if c := p.copies.paced[follower]; c != nil {
		c.pace.Spend(sizeBytes)
	}
}

// moveProgress is for a leader, and is nil unless the partition is moving.
func (p *Partition) moveProgress() *codec.MoveProgress {
	state := &p.assignment.State
	if state.Move == nil {
		return nil
	}
	progress, logBytes := &codec.MoveProgress{RateBytes: p.moveRate()}, p.log.Bytes()
	for _, id := range state.Adding() {
		leftBytes := min(p.log.BytesFrom(p.leader.CopiedOffset(id)), logBytes)
		if state.InSync(id) {
			leftBytes = 0
		}
		progress.BytesDone, progress.BytesLeft = progress.BytesDone+logBytes-leftBytes, progress.BytesLeft+leftBytes
	}
	return progress
}
