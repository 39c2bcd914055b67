package rules

import (
	"time"

	"github.com/echolog/echolog/codec"
)

// A busy producer writes to the same partitions again and again. So the record that decides one
// transaction reserves those for the next, which may then begin in them with no record of its own.
//
// A coordinator that restores a reservation cannot know how much of it was used, and counts all of it
// among that transaction's participants. Nor does it know whether the transaction has begun. It waits
// for a sign of that, since the timeout of one that never began would fence an idle producer.

const (
	maxReserved = 64
	// Once in so many transactions, a reservation forgets what the producer no longer uses.
	reservationRenewal = 64
)

// nextReservation is for the transaction after the open one.
func (h *holder) nextReservation() []codec.Participant {
	kept := h.reserved
	if h.number%reservationRenewal == 0 {
		kept = nil
	}
	next := union(kept, h.open)
	if len(next) > maxReserved || h.producer.Epoch >= spentEpoch-1 {
		return nil
	}
	return next
}

// lapse drops a reservation before h is stored, if the producer is idle or its transaction is large.
func (h *holder) lapse() {
	if !h.isOpen() && h.ending == nil && !h.mayBeOpen || len(h.open) > maxReserved {
		h.reserved = nil
	}
}

// inherit follows the restoring of h.
func (h *holder) inherit() {
	if h.isOpen() {
		h.open, h.reserved = union(h.open, h.reserved), nil
	}
	h.mayBeOpen = len(h.reserved) > 0
}

// presumeOpen opens the transaction that an earlier coordinator may have begun.
func (s *Shard) presumeOpen(h *holder, startedAt time.Time) {
	if !h.mayBeOpen {
		return
	}
	if startedAt.After(s.now) {
		startedAt = s.now // That coordinator's clock was ahead.
	}
	h.begin(startedAt)
	h.open, h.reserved, h.mayBeOpen = h.reserved, nil, false
	s.save(h)
}
