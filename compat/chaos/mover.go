//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/test/harness"
)

const (
	moveInterval = 500 * time.Millisecond
	// commandTime bounds a call of the mover, which may meet any fault.
	commandTime = 3 * time.Second
	// slowMoveRate makes the copy of a partition take seconds, so that faults meet it half way.
	slowMoveRate = 4 << 10
)

var allBrokers = []int32{1, 2, 3}

// mover keeps moving the partitions that transactions write, to two or three brokers in any order.
// The round's input stays where it is, since the damage to it counts on three copies.
type mover struct {
	*nemesis
	random *rand.Rand
	topics []string
	// seen is the output topic at the last look.
	seen     client.Topic
	removals int
}

// whileMoving calls inject while replicas move, and leaves each partition with all three.
// With coordinators, the internal topics move too: any one fault may then stop the groups.
func (n *nemesis) whileMoving(ctx context.Context, coordinators bool, inject func() error) (removals int, err error) {
	m := &mover{nemesis: n, random: rand.New(rand.NewPCG(n.random.Uint64(), 0)), topics: []string{n.load.outputTopic()}}
	if coordinators {
		m.topics = append(m.topics, n.load.outputTopic(), naming.OffsetsTopic, naming.TransactionsTopic)
	}
	moving, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for harness.Sleep(moving, moveInterval) == nil {
			if err := m.step(moving); err != nil {
				n.load.fail(err)
			}
		}
	}()
	err = inject()
	stop()
	if <-stopped; err != nil {
		return m.removals, err
	}
	if err := m.load.Await(ctx, "every move to end, and its old replicas to free their disks", m.checkFreed); err != nil {
		return m.removals, err
	}
	m.load.Say("moves: %d replicas were seen to go, each leaving enough holders, and no disk has a former replica", m.removals)
	return m.removals, m.load.Await(ctx, "three replicas of each partition", m.restore)
}

// step returns only violations. Under faults, any command may fail.
func (m *mover) step(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commandTime)
	defer cancel()
	if output, err := m.load.Client.DescribeTopic(ctx, m.load.outputTopic()); err == nil {
		if err := m.checkHolders(output); err != nil {
			return err
		}
	}
	if m.random.IntN(20) == 0 {
		_, _ = m.load.Client.CancelMoves(ctx)
	} else if topic, err := m.load.Client.Topic(ctx, m.topics[m.random.IntN(len(m.topics))]); err == nil {
		to := slices.Clone(allBrokers)
		m.random.Shuffle(len(to), func(i, j int) { to[i], to[j] = to[j], to[i] })
		partition := client.TopicPartition{Topic: topic.Name, Partition: m.random.Int32N(int32(len(topic.Partitions)))}
		rate := []int64{0, client.Unpaced, slowMoveRate}[m.random.IntN(3)]
		_, _ = m.load.Client.MovePartition(ctx, partition, to[:2+m.random.IntN(3)/2], client.MoveOptions{Rate: rate})
	}
	return nil
}

// checkHolders reads the disks of a partition that has lost a replica since the last look. No list is
// shorter than two, and each record had two copies before the move, so two that stay must have all.
func (m *mover) checkHolders(now client.Topic) error {
	for i, was := range m.seen.Partitions {
		p := now.Partitions[i]
		if p.Err != nil {
			now.Partitions[i] = was
			continue
		}
		if was.Err != nil || !slices.ContainsFunc(was.Replicas, func(id int32) bool { return !slices.Contains(p.Replicas, id) }) {
			continue
		}
		m.removals++
		holders := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool {
			batches := readBatches(m.logDir(id, now.ID, i))
			return was.HighWatermark > 0 && !slices.ContainsFunc(batches, func(b storedBatch) bool { return b.nextOffset >= was.HighWatermark })
		})
		// With three listed, one of them may have gone since.
		if len(holders) < 2 && len(p.Replicas) == 2 {
			return fmt.Errorf("output/%d went from the replicas %v to %v, and only %v have its records up to offset %d", i, was.Replicas, p.Replicas, holders, was.HighWatermark)
		}
	}
	m.seen = now
	return nil
}

func (m *mover) logDir(broker int32, topicID string, partition int) string {
	return filepath.Join(m.disks[broker-1].medium, "topics", topicID, fmt.Sprint(partition))
}

func (m *mover) checkFreed(ctx context.Context) error {
	if moves, err := m.load.Client.PaceMoves(ctx, client.Unpaced); err != nil || len(moves) > 0 {
		return errors.Join(err, fmt.Errorf("under way: %+v", moves))
	}
	return m.eachPartition(ctx, func(topic client.Topic, p client.Partition) error {
		for _, id := range allBrokers {
			dir := m.logDir(id, topic.ID, int(p.Partition))
			if _, err := os.Stat(dir); !slices.Contains(p.Replicas, id) && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s/%d has the replicas %v, and %s is still there", topic.Name, p.Partition, p.Replicas, dir)
			}
		}
		return nil
	})
}

// restore returns nil once there is nothing left to do.
func (m *mover) restore(ctx context.Context) error {
	return m.eachPartition(ctx, func(topic client.Topic, p client.Partition) error {
		if len(p.ISR) == brokers {
			return nil
		}
		_, err := m.load.Client.MovePartition(ctx, client.TopicPartition{Topic: topic.Name, Partition: p.Partition}, allBrokers, client.MoveOptions{Rate: client.Unpaced})
		return errors.Join(err, fmt.Errorf("%s/%d has %v in sync", topic.Name, p.Partition, p.ISR))
	})
}

func (m *mover) eachPartition(ctx context.Context, visit func(client.Topic, client.Partition) error) (all error) {
	for _, name := range slices.Compact(slices.Clone(m.topics)) {
		topic, err := m.load.Client.Topic(ctx, name)
		all = errors.Join(all, err)
		for _, p := range topic.Partitions {
			all = errors.Join(all, visit(topic, p))
		}
	}
	return all
}
