package groups

import (
	"bufio"
	"context"
	"encoding/json"
	"hash/crc32"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/test/harness"
)

const (
	topic, group = "jobs", "workers"
	partitions   = 12
	testTimeout  = 3 * time.Minute
)

// story is a cluster with a topic, and all that was seen of its group.
type story struct {
	t       *testing.T
	ctx     context.Context
	cluster *harness.Cluster
	client  *client.Client

	mu sync.Mutex
	// deliveries counts how often each offset was printed.
	deliveries [partitions]map[int64]int
	committed  [partitions]int64
}

func newStory(t *testing.T) *story {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	s := &story{t: t, ctx: ctx, cluster: harness.NewCluster(t, harness.ClusterOptions{})}
	var err error
	s.client, err = client.Dial(ctx, client.Config{Brokers: s.cluster.Addrs()})
	require.NoError(t, err)
	t.Cleanup(s.client.Close)
	_, err = s.client.CreateTopic(ctx, client.TopicSpec{Name: topic, Partitions: partitions})
	require.NoError(t, err)
	for i := range partitions {
		s.deliveries[i], s.committed[i] = map[int64]int{}, -1
	}
	return s
}

func TestGroupOutlivesAMemberAndThenItsCoordinator(t *testing.T) {
	s := newStory(t)
	stopProducing := s.produce()
	members := []*member{s.startMember(), s.startMember(), s.startMember()}
	s.awaitFlow(3)

	require.ErrorContains(t, members[0].stop(syscall.SIGKILL), "killed")
	atKill := s.describe()
	generation := s.awaitFlow(2).Generation
	s.cluster.Broker(s.coordinator()).Kill()
	require.Equal(t, generation, s.awaitFlow(2).Generation, "the members carry on with no rebalance")

	stopProducing()
	final := s.await(func(g client.Group) bool { return all(g, func(p client.GroupPartition) bool { return p.Lag == 0 }) })
	for _, m := range members[1:] {
		require.NoError(t, m.stop(syscall.SIGTERM))
	}
	for i, p := range final.Partitions {
		require.Len(t, s.deliveries[i], int(p.HighWatermark), "partition %d: not every record was delivered", i)
		for offset, count := range s.deliveries[i] {
			if offset < atKill.Partitions[i].Committed {
				require.Equal(t, 1, count, "partition %d: offset %d came again though it was committed", i, offset)
			}
			require.LessOrEqual(t, count, 2, "partition %d offset %d: one crash explains one repeat", i, offset)
		}
	}
}

// The commits that wait in a frozen coordinator's sockets are old when it wakes.
func TestFrozenCoordinatorUndoesNothing(t *testing.T) {
	s := newStory(t)
	stopProducing := s.produce()
	m := s.startMember()
	s.awaitFlow(1)
	frozen := s.cluster.Broker(s.coordinator())
	require.NoError(t, frozen.Pause())
	s.awaitFlow(1)
	require.NoError(t, frozen.Resume())
	require.Eventually(t, func() bool { return s.coordinator() == frozen.ID() }, testTimeout, 50*time.Millisecond, "the preferred leader takes over again")
	s.awaitFlow(1)

	stopProducing()
	final := s.await(func(g client.Group) bool { return all(g, func(p client.GroupPartition) bool { return p.Lag == 0 }) })
	require.NoError(t, m.stop(syscall.SIGTERM))
	for i, p := range final.Partitions {
		require.Len(t, s.deliveries[i], int(p.HighWatermark))
		require.Equal(t, 1, slices.Max(slices.Collect(maps.Values(s.deliveries[i]))), "partition %d had repeats", i)
	}
}

func TestOffsetsTopicWaitsForAllItsReplicas(t *testing.T) {
	s := newStory(t)
	require.NoError(t, s.cluster.Broker(3).Terminate(s.ctx))
	require.Eventually(t, func() bool {
		jobs, err := s.client.Topic(s.ctx, topic)
		return err == nil && !slices.ContainsFunc(jobs.Partitions, func(p client.Partition) bool { return slices.Contains(p.ISR, 3) })
	}, testTimeout, 10*time.Millisecond, "the controller learns that the broker has left")
	result, err := harness.Run(s.ctx, "", "consume", topic, "--group", group, "--timeout", "2s", "--brokers", s.cluster.BrokerList())
	require.NoError(t, err)
	require.Equal(t, 1, result.ExitCode)
	require.Contains(t, result.Stderr, naming.OffsetsTopic+" cannot be created yet")

	waiting := s.startMember()
	require.NoError(t, s.cluster.Broker(3).Start(s.ctx))
	s.await(func(g client.Group) bool { return g.State == "Stable" })
	require.NoError(t, waiting.stop(syscall.SIGTERM))
	offsets, err := s.client.Topic(s.ctx, naming.OffsetsTopic)
	require.NoError(t, err)
	for _, p := range offsets.Partitions {
		require.Len(t, p.Replicas, 3)
	}
}

// produce writes to all partitions in turn. Each value is its record's offset.
func (s *story) produce() (stop func()) {
	producer, err := s.client.NewProducer(s.ctx, topic, client.ProducerConfig{})
	require.NoError(s.t, err)
	ctx, cancel := context.WithCancel(s.ctx)
	var producing sync.WaitGroup
	producing.Go(func() {
		ticker := time.NewTicker(10 * time.Millisecond)
		defer ticker.Stop()
		for offset := 0; ctx.Err() == nil; offset++ {
			for partition := range int32(partitions) {
				// Flush returns a failure.
				_ = producer.SendTo(s.ctx, partition, &client.Record{Value: []byte(strconv.Itoa(offset))}, nil)
			}
			<-ticker.C
		}
	})
	s.t.Cleanup(producing.Wait)
	return func() {
		cancel()
		producing.Wait()
		require.NoError(s.t, producer.Flush(s.ctx))
	}
}

type member struct {
	command *exec.Cmd
	wait    func() error
}

func (s *story) startMember() *member {
	command, err := harness.Command(s.ctx, "consume", topic, "--group", group, "--follow", "--json", "--brokers", s.cluster.BrokerList())
	require.NoError(s.t, err)
	command.Stderr = s.t.Output()
	stdout, err := command.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, command.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		// A line that a kill cut short was not delivered.
		for lines := bufio.NewReader(stdout); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			s.delivered(line)
		}
	})
	m := &member{command: command, wait: sync.OnceValue(func() error {
		reading.Wait()
		return command.Wait()
	})}
	s.t.Cleanup(func() { _ = m.stop(syscall.SIGKILL) })
	return m
}

func (m *member) stop(signal syscall.Signal) error {
	_ = m.command.Process.Signal(signal) // If it is gone already, wait says why.
	return m.wait()
}

func (s *story) delivered(line []byte) {
	var record struct {
		Partition int
		Offset    int64
		Value     string
	}
	if err := json.Unmarshal(line, &record); err != nil || record.Value != strconv.FormatInt(record.Offset, 10) {
		s.t.Errorf("wrong record %q: %v", line, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliveries[record.Partition][record.Offset]++
}

// describe also checks that no committed offset has gone back.
func (s *story) describe() client.Group {
	g, err := s.client.DescribeGroup(s.ctx, group)
	if err != nil {
		require.ErrorIs(s.t, err, client.ErrUnknownGroup)
	}
	for i, before := range s.committed {
		if len(g.Partitions) > 0 {
			s.committed[i] = g.Partitions[i].Committed
		} else {
			s.committed[i] = -1
		}
		require.GreaterOrEqual(s.t, s.committed[i], before, "the committed offset of partition %d went back", i)
	}
	return g
}

func (s *story) await(condition func(client.Group) bool) client.Group {
	for ; ; time.Sleep(50 * time.Millisecond) {
		if g := s.describe(); condition(g) {
			return g
		}
	}
}

func all(g client.Group, holds func(client.GroupPartition) bool) bool {
	for _, p := range g.Partitions {
		if p.Err != nil || !holds(p) {
			return false
		}
	}
	return len(g.Partitions) == partitions
}

// awaitFlow waits until so many members have all partitions, and have then
// committed records in each that were not there before.
func (s *story) awaitFlow(members int) client.Group {
	shared := s.await(func(g client.Group) bool {
		return len(g.Members) == members && g.State == "Stable" && all(g, func(p client.GroupPartition) bool { return p.MemberID != "" })
	})
	return s.await(func(g client.Group) bool {
		return all(g, func(p client.GroupPartition) bool { return p.Committed > shared.Partitions[p.Partition].HighWatermark })
	})
}

func (s *story) coordinator() int32 {
	offsets, err := s.client.Topic(s.ctx, naming.OffsetsTopic)
	require.NoError(s.t, err)
	return offsets.Partitions[crc32.ChecksumIEEE([]byte(group))%uint32(len(offsets.Partitions))].Leader
}
