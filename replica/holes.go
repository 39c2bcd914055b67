package replica

import (
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
	"github.com/echolog/echolog/storage"
)

// A hole is a damaged range of a log. The replica keeps its role and all else that
// it has, and Mend fills the hole from the other replicas.

// repairState is what a partition knows of its own repair. p.mu guards it.
type repairState struct {
	// logged has the holes that the operator has been told of.
	logged []*storage.DamageError
	// mendAt is when to try next, after a pause that doubles.
	mendAt time.Time
	pause  time.Duration
	// unmended is why the last try left holes.
	unmended     string
	handedOverAt time.Time
	// probedOffset is the last checkpoint that an election asked about.
	probedOffset int64
	// borrowed takes the answer that borrow waits for.
	borrowed chan<- codec.Pulled
	// differences has, by follower, the first offset at which the last comparison found one.
	differences  map[int32]int64
	restartCheck restartCheck
}

// RepairCounts says what damage a broker's replicas have met since it started.
type RepairCounts struct{ HolesFound, OffsetsMended int64 }

// RepairCounts does not block.
func (h *Host) RepairCounts() RepairCounts {
	return RepairCounts{HolesFound: h.holesFound.Load(), OffsetsMended: h.offsetsMended.Load()}
}

func (p *Partition) damaged() bool { return p.log != nil && len(p.log.Holes()) > 0 }

// noteDamage logs the holes that are new, and has them mended.
func (p *Partition) noteDamage() {
	r, holes := &p.repair, p.log.Holes()
	for _, hole := range holes {
		// A patch moves the holes that it leaves to another file.
		if !slices.ContainsFunc(r.logged, func(old *storage.DamageError) bool { return old.Offset <= hole.Offset && hole.Until <= old.Until }) {
			p.logger().Error("log is damaged", "error", hole)
			p.host.holesFound.Add(1)
			r.mendAt, r.pause = time.Time{}, 0
		}
	}
	if r.logged = holes; len(holes) == 0 {
		r.unmended = ""
		return
	}
	if now := p.host.config.Now(); !now.Before(r.mendAt) && p.failure == nil && !p.hung() {
		r.pause = min(max(2*r.pause, TickInterval), maxMendPause)
		r.mendAt = now.Add(r.pause)
		p.host.config.MendReady(p)
	}
	if p.leader != nil && p.hasHoleAfter(p.leader.Committed()) {
		// Nothing can commit past it unless a follower has it, so an election decides.
		p.step(rules.Failed{})
	}
}

func (p *Partition) noteOpened() {
	if lost := p.log.LostManifest(); lost != nil {
		p.logger().Error("log is damaged", "error", lost)
	}
	p.noteDamage()
}

// lone reports whether this is the partition's only replica.
func (p *Partition) lone() bool { return len(p.assignment.State.Replicas) == 1 }

// hasHoleAfter reports whether damage to uncommitted records keeps this replica
// from leading. A lone one has no follower that would stall there.
func (p *Partition) hasHoleAfter(checkpoint codec.Checkpoint) bool {
	log := p.currentLog()
	return !p.lone() && log.SoundEnd(checkpoint.Offset) < log.EndOffset
}

// doubt is why damage keeps this replica from leading at a checkpoint, or nil.
func (p *Partition) doubt(checkpoint codec.Checkpoint) error {
	log := p.currentLog()
	if p.lone() || !log.DoubtsBelow(checkpoint) {
		return nil
	}
	return fmt.Errorf("damage hides where the leader epoch changes, between offsets %d and %d; it leads again once that is mended", log.Doubts[0].From, log.Doubts[0].Until)
}

// cutDamagedTail comes before a term as leader. Followers could never copy past a
// hole that nobody else has, so uncommitted records go from the first hole on.
func (p *Partition) cutDamagedTail() error {
	p.mu.Lock()
	elected := p.assignment.State.Elected
	due := p.assignment.leads() && p.leader == nil && p.fault() == nil && p.hasHoleAfter(elected) &&
		p.doubt(elected) == nil && p.currentLog().Holds(elected)
	// The view may be behind a later election, which counts on this log.
	keptOffset := max(elected.Offset, p.repair.probedOffset)
	p.mu.Unlock()
	if !due {
		return nil
	}
	log := p.currentLog()
	p.logger().Warn("removing a damaged tail that was never committed", "from_offset", log.SoundEnd(keptOffset), "had_until", log.EndOffset)
	defer p.lockAndNoteDamage()
	return p.log.Truncate(log.SoundEnd(keptOffset))
}

// withholds reports whether a Pull goes unanswered until the holes are mended.
func (p *Partition) withholds(pull *codec.Pull, cutsAtDamage bool) bool {
	if !p.damaged() {
		return false
	}
	return p.currentLog().Endangers(pull, rules.MustRestart(pull, p.log.FirstOffset(), p.log.PurgedOffset()), cutsAtDamage)
}

// remedy says what becomes of the holes.
func (p *Partition) remedy() string {
	wayOut := fmt.Sprintf(`restore a backup, or give the damaged offsets up with "echolog topic recover %s --partition %d"`, p.assignment.Topic, p.id.Index)
	switch {
	case p.lone():
		return "all other offsets can be read, but there is no other replica to mend these from; " + wayOut
	case p.repair.unmended != "":
		return p.repair.unmended + "; repair goes on trying. If no copy is left, " + wayOut
	}
	return "it is being mended from the other replicas"
}
