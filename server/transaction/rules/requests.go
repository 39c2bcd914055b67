package rules

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func (e Init) apply(s *Shard, ticket Ticket) {
	h, timeout := s.ids[e.TransactionalID], time.Duration(e.TimeoutMillis)*time.Millisecond
	caller := nobody
	if e.Current != nil {
		caller = *e.Current
	}
	switch {
	case timeout <= 0 || timeout > s.maxTimeout:
		s.reply(h, Reply{Ticket: ticket, Err: errcode.Errorf(errcode.InvalidTransactionTimeout,
			"the transaction timeout is %v, and must be above 0 and at most %v; lower it, or raise the brokers' --max-transaction-timeout", timeout, s.maxTimeout)})
	case h == nil:
		s.create(ticket, &holder{name: e.TransactionalID, previous: caller, timeout: timeout}, e.FreshID)
	case caller != nobody && !h.isCurrent(caller) && !h.isPrevious(caller):
		s.reply(h, Reply{Ticket: ticket, Err: h.errFenced(caller)})
	case h.ending != nil:
		s.hold(h, ticket, e)
	// A caller that is still the previous one never learned the epoch of the reservation.
	case h.isOpen() || h.mayBeOpen && !h.isPrevious(caller):
		s.presumeOpen(h, s.now)
		cause := ByProducer
		if caller == nobody {
			cause = ByFencing
		}
		h.bumpEpoch(caller)
		s.decide(h, cause)
		s.hold(h, ticket, e)
	default:
		if !h.isPrevious(caller) {
			h.bumpEpoch(caller)
		}
		h.timeout, h.outcome, h.startedAt = timeout, none, time.Time{}
		s.save(h)
		s.handOut(h, ticket, e.FreshID)
	}
}

// create also serves a caller whose id has expired: nobody else has it.
func (s *Shard) create(ticket Ticket, h *holder, freshID *int64) {
	if freshID == nil {
		s.reply(h, Reply{Ticket: ticket, NeedsID: true})
		return
	}
	if err := s.makeRoomForID(); err != nil {
		s.reply(nil, Reply{Ticket: ticket, Err: err})
		return
	}
	h.producer = codec.Producer{ID: *freshID}
	s.save(h)
	s.reply(h, Reply{Ticket: ticket, Producer: h.producer})
}

// handOut answers with the producer to go on as, which has a new id once the epochs are spent.
// The request that comes back with that id is served as a retry.
func (s *Shard) handOut(h *holder, ticket Ticket, freshID *int64) {
	if h.producer.Epoch == spentEpoch {
		if freshID == nil {
			s.reply(h, Reply{Ticket: ticket, NeedsID: true})
			return
		}
		h.producer, h.number = codec.Producer{ID: *freshID}, 0
		s.save(h)
	}
	s.reply(h, Reply{Ticket: ticket, Producer: h.producer})
}

func (e Enlist) apply(s *Shard, ticket Ticket) { enlisting{Enlist: e}.apply(s, ticket) }

// enlisting counts the debts that an Enlist has waited for, since one may be owed again at once.
type enlisting struct {
	Enlist
	repaid int
}

func (e enlisting) apply(s *Shard, ticket Ticket) {
	h := s.byProducer[e.ID]
	if e.TransactionalID != "" {
		h = s.ids[e.TransactionalID]
	}
	err := h.checkCurrent(e.Producer)
	if err == nil {
		err = s.include(h, e.Enlist)
	}
	switch {
	case err != nil:
		s.reply(h, Reply{Ticket: ticket, Err: err})
	case len(e.Participants) == 0 && !e.Add:
		s.reply(h, Reply{Ticket: ticket, Description: codec.TransactionDescription{TransactionRef: codec.TransactionRef{TransactionalID: h.name}}})
	case h.ending != nil:
		s.hold(h, ticket, e)
	case e.repaid < maxOwed && s.repay(h, e.Participants...):
		s.hold(h, ticket, enlisting{e.Enlist, e.repaid + 1})
	default:
		s.reply(h, Reply{Ticket: ticket, Number: h.number})
	}
}

// include sees to it that the open transaction has all of e's participants.
func (s *Shard) include(h *holder, e Enlist) error {
	if len(e.Participants) > 0 {
		s.presumeOpen(h, s.now)
	}
	if hasAll(h.open, e.Participants) {
		return nil
	}
	if !e.Add {
		return errcode.Errorf(errcode.MustAbort, "transactional id %q has no open transaction to which this partition or group was added; abort, and begin another", h.name)
	}
	all := union(h.open, e.Participants)
	if err := s.checkRoom(h, all); err != nil {
		return err
	}
	if !h.isOpen() {
		h.begin(s.now)
	}
	if h.open = all; hasAll(h.reserved, e.Participants) {
		s.index(h)
	} else {
		s.save(h)
	}
	return nil
}

func (e End) apply(s *Shard, ticket Ticket) {
	h := s.ids[e.TransactionalID]
	if h != nil && e.isRetry(h) {
		if h.outcome == outcomeOf(e.Commit) {
			s.handOut(h, ticket, e.FreshID)
		} else {
			s.reply(h, Reply{Ticket: ticket, Err: h.errEnded()})
		}
		return
	}
	err := h.checkCurrent(e.Producer)
	if err == nil {
		s.presumeOpen(h, s.now)
	}
	switch {
	case err != nil:
		s.reply(h, Reply{Ticket: ticket, Err: err})
	case h.ending != nil:
		s.hold(h, ticket, e)
	case !h.isOpen() && (e.Commit || e.KeepEpoch):
		s.reply(h, Reply{Ticket: ticket, Err: h.errNotOpen()})
	default:
		// The producer cannot know whether its writes began a transaction, so an
		// abort of nothing moves the epoch too, and shuts out those still on their way.
		next := h.nextReservation()
		if h.previous, h.reserved = nobody, nil; !e.KeepEpoch {
			h.bumpEpoch(e.Producer)
			h.reserved = next
		}
		cause := ByProducer
		if e.Commit {
			cause = Committed
		}
		s.decide(h, cause)
		s.handOut(h, ticket, e.FreshID)
	}
}

// isRetry reports whether e is about the transaction that was decided last.
func (e End) isRetry(h *holder) bool {
	switch {
	case h.isOpen() || h.outcome == none:
		return false
	case e.KeepEpoch:
		return h.isCurrent(e.Producer) && !h.mayBeOpen
	}
	return h.isPrevious(e.Producer)
}

func (e Abort) apply(s *Shard, ticket Ticket) {
	switch h := s.ids[e.TransactionalID]; {
	case h == nil:
		s.reply(h, Reply{Ticket: ticket, Err: errUnknownID(e.TransactionalID)})
	case !h.isOpen() && !h.mayBeOpen:
		s.reply(h, Reply{Ticket: ticket, Err: h.errNotOpen()})
	case h.ending != nil:
		s.hold(h, ticket, e)
	default:
		s.presumeOpen(h, h.updatedAt)
		before := h.summary()
		h.bumpEpoch(h.producer)
		s.decide(h, ByOperator)
		s.reply(h, Reply{Ticket: ticket, Description: before})
	}
}

// checkCurrent takes a nil h.
func (h *holder) checkCurrent(p codec.Producer) error {
	switch {
	case h == nil || p.ID != h.producer.ID:
		return errcode.Errorf(errcode.UnknownTransactionProducer,
			"producer %d holds no such transactional id: it has expired or passed to another producer; start the producer anew", p.ID)
	case !h.isCurrent(p):
		return h.errFenced(p)
	}
	return nil
}

func (h *holder) errFenced(p codec.Producer) error {
	if h.isPrevious(p) && h.outcome == aborted {
		return errcode.Errorf(errcode.FencedProducer, "the transaction of %q at epoch %d was aborted, perhaps after its timeout of %v; abort it in the producer too, and begin another", h.name, p.Epoch, h.timeout)
	}
	return errcode.Errorf(errcode.FencedProducer, "transactional id %q has moved on from epoch %d to %d; if another producer took it, stop this one", h.name, p.Epoch, h.producer.Epoch)
}

func (h *holder) errEnded() error {
	if h.outcome == committed {
		return errcode.Errorf(errcode.InvalidTransactionState, "the transaction of %q is committed, and cannot be aborted", h.name)
	}
	return errcode.Errorf(errcode.InvalidTransactionState, "the transaction of %q was aborted, perhaps after its timeout of %v or by an operator; abort it in the producer too, and begin another", h.name, h.timeout)
}

func (h *holder) errNotOpen() error {
	return errcode.Errorf(errcode.InvalidTransactionState, "transactional id %q has no open transaction: its state is %s", h.name, h.state())
}

func errUnknownID(name string) error {
	return errcode.Errorf(errcode.UnknownTransaction, "there is no transactional id %.64q; see: echolog transaction list", name)
}
