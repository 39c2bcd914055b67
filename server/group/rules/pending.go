package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// A transaction holds the offsets that one producer has committed to a group, until its marker comes.
// Of the commits to one partition, the last to arrive counts, in whatever order their transactions end.
type transaction struct {
	codec.Producer
	number  int64
	since   time.Time
	offsets map[partition]pendingOffset
}

type pendingOffset struct {
	offset
	// rank rises with each commit that is pending in the group.
	rank int64
}

// overtaken is the rank of an offset that a later commit has made void. Its partition stays unstable.
const overtaken = 0

// bytes is no less than its offsets will cost once they are promoted, which cannot be refused.
func (t *transaction) bytes() int {
	total := transactionOverheadBytes
	for p, o := range t.offsets {
		total += o.bytes(p)
	}
	return total
}

// without returns a copy that lacks the offsets that match.
func (t *transaction) without(match func(partition, offset) bool) *transaction {
	next := *t
	next.offsets = maps.Clone(t.offsets)
	maps.DeleteFunc(next.offsets, func(p partition, o pendingOffset) bool { return match(p, o.offset) })
	return &next
}

func (e CommitInTransaction) apply(s *Shard, ticket Ticket) {
	s.reply(Reply{Ticket: ticket, Err: s.findOrDraft(e.Group).commitInTransaction(e)})
}

func (g *group) commitInTransaction(e CommitInTransaction) error {
	s, former := g.shard, g.pending[e.Producer.ID]
	if e.Number <= s.ended[e.Producer.ID].number || former != nil && e.Number < former.number {
		return errcode.Errorf(errcode.InvalidTransactionState, "the transaction ended before its offsets reached group %.64q; commit them before you end it", g.name)
	}
	accept, err := g.transactionalCommitter(e.Commit)
	if err != nil {
		return err
	}
	changes, err := e.changes(s.now)
	if err != nil || len(changes) == 0 {
		return err
	}
	next := &transaction{Producer: e.Producer, number: e.Number, since: s.now, offsets: make(map[partition]pendingOffset, len(changes))}
	// What is pending under a lower number has lost its marker, and is dropped.
	if former != nil && former.number == e.Number {
		next.since = former.since
		maps.Copy(next.offsets, former.offsets)
	}
	for p, o := range changes {
		o.retention = 0
		next.offsets[p] = pendingOffset{offset: o, rank: g.lastRank + 1}
	}
	if err := g.makeRoomForTransaction(former, next, changes); err != nil {
		return err
	}
	accept()
	g.storePending(e.Producer.ID, next)
	return nil
}

// transactionalCommitter is more lenient than committer, as Kafka is. The producer's epoch fences a
// commit that names no member, and a member may commit while its group waits for an assignment.
func (g *group) transactionalCommitter(e Commit) (accept func(), err error) {
	switch {
	case e.Generation < 0 && (g.size() == 0 || e.MemberID == "" && e.InstanceID == ""):
		return func() {}, nil
	case g.shard.groups[g.name] == nil || g.consumers != nil:
		e.MemberEpochs = g.consumers != nil || e.MemberEpochs
		return g.committer(e)
	}
	m, err := g.current(e.GroupMember)
	if err != nil {
		return nil, err
	}
	return func() { m.commitSequence = max(m.commitSequence, e.Sequence) }, e.checkSequence(m.commitSequence)
}

func (g *group) makeRoomForTransaction(former, next *transaction, changes map[partition]offset) error {
	addedBytes, count, metadataBytes := next.bytes(), g.pendingOffsets+len(next.offsets), 0
	if former != nil {
		addedBytes, count = addedBytes-former.bytes(), count-len(former.offsets)
	}
	for _, o := range next.offsets {
		metadataBytes += len(o.metadata)
	}
	switch {
	case metadataBytes > maxCommitMetadataBytes:
		return errMetadataTooLarge
	case former == nil && len(g.pending) >= maxTransactions:
		return errcode.Errorf(errcode.GroupFull, "group %q has offsets pending in %d transactions; end some first", g.name, maxTransactions)
	case count > maxOffsets:
		return errcode.Errorf(errcode.GroupFull, "group %q would have more than %d offsets pending; end some transactions first", g.name, maxOffsets)
	}
	if err := g.checkPartitionCount(changes, func(offset) bool { return true }); err != nil {
		return err
	}
	if g.countNew(changes) == 0 && g.shard.bytes+addedBytes <= MaxShardBytes+pendingHeadroomBytes {
		return nil
	}
	return g.shard.admit(g, addedBytes)
}

func (e EndOffsets) apply(s *Shard, ticket Ticket) {
	defer s.reply(Reply{Ticket: ticket})
	defer s.writeAsOne()()
	s.noteEnded(e.ID, e.Number)
	g := s.findOrDraft(e.Group)
	t := g.pending[e.ID]
	if t == nil || t.number > e.Number {
		return
	}
	g.storePending(e.ID, nil)
	if e.Commit && t.number == e.Number {
		g.promote(t)
	}
	g.maybeLinger()
}

func (g *group) promote(t *transaction) {
	changes := make(map[partition]offset, len(t.offsets))
	for p, o := range t.offsets {
		if o.rank != overtaken {
			o.committedAt = g.shard.now
			changes[p] = o.offset
		}
	}
	g.storeOffsets(changes)
	g.overtake(changes, func(p partition) int64 { return t.offsets[p].rank })
}

// overtake voids the pending offsets that came before changes, which have just taken effect.
func (g *group) overtake(changes map[partition]offset, rank func(partition) int64) {
	contested := false
	for p := range changes {
		contested = contested || g.unstable[p] > 0
	}
	if !contested {
		return
	}
	for _, t := range g.transactions() {
		changed := false
		for p, o := range t.offsets {
			if _, found := changes[p]; found && o.rank != overtaken && o.rank < rank(p) {
				t.offsets[p], changed = pendingOffset{offset: o.offset, rank: overtaken}, true
			}
		}
		if changed {
			g.shard.write(pendingRecord(g.name, t.ID, t))
		}
	}
}

// dropPending sees to it that no transaction brings back an offset that was deleted.
func (g *group) dropPending(match func(partition, offset) bool) {
	for _, t := range g.transactions() {
		switch rest := t.without(match); len(rest.offsets) {
		case len(t.offsets):
		case 0:
			g.storePending(t.ID, nil)
		default:
			g.storePending(t.ID, rest)
		}
	}
}

func (g *group) storePending(producerID int64, t *transaction) {
	g.setPending(producerID, t)
	g.shard.write(pendingRecord(g.name, producerID, t))
}

// setPending removes the producer's transaction if t is nil.
func (g *group) setPending(producerID int64, t *transaction) {
	if former := g.pending[producerID]; former != nil {
		for p := range former.offsets {
			if g.unstable[p]--; g.unstable[p] == 0 {
				delete(g.unstable, p)
			}
		}
		g.pendingOffsets -= len(former.offsets)
		g.shard.bytes -= former.bytes()
		delete(g.pending, producerID)
	}
	if t == nil {
		return
	}
	if g.pending == nil {
		g.pending, g.unstable = make(map[int64]*transaction), make(map[partition]int)
	}
	for p, o := range t.offsets {
		g.unstable[p]++
		g.lastRank = max(g.lastRank, o.rank)
	}
	g.pendingOffsets += len(t.offsets)
	g.shard.bytes += t.bytes()
	g.pending[producerID] = t
}

// transactions returns those that are pending, by producer id.
func (g *group) transactions() []*transaction {
	sorted := make([]*transaction, 0, len(g.pending))
	for _, id := range slices.Sorted(maps.Keys(g.pending)) {
		sorted = append(sorted, g.pending[id])
	}
	return sorted
}

// Pending returns the transactions that hold offsets, by group and producer id.
func (s *Shard) Pending() (pending []codec.PendingOffsets) {
	for _, g := range s.groups {
		for _, t := range g.pending {
			pending = append(pending, codec.PendingOffsets{Group: g.name, Producer: t.Producer, Number: t.number, SinceMillis: t.since.UnixMilli()})
		}
	}
	slices.SortFunc(pending, func(a, b codec.PendingOffsets) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Number, b.Number))
	})
	return pending
}

// Unstable returns the partitions in which a group has offsets pending, also those of deleted topics.
func (s *Shard) Unstable(name string) []codec.UnstableOffset {
	unstable := map[codec.UnstableOffset]bool{}
	for _, t := range s.findOrDraft(name).pending {
		for p, o := range t.offsets {
			unstable[codec.UnstableOffset{Topic: p.topic, TopicID: o.topicID, Partition: p.index}] = true
		}
	}
	return slices.SortedFunc(maps.Keys(unstable), func(a, b codec.UnstableOffset) int {
		if order := comparePartitions(partition{a.Topic, a.Partition}, partition{b.Topic, b.Partition}); order != 0 {
			return order
		}
		return slices.Compare(a.TopicID[:], b.TopicID[:])
	})
}
