package sim

import (
	"fmt"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// checkMoves looks at the disks whenever ZooKeeper takes a replica off a partition's list.
func (c *cluster) checkMoves(before map[string]*tree.Topic) {
	for _, s := range c.streams {
		was, now := s.stateIn(before), c.stateOf(s)
		if tree.Rebuilding(was) {
			s.holdersBeforeMove = 0
			continue
		}
		c.countMove(&was, &now)
		// One write may end a move and begin the next, which starts from the list that the first has left.
		chained := was.Move != nil && now.Move != nil && (now.Move.Holders != was.Move.Holders || !slices.Equal(now.Move.From, was.Move.From))
		left := now.Replicas
		if chained {
			left = now.Move.From
		}
		if was.Move == nil {
			s.holdersBeforeMove = min(len(was.ISR), len(now.ISR))
		}
		// The other topics may have removed the checkpoint's batch.
		if s.topic == plainTopic || s.topic == ledgerPlain {
			c.require(c.checkHolders(s, &was, left))
		}
		if chained {
			s.holdersBeforeMove = min(len(was.ISR), len(now.ISR))
		}
	}
}

func (c *cluster) countMove(was, now *tree.PartitionState) {
	switch {
	case was.Move == nil:
	case now.Move == nil && slices.Equal(now.Replicas, was.Move.From):
		c.count("moves: cancelled")
	case now.Move == nil:
		c.count("moves: done")
	case now.Move.Phase == tree.HandingOver && was.Move.Phase != tree.HandingOver:
		c.count("moves: handovers")
	}
}

// checkHolders requires as many holders of the checkpoint as before the move, unless faults took them.
// Only a copy that is not in sync may go sooner, and then min-isr holders must stay.
func (c *cluster) checkHolders(s *stream, was *tree.PartitionState, replicas []int32) error {
	removed := tree.Without(was.Replicas, replicas)
	if len(removed) == 0 {
		return nil
	}
	last := c.lastCommitted(s)
	if last == nil {
		return nil
	}
	holders := func(replicas []int32) int {
		return len(slices.DeleteFunc(slices.Clone(replicas), func(id int32) bool {
			m := c.machines[id-1]
			return !slices.Contains(c.harmed, m) && !m.disk.holdsDurably(s.dir(), last)
		}))
	}
	wanted := 2
	if slices.ContainsFunc(removed, func(id int32) bool { return !was.Copying(id) && !c.evicted(s, was, id) }) {
		wanted = s.holdersBeforeMove
	}
	c.count("moves: removals checked")
	if left := holders(replicas); left < min(wanted, len(replicas), holders(was.Replicas)) {
		return fmt.Errorf("%s went from the replicas %v to %v, of which only %d hold its checkpoint; %d did before its move", s, was.Replicas, replicas, left, s.holdersBeforeMove)
	}
	return nil
}

// evicted reports whether a new replica fell out of the ISR for a fault. The write that removes it may say that too.
func (c *cluster) evicted(s *stream, was *tree.PartitionState, id int32) bool {
	if was.Move == nil || slices.Contains(was.Move.From, id) || was.Leader.ID == codec.NoBroker {
		return false
	}
	if m := c.machines[id-1]; !m.serving() || !slices.Contains(was.ISR, m.running.broker.View().Self) {
		return true
	}
	var report codec.Report
	if leader := c.machines[was.Leader.ID-1]; leader.serving() && leader.running.broker.Cluster().Partitions[s.id] != nil {
		report, _ = leader.running.broker.Cluster().Partitions[s.id].TakeReport()
	}
	return report.ProposedISR != nil && !slices.ContainsFunc(report.ProposedISR, func(m codec.Member) bool { return m.ID == id })
}

// lastCommitted returns the batch before the stored checkpoint, or nil if no segment shows one.
func (c *cluster) lastCommitted(s *stream) codec.Batch {
	path := tree.CheckpointsPath(s.id.Topic, 0)
	page, err := tree.DecodeCheckpoints(path, c.zooKeeper.nodes[path].Data)
	if c.require(err); err != nil {
		return nil
	}
	checkpoint := page[s.id.Index]
	for _, m := range c.machines {
		for _, b := range m.soundBatches(s) {
			if b.NextOffset() == checkpoint.Offset && b.LeaderEpoch() == checkpoint.Epoch {
				return b.Batch
			}
		}
	}
	return nil
}

// stays reports whether a broker keeps its replica, whether the partition's move ends or is cancelled.
func (c *cluster) stays(m *machine, s *stream) bool {
	move := c.stateOf(s).Move
	return move == nil || slices.Contains(move.From, m.id) && slices.Contains(move.To, m.id)
}

// hasFormerLog reports whether a disk has files of a partition that has moved away.
func (m *machine) hasFormerLog(s *stream) bool {
	return !slices.Contains(m.cluster.stateOf(s).Replicas, m.id) && len(m.disk.Files(s.dir()))+len(m.disk.Files(s.dir()+".deleted")) > 0
}

// formerLogs names those of all disks.
func (c *cluster) formerLogs() (names []string) {
	for _, m := range c.machines {
		for _, s := range c.streams {
			if m.hasFormerLog(s) {
				names = append(names, fmt.Sprintf("%s on broker %d", s, m.id))
			}
		}
	}
	return names
}
