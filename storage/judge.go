package storage

import (
	"cmp"
	"errors"

	"github.com/echolog/echolog/codec"
)

// maxJudgedLedgers bounds the ledgers that one Judge holds.
const maxJudgedLedgers = 16

// ErrReadAgain says that a batch's segment was rewritten after the batch was read.
var ErrReadAgain = errors.New("the segment was compacted or mended during the read")

var errNeedsDisk = errors.New("the ledger is not in memory")

// Judge finds the outcomes of batches that were read from a log. It is for one goroutine.
type Judge struct {
	log *Log
	// asRead is the structure from before the read, or nil if the batches never came from a file.
	asRead  *manifest
	ledgers map[ledgerKey]*ledger
	// endings has each producer's last transaction that ended in a later segment, from the batch that was asked about.
	endings  map[int64]span
	inMemory bool
}

// NewJudge returns a Judge for what is read after the call.
func (l *Log) NewJudge() Judge { return Judge{log: l, asRead: l.currentManifest()} }

// NewJudgeOfWritten returns a Judge for batches that were kept as they were written.
func (l *Log) NewJudgeOfWritten() Judge { return Judge{log: l} }

// OutcomeInMemory is Outcome if that needs no disk and meets no fault.
func (j *Judge) OutcomeInMemory(b codec.Batch) (outcome Outcome, fromOffset int64, ok bool) {
	j.inMemory = true
	outcome, fromOffset, err := j.Outcome(b)
	j.inMemory = false
	return outcome, fromOffset, err == nil
}

// Outcome returns what became of a batch of data, and for one that is not Committed an
// offset at or before it from which its producer's batches share that outcome. Where a hole
// may hide the answer, it fails with a *DamageError. It may wait for the disk.
func (j *Judge) Outcome(b codec.Batch) (outcome Outcome, fromOffset int64, err error) {
	if !b.IsTransactional() {
		return Committed, b.BaseOffset(), nil
	}
	if ended := j.endings[b.ProducerID()]; ended.from <= b.BaseOffset() && b.BaseOffset() < ended.until {
		return ended.outcome, ended.from, nil
	}
	for {
		m := j.log.currentManifest()
		found, err := j.search(m, b.ProducerID(), b.BaseOffset())
		switch {
		case j.log.isClosed():
			return Undecided, codec.NoOffset, errClosed
		case err == nil, errors.Is(err, ErrReadAgain), errors.Is(err, errNeedsDisk):
			return found.outcome, found.from, err
		case j.log.currentManifest() == m:
			return Undecided, codec.NoOffset, withCode(err)
		}
	}
}

// search goes from the batch's own segment to the one that has its marker.
func (j *Judge) search(m *manifest, producerID, offset int64) (span, error) {
	if offset < m.first().baseOffset {
		return span{}, ErrReadAgain
	}
	s := m.holding(offset)
	// A ledger says nothing of batches that compaction has removed, and its silence means a commit.
	if rewritten := s.number != s.snapshotNumber; rewritten && (j.asRead == nil || !j.asRead.has(s)) {
		return span{}, ErrReadAgain
	}
	var hole *DamageError
	for own := true; ; s, own = m.holding(m.limitOf(s)), false {
		found, g, err := j.consult(m, s, producerID, offset, own)
		switch hole = cmp.Or(hole, g.firstHole(offset)); {
		case err != nil:
			return span{}, err
		// A ledger that could not read the batch itself is silent about it too.
		case hole != nil && (found.outcome == Lost || hole.Offset <= offset):
			return span{}, hole
		case !own && found.until > offset:
			if j.endings == nil || len(j.endings) == maxProducers {
				j.endings = map[int64]span{}
			}
			j.endings[producerID] = span{offset, found.until, found.outcome}
			return found, nil
		case found.outcome != Undecided || s == &m.active:
			return found, nil
		}
	}
}

// consult asks one segment. The active one says Undecided only of an open transaction.
func (j *Judge) consult(m *manifest, s *segment, producerID, offset int64, own bool) (span, *ledger, error) {
	if s != &m.active {
		g, err := j.ledgerOf(s, m.epochs, s.endOffset)
		return g.find(producerID, offset, own), g, err
	}
	l := j.log
	l.mu.Lock()
	if l.manifest != m {
		l.mu.Unlock()
		return span{}, nil, errOvertaken
	}
	found, halted := l.ledger.find(producerID, offset, own), l.halted != nil
	openOffset := l.producers.byID[producerID].transactions().firstOffset
	active, history, historyEnd := l.active, l.epochs, l.historyEnd()
	l.mu.Unlock()

	var g *ledger
	if halted {
		var err error
		if g, err = j.ledgerOf(&active, history, historyEnd); err != nil {
			return span{}, nil, err
		}
		found = g.find(producerID, offset, own)
	}
	// A halted log does not know what is open behind its first hole, so only a later hole can hide a marker.
	if over := openOffset == codec.NoOffset || openOffset > offset; found.outcome == Undecided && over && (!halted || g.firstHole(offset) != nil) {
		found = span{from: offset, outcome: Lost}
	}
	return found, g, nil
}

func (j *Judge) ledgerOf(s *segment, history Epochs, historyEnd int64) (*ledger, error) {
	if g := j.ledgers[s.ledgerKey()]; g != nil {
		return g, nil
	}
	if j.inMemory {
		return nil, errNeedsDisk
	}
	g, err := j.log.loadLedger(s, history, historyEnd)
	if err != nil {
		return nil, err
	}
	if j.ledgers == nil || len(j.ledgers) == maxJudgedLedgers {
		j.ledgers = map[ledgerKey]*ledger{}
	}
	j.ledgers[s.ledgerKey()] = g
	return g, nil
}

// isVoid reports whether a batch's records neither stay in a compacted log nor supersede others.
func (j *Judge) isVoid(b codec.Batch) (bool, error) {
	if b.IsControl() {
		return true, nil
	}
	outcome, _, err := j.Outcome(b)
	if err == nil && outcome == Undecided {
		err = errOvertaken
	}
	return outcome != Committed, err
}
