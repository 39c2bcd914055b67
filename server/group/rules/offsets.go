package rules

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

type partition struct {
	topic string
	index int32
}

type offset struct {
	topicID     codec.TopicID
	next        int64
	leaderEpoch int32
	metadata    string
	// committer and sequence let the next coordinator refuse an overtaken commit too.
	committer   string
	sequence    int64
	committedAt time.Time
	// retention, unless 0, is what the committer asked for in place of the broker's.
	retention time.Duration
}

func (o offset) bytes(p partition) int {
	return offsetOverheadBytes + len(p.topic) + len(o.metadata)
}

// Offsets returns a group's committed offsets by topic and partition, also
// those of deleted topics that were not dropped yet.
func (s *Shard) Offsets(name string) []codec.GroupOffset {
	g := s.findOrDraft(name)
	offsets := make([]codec.GroupOffset, 0, len(g.offsets))
	for _, p := range sortedPartitions(g.offsets) {
		o := g.offsets[p]
		offsets = append(offsets, codec.GroupOffset{
			Topic: p.topic, TopicID: o.topicID, Partition: p.index,
			Offset: o.next, LeaderEpoch: o.leaderEpoch, Metadata: o.metadata,
		})
	}
	return offsets
}

// Topics returns the name of each topic in which some group has an offset.
func (s *Shard) Topics() map[codec.TopicID]string {
	topics := make(map[codec.TopicID]string)
	for _, g := range s.groups {
		for p, o := range g.offsets {
			topics[o.topicID] = p.topic
		}
		for _, t := range g.pending {
			for p, o := range t.offsets {
				topics[o.topicID] = p.topic
			}
		}
	}
	return topics
}

func (e Commit) apply(s *Shard, ticket Ticket) {
	s.reply(Reply{Ticket: ticket, Err: s.findOrDraft(e.Group).commit(e)})
}

func (g *group) commit(e Commit) error {
	accept, err := g.committer(e)
	if err != nil {
		return err
	}
	changes, err := e.changes(g.shard.now)
	if err != nil || len(changes) == 0 {
		return err
	}
	if err := g.makeRoomForOffsets(changes); err != nil {
		return err
	}
	accept()
	g.noticeReset(e, changes)
	defer g.shard.writeAsOne()()
	g.storeOffsets(changes)
	g.overtake(changes, func(partition) int64 { return math.MaxInt64 })
	g.maybeLinger()
	return nil
}

func (g *group) storeOffsets(changes map[partition]offset) {
	records := make([]Record, 0, len(changes))
	for _, p := range sortedPartitions(changes) {
		g.setOffset(p, changes[p])
		records = append(records, offsetRecord(g.name, p, changes[p]))
	}
	g.shard.write(records...)
}

// committer checks who commits e. It returns what notes a commit that is taken.
func (g *group) committer(e Commit) (accept func(), err error) {
	switch {
	case e.Generation < 0 && g.size() == 0:
		return func() {}, nil
	case e.Generation < 0 && e.MemberID == "" && e.InstanceID == "":
		return nil, errcode.Errorf(errcode.UnknownMember, "group %q has %d active members, and only they may commit; stop them first", g.name, g.size())
	case g.shard.groups[g.name] == nil && e.MemberEpochs:
		return nil, errUnknownGroup(g.name)
	case g.shard.groups[g.name] == nil:
		return nil, errcode.Errorf(errcode.IllegalGeneration, "group %.64q has no generation %d; join again", g.name, e.Generation)
	case g.consumers != nil:
		m, err := g.consumers.committer(e)
		return func() { m.commitSequence = max(m.commitSequence, e.Sequence) }, err
	}
	m, err := g.current(e.GroupMember)
	switch {
	case err != nil:
		return nil, err
	case g.state == completing:
		// While preparing, members still own their partitions; now they do not know which.
		return nil, errRebalancing
	}
	return func() {
		m.commitSequence = max(m.commitSequence, e.Sequence)
		g.renewSession(m)
	}, e.checkSequence(m.commitSequence)
}

func (e Commit) checkSequence(last int64) error {
	if e.Sequence != 0 && e.Sequence < last {
		return errcode.Errorf(errcode.OutOfOrderSequence, "commit %d of this member arrived after its commit %d", e.Sequence, last)
	}
	return nil
}

// retentionOf keeps a very long retention from overflowing into a short one.
func retentionOf(millis int64) time.Duration {
	return time.Duration(min(max(millis, 0), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

var errMetadataTooLarge = errcode.Errorf(errcode.OffsetMetadataTooLarge, "the limit is %d bytes for one offset and %d for one commit", MaxOffsetMetadataBytes, maxCommitMetadataBytes)

// CheckOffsetMetadata refuses what is too long to store with one offset.
func CheckOffsetMetadata(metadata string) error {
	if len(metadata) > MaxOffsetMetadataBytes {
		return errMetadataTooLarge
	}
	return nil
}

// changes returns the last offset that e has for each partition.
func (e Commit) changes(now time.Time) (map[partition]offset, error) {
	if len(e.Offsets) > maxOffsets {
		return nil, errcode.Errorf(errcode.GroupFull, "a commit has %d offsets, and a group may have %d", len(e.Offsets), maxOffsets)
	}
	changes := make(map[partition]offset, len(e.Offsets))
	metadataBytes := 0
	for _, o := range e.Offsets {
		metadataBytes += len(o.Metadata)
		if CheckOffsetMetadata(o.Metadata) != nil || metadataBytes > maxCommitMetadataBytes {
			return nil, errMetadataTooLarge
		}
		change := offset{topicID: o.TopicID, next: o.Offset, leaderEpoch: o.LeaderEpoch, metadata: o.Metadata, committedAt: now, retention: retentionOf(e.RetentionMillis)}
		if e.Sequence != 0 && e.Generation >= 0 {
			change.committer, change.sequence = e.MemberID, e.Sequence
		}
		changes[partition{o.Topic, o.Partition}] = change
	}
	return changes, nil
}

func (g *group) makeRoomForOffsets(changes map[partition]offset) error {
	addedBytes := 0
	for p, o := range changes {
		if former, found := g.offsets[p]; found {
			addedBytes -= former.bytes(p)
		}
		if o.next >= 0 {
			addedBytes += o.bytes(p)
		}
	}
	if err := g.checkPartitionCount(changes, func(o offset) bool { return o.next >= 0 }); err != nil {
		return err
	}
	return g.shard.admit(g, addedBytes)
}

// checkPartitionCount counts a partition with a pending offset as if its transaction had committed.
// Of changes, those that do not stay remove their partition's offset.
func (g *group) checkPartitionCount(changes map[partition]offset, stays func(offset) bool) error {
	if added := g.countNew(changes); added == 0 || len(g.offsets)+len(g.unstable)+added <= maxOffsets {
		return nil
	}
	count := len(g.unstable)
	for p := range g.offsets {
		if _, changed := changes[p]; !changed && g.unstable[p] == 0 {
			count++
		}
	}
	for p, o := range changes {
		if stays(o) && g.unstable[p] == 0 {
			count++
		}
	}
	if count > maxOffsets {
		return errcode.Errorf(errcode.GroupFull, "group %q would have offsets in more than %d partitions; split it", g.name, maxOffsets)
	}
	return nil
}

// countNew counts the partitions of changes that have no committed offset.
func (g *group) countNew(changes map[partition]offset) (count int) {
	for p := range changes {
		if _, found := g.offsets[p]; !found {
			count++
		}
	}
	return count
}

// setOffset removes the partition's offset if o is negative.
func (g *group) setOffset(p partition, o offset) {
	if former, found := g.offsets[p]; found {
		g.shard.bytes -= former.bytes(p)
	}
	if o.next < 0 {
		delete(g.offsets, p)
		return
	}
	if g.offsets == nil {
		g.offsets = make(map[partition]offset)
	}
	g.offsets[p] = o
	g.shard.bytes += o.bytes(p)
}

func (e DropTopics) apply(s *Shard, ticket Ticket) {
	for _, g := range s.groupsByName() {
		hadOffsets := g.hasOffsets()
		if g.dropOffsets(func(_ partition, o offset) bool { return slices.Contains(e, o.topicID) }); hadOffsets {
			g.maybeLinger()
		}
	}
	s.reply(Reply{Ticket: ticket})
}

// dropOffsets removes the offsets that match, pending ones too, and counts those that were committed.
func (g *group) dropOffsets(match func(partition, offset) bool) (count int) {
	defer g.shard.writeAsOne()()
	var tombstones []Record
	for _, p := range sortedPartitions(g.offsets) {
		if match(p, g.offsets[p]) {
			g.setOffset(p, noOffset)
			tombstones = append(tombstones, offsetRecord(g.name, p, noOffset))
		}
	}
	g.shard.write(tombstones...)
	g.dropPending(match)
	return len(tombstones)
}

var noOffset = offset{next: codec.NoOffset}

// maybeLinger starts the last minutes of a group that has nothing left.
func (g *group) maybeLinger() {
	if g.size() == 0 && !g.hasOffsets() {
		g.restartDeadline()
	}
}

func sortedPartitions[T offset | pendingOffset](offsets map[partition]T) []partition {
	return slices.SortedFunc(maps.Keys(offsets), comparePartitions)
}

func comparePartitions(a, b partition) int {
	return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.index, b.index))
}
