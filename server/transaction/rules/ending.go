package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// decide ends the open transaction, if any, with a marker of the epoch that h has now.
func (s *Shard) decide(h *holder, cause Cause) {
	h.outcome = outcomeOf(cause == Committed)
	if !h.isOpen() {
		s.save(h)
		return
	}
	marker := codec.Marker{Producer: h.producer, Number: h.number, Commit: cause == Committed}
	h.ending, h.open = &ending{marker: marker, to: h.open, startedAt: h.startedAt}, nil
	s.save(h)
	s.deliver(h)
	s.effects.Decisions = append(s.effects.Decisions, Decision{AfterRecord: h.lastRecord, TransactionalID: h.name, Cause: cause})
}

func (s *Shard) deliver(h *holder) {
	s.effects.Deliveries = append(s.effects.Deliveries,
		Delivery{AfterRecord: h.lastRecord, TransactionalID: h.name, Marker: h.ending.marker, To: slices.Clone(h.ending.to)})
}

func (e Marked) apply(s *Shard, _ Ticket) {
	h := s.ids[e.TransactionalID]
	if h == nil || h.ending == nil || h.ending.marker != e.Marker {
		return
	}
	settled := union(e.Done, e.Absent)
	h.ending.to = slices.DeleteFunc(h.ending.to, func(p codec.Participant) bool { return has(settled, p) })
	h.ending.absent = union(h.ending.absent, e.Absent)
	if len(h.ending.to) == 0 {
		s.complete(h)
	}
}

// complete writes nothing yet: a new coordinator would merely send the markers again.
func (s *Shard) complete(h *holder) {
	if over := h.ending; len(over.absent) > 0 && s.owed+len(over.absent) <= maxParticipants {
		h.owed = append(h.owed[max(len(h.owed)+1-maxOwed, 0):], ending{marker: over.marker, to: over.absent, startedAt: over.startedAt})
	}
	h.ending, h.settleAt = nil, s.now.Add(settleTime)
	if h.isOpen() {
		h.startedAt = s.now // It could do nothing so far.
	}
	s.watch(h.settleAt)
	s.index(h)

	held := h.held
	h.held, s.held = nil, s.held-len(held)
	for _, request := range held {
		heldBefore := len(h.held)
		if request.event.apply(s, request.ticket); len(h.held) > heldBefore {
			h.held[heldBefore].until = request.until
		}
	}
}

// hold serves a request again once h's ending is over.
func (s *Shard) hold(h *holder, ticket Ticket, event Event) {
	if len(h.held) >= maxHeldPerID || s.held >= maxHeld {
		s.reply(h, Reply{Ticket: ticket, Err: h.errEnding()})
		return
	}
	until := s.now.Add(HoldTime)
	h.held, s.held = append(h.held, heldRequest{ticket, event, until}), s.held+1
	s.watch(until)
}

func (h *holder) errEnding() error {
	return errcode.Errorf(errcode.ConcurrentTransactions,
		"the last transaction of %q still waits for %d of its partitions and groups; try again, and see: echolog transaction describe", h.name, len(h.ending.to))
}

// repay resumes a marker that is owed to one of these participants, which evidently
// exists again. h has no ending, and repay reports whether it has one now.
func (s *Shard) repay(h *holder, participants ...codec.Participant) bool {
	for i, debt := range h.owed {
		if slices.ContainsFunc(participants, func(p codec.Participant) bool { return has(debt.to, p) }) {
			h.ending, h.owed = &debt, slices.Delete(h.owed, i, i+1)
			s.index(h)
			s.deliver(h)
			return true
		}
	}
	return false
}

func (e Claim) apply(s *Shard, ticket Ticket) {
	claimed := make([]bool, len(e))
	for i, suspect := range e {
		h := s.byProducer[suspect.ProducerID]
		if h == nil {
			continue
		}
		p := suspect.Participant
		ends := func(e ending) bool { return e.marker.ID == suspect.ProducerID && (has(e.to, p) || has(e.absent, p)) }
		// A late question about the last transaction is no sign of the next, and has an earlier epoch.
		if h.isCurrent(codec.Producer{ID: suspect.ProducerID, Epoch: suspect.ProducerEpoch}) && has(h.reserved, p) {
			s.presumeOpen(h, h.updatedAt)
		}
		claimed[i] = h.producer.ID == suspect.ProducerID && has(h.open, p) || slices.ContainsFunc(h.endings(), ends)
		if h.ending == nil {
			s.repay(h, p)
		}
	}
	s.reply(nil, Reply{Ticket: ticket, Claimed: claimed})
}

func (Resume) apply(s *Shard, _ Ticket) {
	for _, h := range byName(s.busy) {
		if h.ending != nil {
			s.deliver(h)
		}
		// The last coordinator's clock may have been far ahead.
		if h.startedAt.After(s.now) {
			h.startedAt = s.now
			s.index(h)
		}
	}
}

func (Tick) apply(s *Shard, _ Ticket) {
	if s.wakeAt.IsZero() || s.now.Before(s.wakeAt) {
		return
	}
	s.wakeAt = time.Time{}
	for _, h := range byName(s.busy) {
		s.expire(h)
	}
	for h := s.longestIdle(); h != nil && s.due(h.updatedAt.Add(IDRetention)); h = s.longestIdle() {
		s.forget(h)
	}
}

func (s *Shard) expire(h *holder) {
	h.held = slices.DeleteFunc(h.held, func(request heldRequest) bool {
		if !s.due(request.until) {
			return false
		}
		s.held--
		s.reply(h, Reply{Ticket: request.ticket, Err: h.errEnding()})
		return true
	})
	if h.isOpen() && h.ending == nil && s.due(h.startedAt.Add(h.timeout)) {
		h.bumpEpoch(h.producer)
		s.decide(h, ByTimeout)
	}
	if !h.settleAt.IsZero() && s.due(h.settleAt) {
		s.save(h)
	}
}
