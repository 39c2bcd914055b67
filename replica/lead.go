package replica

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
	"github.com/echolog/echolog/storage"
)

// maxAnswerBytes bounds one answer to a follower, but for a first batch that is
// larger. A follower writes nothing of an answer until all has come, so larger ones measured slower.
const maxAnswerBytes = 1 << 20

// maxEarlyPulls is above the number of replicas that a partition can have while it moves.
const maxEarlyPulls = 64

// PullFrom gives the leader the pull of a follower that speaks a given version of the peer protocol.
func (p *Partition) PullFrom(peerVersion uint8, pull codec.Pull) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteLivePull(pull.Follower.ID)
	pull.MayQuiesce = peerVersion >= codec.PeerVersionQuiescence
	if peerVersion < codec.PeerVersionCleaned {
		pull.CleanedOffset = maxOffset // It would never tell, and so hold back every purge.
	}
	if !p.withholds(&pull, peerVersion < codec.PeerVersionRanges) {
		p.takePull(pull)
	}
}

func (p *Partition) takePull(pull codec.Pull) {
	state := &p.assignment.State
	switch {
	case p.leader != nil && pull.LeaderEpoch == p.leader.Epoch() && slices.Contains(state.Replicas, pull.Follower.ID):
		p.step(rules.PullArrived{Pull: pull, Now: p.host.config.Now()})
	case pull.LeaderEpoch >= state.LeaderEpoch:
		sameBroker := func(early codec.Pull) bool { return early.Follower.ID == pull.Follower.ID }
		if p.earlyPulls = slices.DeleteFunc(p.earlyPulls, sameBroker); len(p.earlyPulls) < maxEarlyPulls {
			p.earlyPulls = append(p.earlyPulls, pull)
		}
	}
}

// TakeAnswer returns the answer that a follower is due, if any, and adds its
// batches to into. It may block on the disk.
func (p *Partition) TakeAnswer(follower int32, into *Batches) (codec.Pulled, bool) {
	p.mu.Lock()
	leader := p.leader
	if leader == nil || !leader.AnswerDue(follower) {
		p.mu.Unlock()
		return codec.Pulled{}, false
	}
	pull, answer, _ := leader.Answer(follower)
	wanted, bytesBefore := p.spanFor(&pull, &answer), into.Bytes
	if wanted.maxBytes == 0 {
		p.mu.Unlock()
		return codec.Pulled{}, false
	}
	inMemory := p.fillFromMemory(&pull, &answer, wanted, into)
	restart := !inMemory && p.mustRestart(&pull, &answer)
	p.mu.Unlock()
	if inMemory {
		return answer, true
	}

	var err error
	piecesBefore := len(into.Pieces)
	if !restart {
		err = p.readLog(wanted, into)
	}
	// Retention or compaction may have overtaken the read.
	if restart || p.mustRestart(&pull, &answer) {
		into.Keep(piecesBefore)
		if !p.soundBelow(leader, pull.From.Offset) {
			return codec.Pulled{}, false
		}
		err = p.fillRestart(&answer)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Once the term is over, the log may have been cut and written anew under the read.
	if err != nil || p.leader != leader {
		into.Keep(piecesBefore)
		return codec.Pulled{}, false
	}
	p.noteSent(follower, into.Bytes-bytesBefore)
	return answer, true
}

// TakeCachedAnswer is TakeAnswer if that needs no disk. Otherwise it leaves the answer due, and says so.
func (p *Partition) TakeCachedAnswer(follower int32, into *Batches) (answer codec.Pulled, taken, needsDisk bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil || !p.leader.AnswerDue(follower) {
		return codec.Pulled{}, false, false
	}
	pull, answer, _ := p.leader.Answer(follower)
	wanted := p.spanFor(&pull, &answer)
	if wanted.maxBytes == 0 {
		return codec.Pulled{}, false, false
	}
	if !p.fillFromMemory(&pull, &answer, wanted, into) {
		p.leader.PutBack(follower)
		return codec.Pulled{}, false, true
	}
	return answer, true, false
}

// spanFor gives no bytes to an answer that has to wait, and puts its Pull back.
func (p *Partition) spanFor(pull *codec.Pull, answer *codec.Pulled) span {
	return span{from: pull.From.Offset, until: p.leader.EndOffset(), maxBytes: p.answerBytes(pull, answer)}
}

func (p *Partition) fillFromMemory(pull *codec.Pull, answer *codec.Pulled, wanted span, into *Batches) bool {
	bytesBefore := into.Bytes
	filled := !p.mustRestart(pull, answer) && (answer.Verdict == codec.Cut || wanted.from == wanted.until || p.tail.read(wanted, into))
	p.noteSent(pull.Follower.ID, into.Bytes-bytesBefore)
	return filled
}

// mustRestart also notes in answer the purged offset by which it judged.
func (p *Partition) mustRestart(pull *codec.Pull, answer *codec.Pulled) bool {
	answer.PurgedOffset = p.log.PurgedOffset()
	return rules.MustRestart(pull, p.log.FirstOffset(), answer.PurgedOffset)
}

func (p *Partition) fillRestart(answer *codec.Pulled) error {
	var base storage.Base
	if err := p.askDisk(func() (err error) {
		base, err = p.log.Base()
		return err
	}); err != nil {
		return err
	}
	answer.Verdict, answer.At = codec.Restart, codec.LogEnd{Offset: base.Offset, Epoch: base.Epoch}
	answer.PurgedOffset, answer.Producers = base.PurgedOffset, base.Producers
	return nil
}

// TakeReport returns the leader's word to the controller, if any is unconfirmed.
func (p *Partition) TakeReport() (codec.Report, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader != nil {
		return p.leader.Report()
	}
	state := &p.assignment.State
	return codec.Report{
		Partition: p.id, Leader: state.Leader, LeaderEpoch: state.LeaderEpoch,
		Watermark: state.Elected, ISRVersion: state.ISRVersion, Resign: true,
	}, p.unfitToLead()
}

// Confirm gives the leader the controller's answer to a Report.
func (p *Partition) Confirm(confirmation codec.Confirmation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step(rules.Confirmed{Confirmation: confirmation})
}

// departure is how far a replica is with its broker's stop.
type departure int8

const (
	staying departure = iota
	stopping
	// declined: it has told an election that it would rather not lead.
	declined
	// lastResort: it was elected all the same, so another hand-over would only come back.
	lastResort
)

// HandOver begins the broker's stop: from now on this replica leads only if no
// other can. It reports whether another has yet to take over; call it until not.
// Without a lease there is no controller to wait for.
func (p *Partition) HandOver() (pending bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.departure = max(p.departure, stopping); p.departure == lastResort {
		return false
	}
	p.step(rules.HandOver{Now: p.host.config.Now()})
	return p.assignment.leads() && len(p.assignment.State.ISR) > 1 && p.host.config.Leased()
}

// Uncommitted reports whether this replica leads and has records that another
// leader might lack, and whether waiting could change that.
func (p *Partition) Uncommitted() (uncommitted, canCommit bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil || len(p.assignment.State.Replicas) == 1 {
		return false, false
	}
	return p.leader.Committed().Offset < p.leader.EndOffset(), p.leader.HasMinISR() && p.host.config.Leased() && p.hang.writerErr == nil
}
