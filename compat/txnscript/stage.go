package txnscript

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// Patience bounds a whole script, and so is the timeout that a client should give its transactions.
	Patience = 10 * time.Minute
	// waitPatience bounds each wait for the brokers.
	waitPatience = 2 * time.Minute
)

// stage sets up and watches the brokers, with a client that is not under test.
type stage struct {
	ctx     context.Context
	brokers int
	franz   *kgo.Client
	admin   *kadm.Client
}

func newStage(t *testing.T, addrs []string) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	franz, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(franz.Close)
	return &stage{ctx: ctx, brokers: len(addrs), franz: franz, admin: kadm.NewClient(franz)}
}

func (*stage) until(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(waitPatience)
	for err := check(); err != nil; err = check() {
		require.True(t, time.Now().Before(deadline), "after %v: %v", waitPatience, err)
		time.Sleep(20 * time.Millisecond)
	}
}

func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (s *stage) createTopics(t *testing.T, topics ...string) {
	created, err := s.admin.CreateTopics(s.ctx, Partitions, int16(s.brokers), nil, topics...)
	require.NoError(t, errors.Join(err, created.Error()))
}

// nameAt returns a name, of a group or a transactional id, that a given broker coordinates.
func (s *stage) nameAt(t *testing.T, find func(context.Context, ...string) kadm.FindCoordinatorResponses, broker int32, prefix string) (name string) {
	attempt := 0
	s.until(t, func() error {
		attempt++
		name = fmt.Sprintf("%s-%d", prefix, attempt)
		found := find(s.ctx, name)[name]
		return errors.Join(found.Err, expect(found.NodeID == broker, "broker %d coordinates nothing", broker))
	})
	return name
}

// awaitStable waits until no transaction holds back a partition of a topic.
func (s *stage) awaitStable(t *testing.T, topic string) {
	t.Helper()
	s.until(t, func() error {
		stable, stableErr := s.admin.ListCommittedOffsets(s.ctx, topic)
		ends, endsErr := s.admin.ListEndOffsets(s.ctx, topic)
		errs := []error{stableErr, endsErr, stable.Error(), ends.Error()}
		for partition := range int32(Partitions) {
			at, end := stable[topic][partition].Offset, ends[topic][partition].Offset
			errs = append(errs, expect(at == end && end > 0, "%s-%d is stable to %d of %d", topic, partition, at, end))
		}
		return errors.Join(errs...)
	})
}

// stableOffsets returns a group's offsets once no transaction has any pending, and 0 where it has none.
func (s *stage) stableOffsets(t *testing.T, group, topic string) []int64 {
	t.Helper()
	offsets := make([]int64, Partitions)
	s.until(t, func() error {
		fetched, err := s.admin.FetchOffsets(kadm.RequireStable(s.ctx), group)
		for partition := range offsets {
			offsets[partition] = max(0, fetched[topic][int32(partition)].At)
		}
		return errors.Join(err, fetched.Error())
	})
	return offsets
}
