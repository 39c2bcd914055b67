package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

const (
	rebalanceShape = "A group reads 12 partitions under a steady trickle. From when a second member begins to join, or to leave, " +
		"until the new owner has a record from each partition that moved. Allowed: 1 s and one heartbeat"

	rebalanceTopic      = "shared"
	rebalancePartitions = 12
	trickleInterval     = 10 * time.Millisecond
	// heartbeatInterval is the client's default.
	heartbeatInterval = 500 * time.Millisecond
	// calmTime outlasts the quick heartbeats that follow a rebalance, which would flatter the next.
	calmTime = 1200 * time.Millisecond
)

func rebalance(ctx context.Context, t *trial) error {
	if err := t.server.Create(ctx, system.Topic{Name: rebalanceTopic, Partitions: rebalancePartitions}); err != nil {
		return err
	}
	writer, err := newSweeper(ctx, t, rebalanceTopic)
	if err != nil {
		return err
	}
	trickle := func(beat context.Context) error {
		if err := writer.sweep(ctx); err != nil {
			return err
		}
		return harness.Sleep(beat, trickleInterval)
	}
	var seen deliveries
	first, err := joinGroup(ctx, t, &seen)
	if err != nil {
		return err
	}
	err = beside(ctx, first.poll, func() error {
		if err := beside(ctx, trickle, func() error { return comeAndGo(ctx, t, first) }); err != nil {
			return err
		}
		return seen.awaitExactly(ctx, writer.sent)
	})
	return errors.Join(err, first.consumer.Close(ctx))
}

// comeAndGo times a second member into the first one's group and out again.
func comeAndGo(ctx context.Context, t *trial, first *member) error {
	record := func(phase string, began time.Time) {
		t.recordElapsed(phase, time.Since(began))
		t.record(phase, report.Allowed, (time.Second+heartbeatInterval).Seconds()*1e3)
	}
	if err := errors.Join(first.awaitOwning(ctx, rebalancePartitions), harness.Sleep(ctx, calmTime)); err != nil {
		return err
	}
	began := time.Now()
	second, err := joinGroup(ctx, t, first.seen)
	if err != nil {
		return err
	}
	err = beside(ctx, second.poll, func() error {
		if err := second.awaitOwning(ctx, rebalancePartitions/2); err != nil {
			return err
		}
		record("join", began)
		return harness.Sleep(ctx, calmTime)
	})

	began = time.Now()
	if err := errors.Join(err, second.consumer.Commit(ctx), second.consumer.Close(ctx)); err != nil {
		return err
	}
	err = first.awaitOwning(ctx, rebalancePartitions)
	record("leave", began)
	return err
}

// deliveries is what a group has received, and through whom each partition last flowed.
type deliveries struct {
	mutex  sync.Mutex
	tally  perf.Tally
	owners [rebalancePartitions]*member
}

func (d *deliveries) read() (perf.Tally, [rebalancePartitions]*member) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.tally, d.owners
}

func (d *deliveries) awaitExactly(ctx context.Context, sent perf.Tally) error {
	var received perf.Tally
	mismatch := func() error { return fmt.Errorf("the group received %+v of %+v", received, sent) }
	err := system.Await(ctx, time.Millisecond, func() error {
		if received, _ = d.read(); received.Records < sent.Records {
			return mismatch()
		}
		return nil
	})
	if err == nil && received != sent {
		return mismatch()
	}
	return err
}

type member struct {
	consumer *client.GroupConsumer
	seen     *deliveries
}

func joinGroup(ctx context.Context, t *trial, seen *deliveries) (*member, error) {
	connected, err := t.server.Dial(ctx)
	if err != nil {
		return nil, err
	}
	consumer, err := connected.NewGroupConsumer(ctx, client.GroupConfig{
		Group: "bench", Topics: []string{rebalanceTopic}, Start: client.Start(), HeartbeatInterval: heartbeatInterval,
	})
	return &member{consumer: consumer, seen: seen}, err
}

func (m *member) poll(ctx context.Context) error {
	records, err := m.consumer.Poll(ctx, 0)
	m.seen.mutex.Lock()
	defer m.seen.mutex.Unlock()
	for _, record := range records {
		m.seen.tally.Count(record.Value)
		m.seen.owners[record.Partition] = m
	}
	return err
}

func (m *member) awaitOwning(ctx context.Context, partitions int) error {
	return system.Await(ctx, time.Millisecond, func() error {
		_, owners := m.seen.read()
		owned := 0
		for _, owner := range owners {
			if owner == m {
				owned++
			}
		}
		if owned < partitions {
			return fmt.Errorf("%d of %d partitions flow to a member", owned, partitions)
		}
		return nil
	})
}
