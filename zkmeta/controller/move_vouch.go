package controller

import (
	"cmp"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// The ISR says who has the newest records, and nothing of damage to older ones. A replica
// that goes may have the only sound copy of those. So first each replica that stays in the
// ISR vouches that it knows of no hole, and one of them reads its whole log.

// vouching is one round of asking. It is void once the partition has changed.
type vouching struct {
	generation int64
	isrVersion int32
	leaving    []int32

	asking []uint64
	// sound counts the answers that vouch, and willing those of them that would lead.
	sound, willing int
	began, askAt   time.Time
	warned         bool
}

// vouched reports whether the leaving replicas can go, and otherwise asks those that stay.
func (c *Controller) vouched(p *partition, leaving []int32, filling map[int32]int) bool {
	s, v := &p.state, p.moving.vouching
	if v == nil || v.generation != s.Generation || v.isrVersion != s.ISRVersion || !slices.Equal(v.leaving, leaving) {
		v = &vouching{generation: s.Generation, isrVersion: s.ISRVersion, leaving: leaving, began: c.now}
		p.moving.vouching = v
	}
	staying := p.stayingISR(leaving)
	if v.sound == len(staying) && (v.willing > 0 || !slices.Contains(leaving, s.Leader.ID)) {
		p.moving.vouching = nil
		return true
	}
	if len(v.asking) > 0 || !c.moves.reached(c.now, v.askAt) {
		return false
	}
	v.sound, v.willing = 0, 0
	reader := p.reader(staying, leaving)
	for _, member := range staying {
		vouch := codec.VouchKnown
		if member == reader {
			vouch = codec.VouchRead
		}
		v.asking = append(v.asking, c.askToVouch(p, member, vouch, filling))
	}
	return false
}

// reader picks who reads its log: a new replica if there is one, since no consumer has tried that.
// Nobody reads for a copy that is given up half way, which leaves the partition as it was.
func (p *partition) reader(staying []codec.Member, leaving []int32) codec.Member {
	s := &p.state
	if !slices.ContainsFunc(leaving, func(id int32) bool { return !s.Copying(id) }) {
		return codec.NoMember
	}
	isNew := func(m codec.Member) bool { return !slices.Contains(s.Move.From, m.ID) }
	var reader codec.Member
	for i, m := range staying {
		// By id, since a handover changes their order.
		if i == 0 || isNew(m) && !isNew(reader) || isNew(m) == isNew(reader) && m.ID < reader.ID {
			reader = m
		}
	}
	return reader
}

func (c *Controller) askToVouch(p *partition, to codec.Member, vouch codec.Vouch, filling map[int32]int) uint64 {
	id := c.probe(p, to, codec.SalvageNone, filling)
	probes := c.effects.Probes[filling[to.ID]].Probes
	probes[len(probes)-1].Vouch, c.probes[id].vouch = vouch, true
	return id
}

// hearVouch notes a replica's answer to a request; result is nil if there was none.
func (c *Controller) hearVouch(p *partition, request uint64, result *codec.ProbeResult) {
	if p.moving == nil || p.moving.vouching == nil || !slices.Contains(p.moving.vouching.asking, request) {
		return
	}
	v := p.moving.vouching
	if v.asking = slices.DeleteFunc(v.asking, func(id uint64) bool { return id == request }); len(v.asking) == 0 {
		// A long read is asked about less often.
		v.askAt = c.now.Add(min(max(c.now.Sub(v.began)/4, firstRetry), offlineRetry))
		c.moves.due = true
	}
	switch {
	case result == nil:
	case result.Holds && result.Fault == "" && result.Damage == "":
		if v.sound++; !result.Reluctant {
			v.willing++
		}
	default:
		if !v.warned {
			v.warned = true
			c.notice("%s keeps its old replicas until the log on broker %d is sound: %s",
				p, result.Replica.ID, cmp.Or(result.Fault, result.Damage, "it lacks committed records"))
		}
	}
}
