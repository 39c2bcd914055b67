package check

import (
	"cmp"
	"errors"
	"maps"
	"slices"
)

// The kinds of violation that only Transactions finds. It also finds
// ErrDuplicated, ErrMoved, ErrNeverSent, ErrResurrected and ErrAmbiguous.
var (
	ErrAbortedRead     = errors.New("reader saw a transaction that had not committed")
	ErrLostTransaction = errors.New("committed transaction lost")
	ErrTorn            = errors.New("transaction took effect only in part")
	ErrFalseCommit     = errors.New("transaction was reported as committed, and aborted")
	ErrFalseAbort      = errors.New("transaction committed against its producer's knowledge")
	ErrZombie          = errors.New("fenced producer committed")
	ErrUnstable        = errors.New("stable offset passed an open transaction")
	ErrStuck           = errors.New("transaction never ended")
	ErrInputSkipped    = errors.New("no committed transaction processed some input")
)

// evidence is what speaks for and against one transaction's commit. Each field describes the first such fact.
type evidence struct {
	// read and stored speak for it: a client saw its effect, or a replica has it as committed.
	read, stored string
	// missing and aborted speak against it: its effect is not where it must be, or a replica has it as aborted.
	missing, aborted string
}

// trial is one judgement of a history.
type trial struct {
	*Transactions
	*findings
	evidence map[*Transaction]*evidence
	byValue  map[string]*write
}

// Verify returns nil if every transaction took effect once and whole, or not at all, and as its producer was told.
func (h *Transactions) Verify(end Ending) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(end.Partitions) == 0 || slices.ContainsFunc(end.Partitions, func(p Partition) bool { return len(p.Replicas) == 0 }) {
		return ErrNoLog
	}
	j := &trial{h, &findings{counts: map[error]int{}}, make(map[*Transaction]*evidence), make(map[string]*write)}
	for _, t := range h.all {
		j.evidence[t] = new(evidence)
		for _, w := range t.writes {
			if j.byValue[w.Value] != nil {
				j.add(ErrAmbiguous, "%.40q", w.Value)
			}
			j.byValue[w.Value] = w
		}
	}
	j.hearReaders()
	sources := j.sources(end.Offsets)
	for _, s := range sources {
		j.hearAnswers(s)
	}
	j.examine(end.Partitions)
	for _, t := range h.all {
		j.sentence(t)
	}
	for _, s := range sources {
		j.checkProcessedOnce(s)
	}
	return j.err()
}

// mayHaveCommitted is false once anything says that it has not.
func (j *trial) mayHaveCommitted(t *Transaction) bool {
	if t.toldAt != never {
		return t.committed
	}
	return t.askedAt < t.holder.fencedAt && j.evidence[t].aborted+j.evidence[t].missing == ""
}

func (j *trial) hasCommitted(t *Transaction) bool {
	return t.committed || j.evidence[t].read+j.evidence[t].stored != ""
}

func (j *trial) sentence(t *Transaction) {
	e := j.evidence[t]
	effect, lack := cmp.Or(e.stored, e.read), cmp.Or(e.aborted, e.missing)
	mustAbort := t.askedAt == never || t.toldAt != never && !t.committed
	switch {
	case t.askedAt != never && t.askedAt > t.holder.fencedAt && j.hasCommitted(t):
		j.add(ErrZombie, "%s asked for it after its successor had the id, and %s", t.name, cmp.Or(effect, "it was granted"))
	case mustAbort && e.stored != "":
		j.add(ErrFalseAbort, "%s was given up or reported as aborted, and %s", t.name, e.stored)
	case e.read != "" && (mustAbort || e.aborted != "" && e.stored == ""):
		j.add(ErrAbortedRead, "%s aborted, and %s", t.name, e.read)
	case effect != "" && lack != "":
		j.add(ErrTorn, "of %s, %s, but %s", t.name, effect, lack)
	case t.committed && e.aborted != "":
		j.add(ErrFalseCommit, "of %s, %s", t.name, e.aborted)
	case t.committed && e.missing != "":
		j.add(ErrLostTransaction, "of %s, %s", t.name, e.missing)
	}
}

// A source is one partition of a group, with the transactions that consumed it, by their new offsets.
type source struct {
	name    string
	uses    []use
	answers []answer
}

type use struct {
	input
	*Transaction
}

// sources takes the final offsets as answers that follow all else.
func (j *trial) sources(final map[string]int64) (sorted []*source) {
	byName := make(map[string]*source)
	find := func(name string) *source {
		if byName[name] == nil {
			byName[name] = &source{name: name}
		}
		return byName[name]
	}
	for _, t := range j.all {
		for _, in := range t.inputs {
			s := find(in.source)
			s.uses = append(s.uses, use{in, t})
		}
	}
	for _, a := range j.answers {
		s := find(a.source)
		s.answers = append(s.answers, a)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		s := byName[name]
		s.answers = append(s.answers, answer{name, final[name], never, never})
		slices.SortStableFunc(s.uses, func(a, b use) int { return cmp.Compare(a.until, b.until) })
		sorted = append(sorted, s)
	}
	return sorted
}

func (j *trial) hearAnswers(s *source) {
	for _, a := range s.answers {
		var authors []*Transaction
		for _, u := range s.uses {
			// A successor has the id only once the last transaction has ended.
			if endedAt := min(u.toldAt, u.holder.fencedAt); u.until > a.offset && endedAt <= a.askedAt {
				describe(&j.evidence[u.Transaction].missing, "the offset of %s was %d and not %d", s.name, a.offset, u.until)
			} else if u.until == a.offset && u.askedAt < a.at && (u.toldAt == never || u.committed) {
				authors = append(authors, u.Transaction)
			}
		}
		if len(authors) == 1 {
			describe(&j.evidence[authors[0]].read, "the offset of %s was its %d", s.name, a.offset)
		} else if len(authors) == 0 && a.offset != 0 {
			j.add(ErrAbortedRead, "the offset of %s was %d, which no transaction had committed", s.name, a.offset)
		}
	}
}

// checkProcessedOnce requires the committed transactions to cover a source with no overlap and no gap.
func (j *trial) checkProcessedOnce(s *source) {
	var last use
	// reached has the offsets at which a transaction may have left the source.
	reached := map[int64]bool{0: true}
	for _, u := range s.uses {
		if j.hasCommitted(u.Transaction) {
			if u.from < last.until {
				j.add(ErrDuplicated, "%s and %s both processed offset %d of %s", last.name, u.name, last.until-1, s.name)
			} else if !reached[u.from] {
				j.add(ErrInputSkipped, "%s began %s at offset %d, after %d", u.name, s.name, u.from, last.until)
			}
			last = u
		}
		reached[u.until] = reached[u.until] || j.hasCommitted(u.Transaction) || j.mayHaveCommitted(u.Transaction)
	}
}
