package rules

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// committer returns the member that may commit e. Its epoch can rise while a commit is
// on its way, so an older one will do for partitions that it has held ever since.
func (c *consumerGroup) committer(e Commit) (*consumer, error) {
	m, err := c.identify(e.MemberID, "")
	switch {
	case err != nil:
		return nil, err
	case !m.classic() && !e.MemberEpochs:
		return nil, errcode.Errorf(errcode.UnsupportedVersion, "a member of the consumer protocol commits with OffsetCommit 9 or later")
	case e.Generation > m.epoch || m.epoch == codec.AwayEpoch:
		return nil, m.errStale(e.Generation)
	}
	if e.Generation < m.epoch {
		for _, o := range e.Offsets {
			if h, held := m.held[slot{o.TopicID, o.Partition}]; !held || e.Generation < h.sinceEpoch {
				return nil, m.errStale(e.Generation)
			}
		}
	}
	return m, e.checkSequence(m.commitSequence)
}

func (m *consumer) errStale(epoch int32) error {
	if m.classic() {
		return errcode.Errorf(errcode.IllegalGeneration, "the member is in generation %d, not %d; join again", m.epoch, epoch)
	}
	return errcode.Errorf(errcode.StaleMemberEpoch, "the member is in epoch %d, not %d; try again after its next heartbeat", m.epoch, epoch)
}

// CheckReader refuses a member of the consumer protocol that asks for offsets in an epoch that is not its own.
func (s *Shard) CheckReader(who codec.GroupMember) error {
	c := s.findOrDraft(who.Group).consumers
	if c == nil {
		return nil
	}
	m, err := c.identify(who.MemberID, "")
	if err == nil && who.Generation != m.epoch {
		return m.errStale(who.Generation)
	}
	return err
}
