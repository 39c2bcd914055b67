//go:build upgrade

package upgrade

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/check"
	"github.com/echolog/echolog/test/harness"
)

const (
	// Everything in orders is kept, and a group reads it. prices is compacted, and events is trimmed.
	orders, prices, events = "orders", "prices", "events"
	group                  = "workers"
	orderPartitions        = 3
	priceKeys              = 7

	// Producers hurry only as far as the test waits for them. Else a slow machine
	// would grow the logs faster than a wiped broker can copy them.
	hurriedInterval, idleInterval = 10 * time.Millisecond, 200 * time.Millisecond
	// stageRounds fill more than a segment of each partition.
	stageRounds = 25
	maxRounds   = 50_000
)

// load writes three topics with small segments, and keeps what its clients saw.
type load struct {
	t       *testing.T
	brokers string
	client  *client.Client

	producing, consuming sync.WaitGroup
	goal                 atomic.Int64 // the round up to which producers hurry
	draining             atomic.Bool
	stopConsuming        context.CancelFunc
	orders               [orderPartitions]check.History

	mu      sync.Mutex
	cleaned map[string]*check.Cleaned
	ends    map[string]int64 // of what was acknowledged in prices and events
	group   check.Group
}

func startLoad(t *testing.T, addrs ...string) *load {
	l := &load{t: t, brokers: strings.Join(addrs, ","), cleaned: map[string]*check.Cleaned{prices: {}, events: {}}, ends: map[string]int64{}}
	var err error
	l.client, err = client.Dial(t.Context(), client.Config{Brokers: addrs, Timeout: patience})
	require.NoError(t, err)
	for _, spec := range []client.TopicSpec{
		{Name: orders, Partitions: orderPartitions, Settings: map[string]string{"segment-bytes": "1KiB"}},
		{Name: prices, Settings: map[string]string{"segment-bytes": "1KiB", "cleanup": "compact", "tombstone-time": "1s"}},
		{Name: events, Settings: map[string]string{"segment-bytes": "1KiB"}},
	} {
		_, err := l.client.CreateTopic(t.Context(), spec)
		require.NoError(t, err)
	}
	for partition := range int32(orderPartitions) {
		l.produceOrders(partition)
	}
	l.produceKeyed(prices)
	l.produceKeyed(events)
	ctx, stop := context.WithCancel(t.Context())
	l.stopConsuming = stop
	l.consuming.Go(func() { assert.NoError(t, l.consume(ctx)) })
	t.Cleanup(func() {
		l.producing.Wait()
		l.consuming.Wait()
		l.client.Close()
	})
	l.awaitProgress()
	return l
}

// produce sends through an idempotent producer until the load drains. No error may reach it.
func (l *load) produce(topic string, partition int32, next func(round int) (*client.Record, func(offset int64))) {
	ctx := l.t.Context()
	producer, err := l.client.NewProducer(ctx, topic, client.ProducerConfig{Acks: client.AcksAll})
	require.NoError(l.t, err)
	l.producing.Go(func() {
		defer producer.Close()
		var err error
		for round := 0; err == nil && round < maxRounds && !l.draining.Load(); round++ {
			record, acknowledged := next(round)
			err = producer.SendTo(ctx, partition, record, func(ack client.Ack, err error) {
				if err == nil {
					acknowledged(ack.Offset)
				}
			})
			interval := idleInterval
			if int64(round) < l.goal.Load() {
				interval = hurriedInterval
			}
			if err == nil {
				err = harness.Sleep(ctx, interval)
			}
		}
		if err == nil {
			err = producer.Flush(ctx)
		}
		assert.NoError(l.t, err, "producing to %s", topic)
	})
}

func (l *load) produceOrders(partition int32) {
	history := &l.orders[partition]
	l.produce(orders, partition, func(round int) (*client.Record, func(int64)) {
		value := fmt.Sprintf("%060d", round)
		if round < stageRounds {
			value += strings.Repeat("0", 900) // A segment each, so that the log is long from the start.
		}
		history.Sent("producer", value)
		return &client.Record{Value: []byte(value)}, func(offset int64) { history.Acknowledged(value, offset) }
	})
}

func (l *load) produceKeyed(topic string) {
	l.produce(topic, 0, func(round int) (*client.Record, func(int64)) {
		entry := check.Entry{Key: fmt.Sprint(round % priceKeys)}
		record := &client.Record{Key: []byte(entry.Key)}
		if tombstone := round%5 == 0; !tombstone {
			entry.Value = fmt.Sprintf("%060d", round)
			record.Value = []byte(entry.Value)
		}
		return record, func(offset int64) {
			l.mu.Lock()
			defer l.mu.Unlock()
			entry.Offset, l.ends[topic] = offset, offset+1
			l.cleaned[topic].Acknowledged(entry)
		}
	})
}

// consume is the group's one member. It takes a new name whenever it is given a partition.
func (l *load) consume(ctx context.Context) error {
	assignments := 0
	member, err := l.client.NewGroupConsumer(ctx, client.GroupConfig{
		Group: group, Topics: []string{orders}, CommitInterval: 100 * time.Millisecond,
		OnAssign: func(context.Context, []client.TopicPartition) { assignments++ },
	})
	if err != nil {
		return err
	}
	for {
		records, err := member.Poll(ctx, 0)
		for _, record := range records {
			l.orders[record.Partition].Read(fmt.Sprint("member ", assignments), string(record.Value), record.Offset)
		}
		if err != nil {
			closeErr := member.Close(l.t.Context())
			if ctx.Err() != nil {
				return closeErr
			}
			return err
		}
	}
}

// committed returns the group's offsets, and has the checker see that none went back.
func (l *load) committed() (offsets [orderPartitions]int64) {
	var answers [orderPartitions]func(int64)
	for partition := range answers {
		answers[partition] = l.group.Asking(int32(partition))
	}
	described, err := l.client.DescribeGroup(l.t.Context(), group)
	if err != nil {
		require.ErrorIs(l.t, err, client.ErrUnknownGroup)
	}
	for _, p := range described.Partitions {
		offsets[p.Partition] = max(0, p.Committed)
	}
	for partition, answered := range answers {
		answered(offsets[partition])
	}
	require.NoError(l.t, l.group.Verify())
	return offsets
}

func (l *load) end(topic string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ends[topic]
}

// awaitProgress waits until each topic has rolled a segment, and the group has
// committed past that. Then it trims events.
func (l *load) awaitProgress() {
	l.t.Helper()
	goal := max(int64(l.orders[0].Counts().Sent), l.end(prices), l.end(events)) + stageRounds
	l.goal.Store(goal)
	await(l.t, fmt.Sprint("the load reaches offset ", goal), func() bool {
		require.False(l.t, l.t.Failed())
		offsets := l.committed()
		return min(offsets[0], offsets[1], offsets[2], l.end(prices), l.end(events)) >= goal
	})
	start, err := l.client.Trim(l.t.Context(), client.TopicPartition{Topic: events}, client.AtOffset(goal-stageRounds))
	require.NoError(l.t, err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleaned[events].Trimmed(start)
}

// storedLogs reads a broker's files.
func storedLogs(b *harness.Broker) (kept [orderPartitions]check.Log, cleaned map[string]*check.CleanedLog, err error) {
	name := fmt.Sprint("broker ", b.ID())
	cleaned = map[string]*check.CleanedLog{prices: {Replica: name}, events: {Replica: name}}
	wanted := func(id storage.Identity) bool { return id.Topic == orders || cleaned[id.Topic] != nil }
	reports, err := storage.Dump(vfs.OS, b.DataDir(), wanted, func(stored storage.StoredBatch) error {
		var reader codec.RecordReader
		if err := reader.Reset(stored.Batch, codec.MaxBatchBytes); err != nil {
			return err
		}
		for r := new(codec.Record); reader.Next(r); {
			if log := cleaned[stored.Identity.Topic]; log != nil {
				log.Entries = append(log.Entries, check.Entry{Offset: r.Offset, Key: string(r.Key), Value: string(r.Value)})
				continue
			}
			log := &kept[stored.Identity.Partition.Index]
			log.Replica, log.Records = name, append(log.Records, check.Record{Offset: r.Offset, Value: string(r.Value), LeaderEpoch: stored.Batch.LeaderEpoch()})
		}
		return reader.Err()
	})
	for _, report := range reports {
		if len(report.Damage) > 0 {
			err = report.Damage[0]
		}
		if log := cleaned[report.Identity.Topic]; log != nil {
			log.StartOffset = report.StartOffset
			for len(log.Entries) > 0 && log.Entries[0].Offset < log.StartOffset {
				log.Entries = log.Entries[1:]
			}
		}
	}
	return kept, cleaned, err
}

// awaitCompaction waits until a broker has compacted prices as far as it had come at the call.
func (l *load) awaitCompaction(b *harness.Broker) {
	l.t.Helper()
	end := l.end(prices)
	l.goal.Store(end + stageRounds)
	await(l.t, fmt.Sprintf("broker %d compacts", b.ID()), func() bool {
		// The files of a running broker may change under the read.
		_, cleaned, err := storedLogs(b)
		entries := cleaned[prices].Entries
		return err == nil && len(entries) > 0 && (len(entries) <= priceKeys || entries[priceKeys].Offset >= end)
	})
}

// finish ends the load, stops the brokers, and checks their files against all that the clients saw.
func (l *load) finish(brokers ...*harness.Broker) {
	t := l.t
	l.draining.Store(true)
	l.producing.Wait()
	await(t, "the group has read everything", func() bool {
		for partition, offset := range l.committed() {
			if offset < int64(l.orders[partition].Counts().Sent) {
				return false
			}
		}
		return true
	})
	l.stopConsuming()
	l.consuming.Wait()
	// A follower hears of a trim, and of the last batches, a moment after its leader.
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, l.verify(brokers...)) }, patience, pollInterval)
	for _, b := range brokers {
		require.NoError(t, b.Terminate(t.Context()))
	}
	require.NoError(t, l.verify(brokers...))
	for _, b := range brokers {
		edits, err := filepath.Glob(filepath.Join(b.DataDir(), "topics", "*", "*", "manifest-*"))
		require.NoError(t, err)
		require.NotEmpty(t, edits, "broker %d never used the formats of level 2", b.ID())
	}
	t.Logf("%d rounds were acknowledged", l.end(prices))
}

func (l *load) verify(brokers ...*harness.Broker) error {
	var kept [orderPartitions][]check.Log
	var errs []error
	for _, b := range brokers {
		logs, cleaned, err := storedLogs(b)
		errs = append(errs, err, l.cleaned[prices].VerifyCompacted(*cleaned[prices]), l.cleaned[events].VerifyRetained(*cleaned[events]))
		for partition, log := range logs {
			kept[partition] = append(kept[partition], log)
		}
	}
	for partition, logs := range kept {
		errs = append(errs, l.orders[partition].Verify(logs...))
	}
	return errors.Join(errs...)
}
