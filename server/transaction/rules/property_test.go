package rules

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// An attempt is one transaction as its producer sees it.
type attempt struct {
	commit bool
	// told is the outcome that the producer was given, or none.
	told   outcome
	writes []*write
}

type write struct {
	// fates has one entry for each time that a partition stored it.
	fates []*outcome
}

// An actor is a producer. It repeats its request until it has an answer.
type actor struct {
	*storm
	name   string
	isOld  bool
	repeat func()
	// phase counts its requests, so that it takes one answer to each.
	phase int
}

// ask lets copies of a request arrive at any time, except where the old protocol cannot tell them from new ones.
func (a *actor) ask(event Event, arrive func(Reply, func(Reply)), then func(Reply)) {
	a.phase++
	phase := a.phase
	answer := func(reply Reply) {
		if a.phase == phase && !a.oneIn(10) && !errors.Is(reply.Err, errcode.ConcurrentTransactions) {
			then(reply)
		}
	}
	var serve func(Event)
	serve = func(event Event) {
		a.step(event, func(reply Reply) {
			switch {
			case reply.NeedsID:
				a.lastID++
				serve(withFreshID(event, a.lastID))
			case arrive != nil && reply.Err == nil:
				arrive(reply, answer)
			default:
				answer(reply)
			}
		})
	}
	a.repeat = func() {
		a.transmit(func() {
			if !a.isOld || a.phase == phase {
				serve(event)
			}
		})
	}
	a.repeat()
}

func (a *actor) init(current *codec.Producer) {
	a.ask(initOf(a.name, current), nil, func(reply Reply) {
		if reply.Err != nil {
			a.init(nil)
			return
		}
		t := &attempt{commit: !a.oneIn(4)}
		a.attempts = append(a.attempts, t)
		a.write(reply.Producer, t)
	})
}

func (a *actor) write(p codec.Producer, t *attempt) {
	w, to := new(write), partition(a.random.IntN(stormPartitions))
	t.writes = append(t.writes, w)
	store := func(verified Reply, answer func(Reply)) {
		a.transmit(func() {
			if l := a.ledger(to, p.ID); verified.Number > l.lastMarker {
				fate := new(outcome)
				l.open, l.epoch, w.fates = append(l.open, fate), p.Epoch, append(w.fates, fate)
				answer(verified)
			}
		})
	}
	a.ask(add(p, to), store, func(reply Reply) {
		if reply.Err != nil {
			t.commit = false
		}
		if reply.Err == nil && a.oneIn(2) {
			a.write(p, t)
		} else {
			a.end(p, t)
		}
	})
}

func (a *actor) end(p codec.Producer, t *attempt) {
	request := end(p, t.commit)
	request.TransactionalID, request.KeepEpoch = a.name, a.isOld
	a.ask(request, nil, func(reply Reply) {
		if reply.Err != nil {
			a.init(&p)
			return
		}
		next := &attempt{commit: !a.oneIn(4)}
		t.told, a.attempts = outcomeOf(t.commit), append(a.attempts, next)
		a.write(reply.Producer, next)
	})
}

func TestTransactionsAreWholeAndEndWhateverHappens(t *testing.T) {
	var told [3]int
	var rotations int64
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t)
			w.start()
			w.ids["a"].producer.Epoch = spentEpoch - 10
			w.start()
			s := &storm{
				t: t, random: rand.New(rand.NewPCG(seed, 0)), now: w.now, log: w.log, lastID: w.lastID,
				ledgers: make(map[ledgerKey]*ledger), markers: make(map[[2]int64]codec.Marker),
			}
			s.crash()
			// In every third run two producers fight over one id.
			actors := []*actor{{storm: s, name: "a"}, {storm: s, name: "b", isOld: true}, {storm: s, name: "cca"[seed%3:][:1]}}
			for _, a := range actors {
				a.init(nil)
			}
			for range 2000 {
				if s.turn(); s.oneIn(6) {
					actors[s.random.IntN(len(actors))].repeat()
				}
			}
			for _, a := range actors {
				a.phase++
			}
			s.crash()
			for range 2 {
				for s.calm = true; len(s.network)+len(s.pending)+len(s.callers)+len(s.shard.busy)+len(s.tail) > 0; s.turn() {
					s.now = s.now.Add(time.Second)
					require.Less(t, s.now.Sub(w.now), 3*time.Hour, "the shard never comes to rest")
				}
				s.sweep()
			}
			require.Equal(t, s.shard.List(), restored(t, s.log).List())
			require.Zero(t, s.shard.participants+s.shard.held)
			for _, attempt := range s.attempts {
				attempt.check(t)
				told[attempt.told]++
			}
			if s.shard.ids["a"].producer.ID != 1 {
				rotations++
			}
		})
	}
	require.Greater(t, min(told[none], told[committed], told[aborted]), 30, "the runs are too tame: %v", told)
	require.Positive(t, rotations)
}

func (a *attempt) check(t *testing.T) {
	fate := a.told
	for _, w := range a.writes {
		for _, stored := range w.fates {
			require.NotEqual(t, none, *stored, "a transaction hangs")
			if fate == none {
				fate = *stored
			}
			require.Equal(t, fate, *stored, "a transaction is torn, or ended otherwise than its producer was told")
		}
	}
	require.False(t, fate == committed && !a.commit, "nobody asked for this commit")
}
