package rules

import (
	"maps"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// CommitMirrored brings the offsets that a group has on a mirror's source. They are as in a Commit.
type CommitMirrored codec.MirrorOffsetsRequest

// mirrorCommitter marks an offset that came from a mirror. It has no sequence, as a member's would.
const mirrorCommitter = "mirror"

func (o offset) isMirrored() bool { return o.committer == mirrorCommitter && o.sequence == 0 }

func (e CommitMirrored) apply(s *Shard, ticket Ticket) {
	s.reply(Reply{Ticket: ticket, Err: s.findOrDraft(e.Group).commitMirrored(e)})
}

func (g *group) commitMirrored(e CommitMirrored) error {
	if g.hasMoved(e.Offsets) {
		return errcode.Errorf(errcode.GroupMoved, "group %q has members here, or offsets of its own in these topics; delete the group if a mirror is to replace them", g.name)
	}
	changes, err := Commit{Offsets: e.Offsets}.changes(g.shard.now)
	if err != nil {
		return err
	}
	// A mirror repeats its offsets, to learn when the group has moved.
	maps.DeleteFunc(changes, func(p partition, o offset) bool {
		stored, found := g.offsets[p]
		return found && stored.topicID == o.topicID && stored.next == o.next && stored.metadata == o.metadata
	})
	if len(changes) == 0 {
		return nil
	}
	for p, o := range changes {
		o.committer = mirrorCommitter
		changes[p] = o
	}
	if err := g.makeRoomForOffsets(changes); err != nil {
		return err
	}
	defer g.shard.writeAsOne()()
	g.storeOffsets(changes)
	g.maybeLinger()
	return nil
}

// hasMoved looks only at the topics of offsets, so that a deleted topic can be restored with its offsets.
func (g *group) hasMoved(offsets []codec.GroupOffset) bool {
	if g.size() > 0 || len(g.invited) > 0 || len(g.pending) > 0 {
		return true
	}
	topics := map[codec.TopicID]bool{}
	for _, o := range offsets {
		topics[o.TopicID] = true
	}
	for _, stored := range g.offsets {
		if topics[stored.topicID] && !stored.isMirrored() {
			return true
		}
	}
	return false
}
