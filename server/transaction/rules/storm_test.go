package rules

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

const stormPartitions = 3

// A ledger is what one participant keeps of one producer id.
type ledger struct {
	lastMarker int64
	open       []*outcome
	epoch      int16
}

type ledgerKey struct {
	codec.Participant
	producerID int64
}

// A storm runs a Shard among clients, a network that delays, repeats and loses, and crashes.
type storm struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	shard  *Shard
	// log is committed, and tail has the records after it. stored counts those of this shard in log.
	log, tail []Record
	stored    int
	// pending waits for records to commit, and network for its turn.
	pending    []deferred
	network    []func()
	callers    map[Ticket]func(Reply)
	lastTicket Ticket
	lastID     int64
	calm       bool

	ledgers  map[ledgerKey]*ledger
	markers  map[[2]int64]codec.Marker
	attempts []*attempt
}

type deferred struct {
	afterRecord int
	run         func()
}

func (s *storm) oneIn(n int) bool { return !s.calm && s.random.IntN(n) == 0 }

func (s *storm) transmit(message func()) {
	for s.network = append(s.network, message); s.oneIn(5); {
		s.network = append(s.network, message)
	}
}

func (s *storm) step(event Event, caller func(Reply)) {
	s.lastTicket++
	if caller != nil {
		s.callers[s.lastTicket] = caller
	}
	effects := s.shard.Step(s.now, s.lastTicket, event)
	s.tail = append(s.tail, effects.Records...)
	for _, reply := range effects.Replies {
		caller := s.callers[reply.Ticket]
		require.NotNil(s.t, caller, "answered twice")
		delete(s.callers, reply.Ticket)
		s.pending = append(s.pending, deferred{reply.AfterRecord, func() { caller(reply) }})
	}
	for _, d := range effects.Deliveries {
		s.pending = append(s.pending, deferred{d.AfterRecord, func() { s.deliver(d) }})
	}
}

func (s *storm) ledger(p codec.Participant, producerID int64) *ledger {
	key := ledgerKey{p, producerID}
	if s.ledgers[key] == nil {
		s.ledgers[key] = new(ledger)
	}
	return s.ledgers[key]
}

// deliver sends markers that outlive their coordinator.
func (s *storm) deliver(d Delivery) {
	key, sender := [2]int64{d.Marker.ID, d.Marker.Number}, s.shard
	if first, found := s.markers[key]; found {
		require.Equal(s.t, first, d.Marker, "one transaction has two outcomes")
	}
	s.markers[key] = d.Marker
	for _, p := range d.To {
		s.transmit(func() {
			if l := s.ledger(p, d.Marker.ID); d.Marker.Number > l.lastMarker {
				for _, fate := range l.open {
					*fate = outcomeOf(d.Marker.Commit)
				}
				l.lastMarker, l.open = d.Marker.Number, nil
			}
			if s.shard == sender {
				s.step(Marked{TransactionalID: d.TransactionalID, Marker: d.Marker, Done: []codec.Participant{p}}, nil)
			}
		})
	}
}

func (s *storm) commit(records int) {
	s.log, s.tail, s.stored = append(s.log, s.tail[:records]...), s.tail[records:], s.stored+records
}

func (s *storm) release() {
	for _, d := range slices.Clone(s.pending) {
		if s.pending = s.pending[1:]; d.afterRecord <= s.stored {
			d.run()
		} else {
			s.pending = append(s.pending, d)
		}
	}
}

func (s *storm) crash() {
	s.commit(s.random.IntN(len(s.tail) + 1))
	s.shard, s.tail, s.stored, s.pending, s.callers = restored(s.t, s.log), nil, 0, nil, make(map[Ticket]func(Reply))
	s.step(Resume{}, nil)
}

// sweep asks about every transaction that is open in a participant. None may be disowned.
func (s *storm) sweep() {
	for index := range stormPartitions {
		for id := range s.lastID + 1 {
			if l := s.ledger(partition(index), id); len(l.open) > 0 {
				s.step(Claim{{Participant: partition(index), ProducerID: id, ProducerEpoch: l.epoch}}, func(reply Reply) { require.True(s.t, reply.Claimed[0]) })
			}
		}
	}
}

func (s *storm) turn() {
	if s.now = s.now.Add(10 * time.Millisecond); s.oneIn(300) {
		s.now = s.now.Add(testTimeout)
	}
	s.step(Tick{}, nil)
	switch {
	case s.oneIn(60):
		s.crash()
	case s.oneIn(100):
		s.sweep()
	case s.calm || s.oneIn(3):
		s.commit(s.random.IntN(len(s.tail) + 1))
	}
	if s.release(); len(s.network) > 0 {
		at := s.random.IntN(len(s.network))
		message := s.network[at]
		s.network = slices.Delete(s.network, at, at+1)
		message()
	}
}
