package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

// event is a batch of one record, or a marker. Its index in the model is its offset.
type event struct {
	producerID     int64
	text           string
	marker, commit bool
}

// transactionModel is what a leader and its follower should hold. Odd producers raise their epoch with each marker.
type transactionModel struct {
	t                *testing.T
	random           *rand.Rand
	leader, follower *fixture
	compacted        bool
	events           []event
	committed        int64
	// copyMark is the leader's purged offset at the follower's last restart.
	copyMark int64
}

type modelProducer struct {
	epoch                     int16
	sequence                  int32
	number                    int64
	firstOffset, markerOffset int64
}

const modelProducers = 4

func (m *transactionModel) producer(id, endOffset int64) modelProducer {
	p := modelProducer{firstOffset: codec.NoOffset, markerOffset: codec.NoOffset}
	for offset, e := range m.events[:endOffset] {
		switch {
		case e.producerID != id:
		case e.marker:
			p.number, p.firstOffset, p.markerOffset = p.number+1, codec.NoOffset, int64(offset)
			if id%2 == 1 {
				p.epoch, p.sequence = p.epoch+1, 0
			}
		case p.firstOffset == codec.NoOffset:
			p.firstOffset, p.sequence = int64(offset), p.sequence+1
		default:
			p.sequence++
		}
	}
	return p
}

func (m *transactionModel) outcome(offset, endOffset int64) Outcome {
	id := m.events[offset].producerID
	if id == codec.NoProducer {
		return Committed
	}
	for _, e := range m.events[offset:endOffset] {
		if e.marker && e.producerID == id {
			return map[bool]Outcome{true: Committed, false: Aborted}[e.commit]
		}
	}
	return Undecided
}

func (m *transactionModel) end() int64 { return int64(len(m.events)) }

func (m *transactionModel) stage() {
	id := m.random.Int64N(modelProducers+1) - 1
	p, e := m.producer(id, m.end()), event{producerID: id, text: fmt.Sprintf("k%d=%d", m.random.IntN(6), m.end())}
	if m.random.IntN(8) == 0 {
		e.text = e.text[:len("k0=")]
	}
	if id != codec.NoProducer && p.markerOffset >= m.leader.EndOffset() {
		return // No transaction begins before the last one's marker is committed.
	}
	b := batchOf(e.text)
	switch {
	case id == codec.NoProducer:
	case m.random.IntN(3) == 0:
		e.marker, e.commit = true, m.random.IntN(2) == 0
		b = markerOf(id, p.epoch+int16(id%2), p.number+1, e.commit)
	default:
		b = inTransaction(id, p.epoch, p.sequence, e.text)
	}
	m.committed = max(m.committed, p.markerOffset+1)
	offset, duplicate, err := m.leader.stageIn(p.number+1, b)
	require.NoError(m.t, err)
	require.Equal(m.t, []any{m.end(), false}, []any{offset, duplicate})
	m.events = append(m.events, e)
	m.stageLate(m.random.Int64N(modelProducers))
}

// stageLate sends a marker and a write of a transaction that has ended.
func (m *transactionModel) stageLate(id int64) {
	if p := m.producer(id, m.end()); p.number > 0 {
		offset, duplicate, err := m.leader.stageIn(0, markerOf(id, p.epoch, p.number, true))
		require.Equal(m.t, []any{p.markerOffset, true, nil}, []any{offset, duplicate, err})
		_, _, err = m.leader.stageIn(p.number, inTransaction(id, p.epoch, p.sequence, "k0=late"))
		require.ErrorIs(m.t, err, errcode.InvalidTransactionState)
	}
}

// pull copies some committed batches, as the rules of replication would.
func (m *transactionModel) pull(count int) {
	from, purged := m.follower.EndOffset(), m.leader.PurgedOffset()
	if from < m.leader.FirstOffset() || from < purged && m.copyMark != purged {
		base, err := m.leader.Base()
		require.NoError(m.t, err)
		require.NoError(m.t, m.follower.Reset(base))
		from, m.copyMark = base.Offset, purged
	}
	batches, err := readBatches(m.leader.Log, from, 1000)
	require.NoError(m.t, err)
	for _, b := range batches[:min(count, len(batches))] {
		if b.NextOffset() <= m.committed {
			require.NoError(m.t, m.follower.StageCopy(b))
		}
	}
	m.follower.put()
}

func (m *transactionModel) caughtUp() bool { return m.follower.EndOffset() == m.committed }

func (m *transactionModel) truncate() {
	m.events = m.events[:m.committed+m.random.Int64N(m.end()-m.committed+1)]
	require.NoError(m.t, m.leader.Truncate(m.end()))
	m.leader.epoch++
}

func (m *transactionModel) failOver() {
	if m.pull(len(m.events)); m.caughtUp() {
		require.NoError(m.t, m.leader.Truncate(m.committed))
		require.NoError(m.t, m.follower.Trim(m.leader.StartOffset()))
		m.events, m.follower.epoch, m.copyMark = m.events[:m.committed], m.leader.epoch+1, 0
		m.leader, m.follower = m.follower, m.leader
	}
}

func (m *transactionModel) damageAndMend() {
	m.pull(len(m.events))
	places := slices.DeleteFunc(m.leader.places(), func(p place) bool {
		return p.batch.NextOffset() > m.committed || p.batch.BaseOffset() < m.follower.FirstOffset()
	})
	if len(places) == 0 || !m.caughtUp() {
		return
	}
	m.leader.spoil(places[m.random.IntN(len(places))].batch.BaseOffset())
	m.leader.removeFiles(ledgerSuffix)
	m.leader.scrub()
	// Only a replica that has reached the last epoch can fill a hole that a start finds.
	if m.random.IntN(2) == 0 && m.follower.Epochs().last() == m.leader.Epochs().last() {
		m.leader.reopen()
		m.leader.scrub()
	}
	judge := m.leader.NewJudge()
	for _, b := range m.leader.readable() {
		if outcome, _, err := judge.Outcome(b); err == nil && outcome == Committed && b.RecordCount() > 0 && !b.IsControl() {
			require.Equal(m.t, Committed, m.outcome(b.BaseOffset(), m.end()), "offset %d beside a hole", b.BaseOffset())
		}
	}
	m.leader.mend(m.follower)
	require.Empty(m.t, m.leader.Holes())
}

func (m *transactionModel) step() {
	either := []*fixture{m.leader, m.follower}[m.random.IntN(2)]
	switch m.random.IntN(24) {
	case 0:
		either.restart()
	case 1:
		either.losePower()
	case 2:
		m.truncate()
	case 3, 4:
		m.committed += m.random.Int64N(m.end() - m.committed + 1)
	case 5:
		require.NoError(m.t, m.leader.Trim(m.random.Int64N(m.committed/2+1)))
	case 6, 7:
		m.compact(m.leader, m.committed, m.committed)
	case 8:
		m.compact(m.follower, m.follower.EndOffset(), min(m.leader.PurgedOffset(), m.follower.EndOffset()))
	case 9, 10:
		m.pull(m.random.IntN(12))
	case 11:
		m.failOver()
	case 12:
		either.removeFiles(ledgerSuffix)
	case 13:
		m.damageAndMend()
	default:
		for range 1 + m.random.IntN(4) {
			m.stage()
		}
		m.leader.put()
	}
}

func (m *transactionModel) compact(f *fixture, committed, purgeBelow int64) {
	f.advance(time.Minute)
	require.NoError(m.t, f.Compact(m.t.Context(), committed, purgeBelow, 1<<16))
}

// check compares a log with the model. A complete one has every record that may supersede another.
func (m *transactionModel) check(f *fixture, complete bool) {
	endOffset, judge, seen := f.EndOffset(), f.NewJudge(), map[int64]bool{}
	for _, b := range f.batches() {
		if offset := b.BaseOffset(); b.RecordCount() > 0 && !b.IsControl() && offset >= f.StartOffset() {
			outcome, _, err := judge.Outcome(b)
			require.NoError(m.t, err)
			// A patch may bring back a superseded record without its marker, or take the marker from one.
			if expected := m.outcome(offset, endOffset); outcome != expected && (outcome != Lost || !m.compacted) {
				require.Equal(m.t, expected, outcome, "offset %d", offset)
			}
			seen[offset] = outcome == Committed
		}
	}
	if !complete {
		return
	}
	stable, superseded := endOffset, map[string]bool{}
	for id := range int64(modelProducers) {
		if first := m.producer(id, endOffset).firstOffset; first != codec.NoOffset {
			stable = min(stable, first)
		}
	}
	startOffset := max(f.StartOffset(), m.leader.StartOffset())
	require.Equal(m.t, max(startOffset, stable), max(startOffset, f.StableOffset(endOffset)))
	for offset := stable - 1; offset >= startOffset; offset-- {
		if e := m.events[offset]; !e.marker && m.outcome(offset, endOffset) == Committed {
			key, value, _ := strings.Cut(e.text, "=")
			require.True(m.t, seen[offset] || m.compacted && (superseded[key] || value == ""), "offset %d is gone", offset)
			superseded[key] = true
		}
	}
}

func TestTransactionsHoldThroughAllThatALogDoes(t *testing.T) {
	const seeds, steps = 16, 150
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := transactionModel{t: t, random: rand.New(rand.NewPCG(seed, 0)), compacted: seed%2 == 1}
			m.leader, m.follower = newFixture(t, 300+100*int64(seed%5)), newFixture(t, 500)
			for _, f := range []*fixture{m.leader, m.follower} {
				f.configure(func(values *settings.Values) {
					values.Compact, values.SegmentTime, values.TombstoneTime = m.compacted, time.Minute, time.Minute
				})
			}
			for range steps {
				m.step()
				m.check(m.leader, true)
				m.check(m.follower, !m.compacted || m.caughtUp())
			}
		})
	}
}
