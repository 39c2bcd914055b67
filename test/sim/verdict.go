package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/test/check"
	"github.com/echolog/echolog/zkmeta/tree"
)

// awaitRecovery requires new writes from every producer and the group, and then a cluster at rest.
func (c *cluster) awaitRecovery() error {
	fragileGoal := c.fragile.acknowledgements + 2*producerWindow
	resumed, committed := c.writesResumed(2*producerWindow, 4*groupPartitions), c.commitsResumed()
	if !c.await(healTime, func() bool { return resumed() && c.fragile.acknowledgements >= fragileGoal }) {
		return c.stuck("writes did not resume")
	}
	if !c.await(healTime, committed) {
		return c.stuck("transactions did not resume")
	}
	if err := c.maybeDrill(); err != nil {
		return err
	}
	c.producing = false
	var unfinished error
	if !c.await(healTime, func() bool {
		if unfinished = c.transactionsEnded(); unfinished == nil && c.atRest() {
			unfinished = c.readLedger()
			return unfinished == nil && c.atRest()
		}
		return false
	}) {
		return errors.Join(unfinished, c.stuck("the cluster did not come to rest"))
	}
	return nil
}

// writesResumed returns a test of whether every producer, and the group, has got so much further than now.
func (c *cluster) writesResumed(batches, commits int) func() bool {
	goals := make(map[*producer]int)
	for _, p := range c.producers {
		goals[p] = p.acknowledged + batches
	}
	commitGoal := c.offsets.acknowledgements + commits
	return func() bool {
		return c.offsets.acknowledgements >= commitGoal && !slices.ContainsFunc(c.producers, func(p *producer) bool { return p.acknowledged < goals[p] })
	}
}

// checkAlarms requires that no leader takes a follower's records for different from its own.
func (c *cluster) checkAlarms() {
	for _, s := range c.streams {
		for _, id := range c.stateOf(s).Replicas {
			// A replica that was away while its partition was recovered may have what was given up.
			if status := c.statusOf(s, id); status.DifferingFollowers > 0 && s != c.fragile {
				c.require(fmt.Errorf("broker %d says of %s: %q", id, s, status.Warnings))
			}
		}
	}
}

func (c *cluster) atRest() bool {
	return !slices.ContainsFunc(c.producers, func(p *producer) bool { return len(p.window) > 0 }) &&
		!slices.ContainsFunc(c.machines, func(m *machine) bool { return !c.inSync(m) || len(c.zooKeeper.catalog.Deleted(m.id)) > 0 }) &&
		len(c.scratchTopics())+len(c.zooKeeper.children(tree.InventoriesDir)) == 0 &&
		!slices.ContainsFunc(c.streams, func(s *stream) bool { return !c.level(s) }) &&
		!c.moving() && len(c.formerLogs()) == 0 && c.mended()
}

// level reports whether all replicas start and end where the leader has committed.
func (c *cluster) level(s *stream) bool {
	state := c.stateOf(s)
	if state.Leader.ID == codec.NoBroker {
		return false
	}
	leader := c.statusOf(s, state.Leader.ID)
	return leader.Err == nil && !slices.ContainsFunc(state.Replicas, func(id int32) bool {
		status := c.statusOf(s, id)
		return status.EndOffset != leader.HighWatermark || status.StartOffset != leader.StartOffset || status.Faulty
	})
}

func (c *cluster) statusOf(s *stream, broker int32) replica.Status {
	if m := c.machines[broker-1]; m.serving() {
		if p := m.running.broker.Cluster().Partitions[s.id]; p != nil {
			return p.Status()
		}
	}
	return replica.Status{Faulty: true}
}

// stuck says that the cluster did not get back to work, and how its partitions stand.
func (c *cluster) stuck(symptom string) error {
	if former := c.formerLogs(); len(former) > 0 {
		symptom += fmt.Sprintf("\n  former replicas still have files: %q", former)
	}
	for _, s := range c.streams {
		state := c.stateOf(s)
		symptom += fmt.Sprintf("\n  %s: %+v %+v", s, state, state.Move)
		for _, id := range state.Replicas {
			status := c.statusOf(s, id)
			symptom += fmt.Sprintf("\n    broker %d: start %d, end %d, faulty %t %q", id, status.StartOffset, status.EndOffset, status.Faulty, status.Warnings)
		}
	}
	return errors.New(symptom)
}

// verify cuts the power everywhere, and judges what the disks then hold.
func (c *cluster) verify() error {
	logs := make(map[codec.PartitionID][]check.CleanedLog)
	for _, m := range c.machines {
		m.losePower()
		if err := m.readLogs(logs); err != nil {
			return fmt.Errorf("broker %d: %w", m.id, err)
		}
	}
	for _, p := range c.producers {
		if p.topic != plainTopic && p.epoch > 0 {
			p.placeAbandoned()
		}
	}
	violations := []error{c.violation, c.verifyLedger()}
	for _, s := range c.streams {
		if err := s.verify(logs[s.id]); err != nil {
			violations = append(violations, fmt.Errorf("%s: %w", s, err))
		}
	}
	return errors.Join(violations...)
}

func (m *machine) readLogs(into map[codec.PartitionID][]check.CleanedLog) error {
	c := m.cluster
	dir, err := storage.OpenDir(m.disk, dataDir, m.id)
	if err != nil {
		return err
	}
	identities, err := dir.Identities()
	if err != nil {
		return err
	}
	for _, identity := range identities {
		if strings.HasPrefix(identity.Topic, scratchTopic) && !slices.Contains(c.reassigned, identity.Partition.Topic) {
			return fmt.Errorf("files of the deleted topic %s remain", identity.Partition.Topic)
		}
	}
	for _, s := range c.streams {
		topic, replicas := c.zooKeeper.topics[s.topic], c.stateOf(s).Replicas
		if !slices.Contains(replicas, m.id) {
			continue
		}
		// As for a broker, the cluster says what the log is of: its identity file may be damaged.
		identity := storage.Identity{Partition: s.id, Topic: s.topic, Partitions: int32(len(topic.Partitions)), Replicas: replicas, Settings: topic.Settings}
		log, err := dir.OpenLog(identity, time.Now)
		if err != nil {
			return err
		}
		found, err := m.readLog(s, log)
		if err != nil {
			return err
		}
		into[identity.Partition] = append(into[identity.Partition], found)
	}
	return nil
}

func (m *machine) readLog(s *stream, log *storage.Log) (check.CleanedLog, error) {
	found := check.CleanedLog{Replica: fmt.Sprint("broker ", m.id), StartOffset: log.StartOffset()}
	if damage := log.LostManifest(); damage != nil {
		return found, damage
	}
	if holes := log.Holes(); len(holes) > 0 {
		return found, holes[0]
	}
	marked := check.MarkedLog{Replica: found.Replica, StartOffset: found.StartOffset}
	var window []byte // A read takes far more than the one batch that it returns.
	for offset := log.StartOffset(); offset < log.EndOffset(); {
		data, err := log.Read(offset, log.EndOffset(), 1, func(sizeBytes int) []byte {
			window = slices.Grow(window[:0], sizeBytes)[:sizeBytes]
			return window
		})
		if err != nil {
			return found, err
		}
		if len(data) == 0 {
			break
		}
		for batch := range m.cluster.batches(data) {
			if slices.Contains(m.cluster.ledgered, s) {
				marked.Entries = append(marked.Entries, m.cluster.decodeMarked(batch, offset)...)
			} else if !batch.IsControl() {
				entries, _ := m.cluster.decode(offset, batch)
				found.Entries = append(found.Entries, entries...)
			}
			offset = batch.NextOffset()
		}
	}
	s.marked = append(s.marked, marked)
	return found, nil
}
