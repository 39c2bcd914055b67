package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/test/check"
)

// errStuck says that the cluster did not get back to work once the faults had stopped.
var errStuck = errors.New("no recovery")

// awaitRecovery requires new writes from every producer and the group, and then a cluster at rest.
func (c *cluster) awaitRecovery() error {
	goals := make(map[*producer]int)
	for _, p := range c.producers {
		goals[p] = p.acknowledged + 2*producerWindow
	}
	commitGoal, fragileGoal := c.offsets.acknowledgements+2*groupPartitions, c.fragile.acknowledgements+2*producerWindow
	if !c.runUntil(healTime, func() bool {
		return c.offsets.acknowledgements >= commitGoal && c.fragile.acknowledgements >= fragileGoal &&
			!slices.ContainsFunc(c.producers, func(p *producer) bool { return p.acknowledged < goals[p] })
	}) {
		return c.stuck("writes did not resume")
	}
	c.producing = false
	if !c.runUntil(healTime, c.atRest) {
		return c.stuck("the replicas did not catch up")
	}
	return nil
}

func (c *cluster) atRest() bool {
	return !slices.ContainsFunc(c.producers, func(p *producer) bool { return len(p.window) > 0 }) &&
		!slices.ContainsFunc(c.brokers, func(b *broker) bool {
			return !c.inSync(b) || len(b.working) > 0 || len(c.zooKeeper.view.deleted[b.id]) > 0
		}) &&
		len(c.scratchTopics())+len(c.zooKeeper.view.inventories) == 0 &&
		!slices.ContainsFunc(c.streams, func(s *stream) bool { return !c.level(s) })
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
	if p := c.brokers[broker-1].partitions[s.id]; p != nil {
		return p.Status()
	}
	return replica.Status{Faulty: true}
}

func (c *cluster) stuck(symptom string) error {
	for _, s := range c.streams {
		state := c.stateOf(s)
		symptom += fmt.Sprintf("\n  %s/%d: %+v", s.topic, s.id.Index, state)
		for _, id := range state.Replicas {
			status := c.statusOf(s, id)
			symptom += fmt.Sprintf("\n    broker %d: start %d, end %d, faulty %t", id, status.StartOffset, status.EndOffset, status.Faulty)
		}
	}
	return fmt.Errorf("%w: %s", errStuck, symptom)
}

// verify cuts the power everywhere, and judges what the disks then hold.
func (c *cluster) verify() error {
	logs := make(map[codec.PartitionID][]check.CleanedLog)
	for _, b := range c.brokers {
		b.disk.PowerLoss()
		if err := b.readLogs(logs); err != nil {
			return fmt.Errorf("broker %d: %w", b.id, err)
		}
	}
	var violations []error
	for _, s := range c.streams {
		if err := s.verify(logs[s.id]); err != nil {
			violations = append(violations, fmt.Errorf("%s/%d: %w", s.topic, s.id.Index, err))
		}
	}
	return errors.Join(violations...)
}

func (b *broker) readLogs(into map[codec.PartitionID][]check.CleanedLog) error {
	dir, err := storage.OpenDir(b.disk, dataDir, b.id)
	if err != nil {
		return err
	}
	identities, err := dir.Identities()
	if err != nil {
		return err
	}
	for _, identity := range identities {
		if slices.Contains(b.reassigned, identity.Partition.Topic) {
			continue
		}
		if strings.HasPrefix(identity.Topic, scratchTopic) {
			return fmt.Errorf("files of the deleted topic %s remain", identity.Partition.Topic)
		}
		log, err := dir.OpenLog(identity, b.clock)
		if err != nil {
			return err
		}
		found, err := b.readLog(log)
		if _, damage := errors.AsType[*storage.DamageError](err); damage && b.damaged && b.victim == b {
			continue // Nobody had read that part yet.
		}
		if err != nil {
			return err
		}
		into[identity.Partition] = append(into[identity.Partition], found)
	}
	return nil
}

func (b *broker) readLog(log *storage.Log) (check.CleanedLog, error) {
	found := check.CleanedLog{Replica: fmt.Sprint("broker ", b.id), StartOffset: log.StartOffset()}
	if damage := log.Damage(); damage != nil {
		return found, damage
	}
	for offset := log.StartOffset(); offset < log.EndOffset(); {
		data, err := log.Read(offset, log.EndOffset(), 1, func(sizeBytes int) []byte { return make([]byte, sizeBytes) })
		if err != nil || len(data) == 0 {
			return found, err
		}
		found.Entries = append(found.Entries, b.decode(offset, data)...)
		offset = codec.Batch(data).NextOffset()
	}
	return found, nil
}
