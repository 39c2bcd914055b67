//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/check"
	"github.com/echolog/echolog/test/harness"
)

const (
	// memberSession is short enough for faults to cost members their partitions.
	memberSession   = 6 * time.Second
	memberHeartbeat = 500 * time.Millisecond
	// groupInterval paces the members' commits and the observer's questions.
	groupInterval  = 200 * time.Millisecond
	observeTimeout = 2 * time.Second
)

// group is a consumer group, named after the topic, whose members commit all that they read.
type group struct {
	*load

	mu         sync.Mutex
	seen       check.Group
	delivered  []map[int64]bool // by partition, then offset
	deliveries int
	commits    int
	generation int32
}

func newGroup(l *load) *group {
	g := &group{load: l}
	for range l.Histories {
		g.delivered = append(g.delivered, make(map[int64]bool))
	}
	return g
}

func (g *group) runNative(ctx context.Context, name string) error {
	member, err := g.Client.NewGroupConsumer(ctx, client.GroupConfig{
		Group: g.Topic, Topics: []string{g.Topic}, ManualCommit: true, SessionTimeout: memberSession, HeartbeatInterval: memberHeartbeat,
	})
	if err != nil {
		return err
	}
	defer func() { _ = member.Close(ctx) }() // The round is over, so leaving cannot succeed.
	for harness.Sleep(ctx, groupInterval) == nil {
		records, err := member.Poll(ctx, 0)
		if err != nil {
			return err
		}
		next := make(map[int32]int64)
		for _, record := range records {
			g.noteDelivery(name, record.Partition, record.Offset, record.Value)
			next[record.Partition] = record.Offset + 1
		}
		if err := member.Commit(ctx); err == nil {
			g.noteCommit(next)
		} else if !errors.Is(err, client.ErrPartitionsLost) {
			return err
		}
	}
	return nil
}

func (g *group) runKafka(ctx context.Context, name string) error {
	member, err := g.dialKafka(kgo.ConsumerGroup(g.Topic), kgo.ConsumeTopics(g.Topic), kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(), kgo.SessionTimeout(memberSession), kgo.HeartbeatInterval(memberHeartbeat))
	if err != nil {
		return err
	}
	defer member.CloseAllowingRebalance()
	for harness.Sleep(ctx, groupInterval) == nil {
		fetches := member.PollFetches(ctx)
		for _, failed := range fetches.Errors() {
			if _, dropped := errors.AsType[*kgo.ErrGroupSession](failed.Err); !dropped {
				return failed.Err
			}
		}
		next := make(map[int32]int64)
		for record := range fetches.RecordsAll() {
			g.noteDelivery(name, record.Partition, record.Offset, record.Value)
			next[record.Partition] = record.Offset + 1
		}
		// A commit that fails promises nothing. One that never succeeds fails verify.
		if member.CommitRecords(ctx, fetches.Records()...) == nil {
			g.noteCommit(next)
		}
		member.AllowRebalance()
	}
	return nil
}

func (g *group) noteDelivery(member string, partition int32, offset int64, value []byte) {
	// A member may start again at any commit, so to the history each delivery is a new consumer's.
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deliveries++
	g.delivered[partition][offset] = true
	g.Histories[partition].Read(fmt.Sprint(member, ", delivery ", g.deliveries), string(value), offset)
}

func (g *group) noteCommit(next map[int32]int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for partition, offset := range next {
		g.seen.Committed(partition, offset)
		g.commits++
	}
}

// observe keeps asking the coordinator, and stops at the first violation.
func (g *group) observe(ctx context.Context, _ string) error {
	for harness.Sleep(ctx, groupInterval) == nil {
		_ = g.ask(ctx) // Faults may keep the answer away; only a wrong one counts.
		if err := g.violation(); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) violation() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.seen.Verify()
}

// ask shows the checker what the coordinator says of the group's offsets and owners.
func (g *group) ask(ctx context.Context) error {
	g.mu.Lock()
	answers := make([]func(int64), len(g.Histories))
	for partition := range answers {
		answers[partition] = g.seen.Asking(int32(partition))
	}
	g.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	described, err := g.Client.DescribeGroup(ctx, g.Topic)
	if err != nil && !errors.Is(err, client.ErrUnknownGroup) {
		return err
	}
	committed := make([]int64, len(answers))
	for _, p := range described.Partitions {
		committed[p.Partition] = max(p.Committed, 0)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	for partition, answered := range answers {
		answered(committed[partition])
	}
	if described.State == "Stable" {
		g.generation = described.Generation
		for _, member := range described.Members {
			for _, p := range member.Partitions {
				g.seen.Assigned(member.ID, described.Generation, p.Partition)
			}
		}
	}
	return nil
}

// verify waits until every record has been delivered, and looks at the offsets a last time.
func (g *group) verify(ctx context.Context, ends []int64) error {
	err := g.Await(ctx, "the group to be given every record", func(ctx context.Context) error {
		return errors.Join(g.ask(ctx), g.undelivered(ends))
	})
	if err := errors.Join(err, g.violation()); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.commits == 0 {
		return errors.New("no commit of the group was acknowledged")
	}
	g.Say("the group got all %d records in %d deliveries and %d generations; none of its %d commits went back",
		g.Totals().Acknowledged, g.deliveries, g.generation, g.commits)
	return nil
}

func (g *group) undelivered(ends []int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for partition, end := range ends {
		for offset := range end {
			if !g.delivered[partition][offset] {
				return fmt.Errorf("offset %d of the %d in partition %d was not delivered", offset, end, partition)
			}
		}
	}
	return nil
}
