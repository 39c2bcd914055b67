package rules

import (
	"container/list"
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// spentEpoch is never given to a client, so that a marker can always have the epoch after the client's.
const spentEpoch = math.MaxInt16

var nobody = codec.Producer{ID: codec.NoProducer, Epoch: -1}

// outcome is how an id's last transaction ended.
type outcome uint8

const (
	none outcome = iota
	committed
	aborted
)

func outcomeOf(commit bool) outcome {
	if commit {
		return committed
	}
	return aborted
}

// A holder is a transactional id, and the producer that holds it.
//
// It may have two transactions: one that is ending, and the next, which is open. So the
// record that opens one is written while the markers of the last are under way. But
// nobody learns the open one's number, and it cannot end, before those are committed.
type holder struct {
	name     string
	producer codec.Producer
	// previous is who may ask again for producer, in case it missed the reply or its
	// transaction timed out. It is nobody once producer is in use, or if it fenced someone.
	previous codec.Producer
	timeout  time.Duration
	// number counts the transactions that producer.ID has begun.
	number  int64
	outcome outcome
	// open is sorted, and empty if no transaction is open. startedAt is zero before the first.
	open                 []codec.Participant
	startedAt, updatedAt time.Time
	ending               *ending
	// owed are endings whose topics did not exist. Most were deleted, but while lost
	// metadata is rebuilt a topic is absent for a while, and then needs its marker.
	owed []ending
	// reserved is sorted. These may join the open or next transaction with no record.
	reserved []codec.Participant

	// The rest is not stored. mayBeOpen says that an earlier coordinator may have used the reservation.
	mayBeOpen  bool
	held       []heldRequest
	lastRecord int
	// settleAt is set while the stored record still has an ending that is over.
	settleAt time.Time
	// These are what the Shard's indexes hold of it.
	idleAt                         *list.Element
	producerIDs                    []int64
	participants, owedParticipants int
}

// An ending is a decided transaction, and the sorted participants that lack its marker.
type ending struct {
	marker    codec.Marker
	to        []codec.Participant
	startedAt time.Time
	// absent collects what will be owed. It is stored as part of to.
	absent []codec.Participant
}

type heldRequest struct {
	ticket Ticket
	event  Event
	until  time.Time
}

func (h *holder) isOpen() bool { return len(h.open) > 0 }

// isCurrent reports whether p is the producer that may act.
func (h *holder) isCurrent(p codec.Producer) bool { return p == h.producer && p.Epoch != spentEpoch }

func (h *holder) isPrevious(p codec.Producer) bool { return p == h.previous && p != nobody }

func (h *holder) bumpEpoch(previous codec.Producer) {
	if h.producer.Epoch < spentEpoch {
		h.producer.Epoch++
	}
	h.previous, h.reserved = previous, nil
}

func (h *holder) begin(now time.Time) { h.number, h.startedAt, h.previous = h.number+1, now, nobody }

// save stores h.
func (s *Shard) save(h *holder) {
	h.updatedAt, h.settleAt = s.now, time.Time{}
	h.owed = slices.DeleteFunc(h.owed, func(debt ending) bool { return s.now.Sub(debt.startedAt) > debtTime })
	h.lapse()
	s.write(h.record())
	h.lastRecord = s.records
	s.index(h)
}

// index follows every change to h.
func (s *Shard) index(h *holder) {
	s.unindex(h)
	s.ids[h.name] = h
	h.producerIDs, h.participants, h.owedParticipants = append(h.producerIDs[:0], h.producer.ID), len(h.open), 0
	if e := h.ending; e != nil {
		h.producerIDs, h.participants = append(h.producerIDs, e.marker.ID), h.participants+len(e.to)+len(e.absent)
	}
	for _, debt := range h.owed {
		h.producerIDs, h.owedParticipants = append(h.producerIDs, debt.marker.ID), h.owedParticipants+len(debt.to)
	}
	for _, id := range h.producerIDs {
		s.byProducer[id] = h
	}
	s.participants, s.owed = s.participants+h.participants, s.owed+h.owedParticipants
	if h.isOpen() || h.ending != nil || !h.settleAt.IsZero() {
		s.busy[h.name] = h
	} else {
		h.idleAt = s.idle.PushBack(h)
		s.watch(h.updatedAt.Add(IDRetention))
	}
	if h.isOpen() && h.ending == nil {
		s.watch(h.startedAt.Add(h.timeout))
	}
}

func (s *Shard) unindex(h *holder) {
	delete(s.ids, h.name)
	delete(s.busy, h.name)
	for _, id := range h.producerIDs {
		delete(s.byProducer, id)
	}
	s.participants, s.owed = s.participants-h.participants, s.owed-h.owedParticipants
	if h.idleAt != nil {
		s.idle.Remove(h.idleAt)
		h.idleAt = nil
	}
}

func (h *holder) endings() []ending {
	if h.ending == nil {
		return h.owed
	}
	return append([]ending{*h.ending}, h.owed...)
}

func (s *Shard) longestIdle() *holder {
	if front := s.idle.Front(); front != nil {
		return front.Value.(*holder)
	}
	return nil
}

func (s *Shard) forget(h *holder) {
	s.unindex(h)
	s.write(Record{Key: idKey(h.name)})
}

func has(sorted []codec.Participant, p codec.Participant) bool {
	_, found := slices.BinarySearchFunc(sorted, p, codec.Participant.Compare)
	return found
}

func hasAll(sorted, participants []codec.Participant) bool {
	return !slices.ContainsFunc(participants, func(p codec.Participant) bool { return !has(sorted, p) })
}

func union(a, b []codec.Participant) []codec.Participant {
	all := slices.Concat(a, b)
	slices.SortFunc(all, codec.Participant.Compare)
	return slices.Compact(all)
}
