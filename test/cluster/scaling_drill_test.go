package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// scalingDrill takes one broker to three and to five, and then drains two, of which one is dead.
func scalingDrill(f *fleet) {
	t := f.t
	first := harness.NewBroker(t, harness.BrokerOptions{})
	f.brokers[1] = first
	f.run("topic create orders --partitions 10")
	load := startKeyedLoad(f)
	load.awaitProgress()

	require.NoError(t, first.Terminate(t.Context()))
	first.Flags = []string{"--found-cluster", "--zookeeper", f.zooKeeper, "--peer-listen", harness.NewAddr(t)}
	require.NoError(t, first.Start(t.Context()))
	f.add(2, "")
	f.add(3, "")
	f.run("topic alter orders --replicas 3 --wait")
	f.run("cluster moves --wait") // The groups' topic grows by itself.
	f.run("cluster rebalance --wait")
	f.requireEven(1, 2, 3)
	load.awaitProgress()

	f.add(4, "")
	f.add(5, "")
	f.run("cluster rebalance --wait")
	f.requireEven(1, 2, 3, 4, 5)
	load.awaitProgress()

	f.brokers[2].Kill()
	f.run("cluster drain 2")
	f.run("cluster drain 1 --wait")
	f.run("cluster drain 2 --wait")
	require.NoError(t, first.Terminate(t.Context()))
	f.run("cluster forget 1")
	f.run("cluster forget 2")
	f.run("cluster status --wait-healthy")
	load.awaitProgress()

	load.stopAndVerify()
	topics, err := f.dial().Topics(t.Context())
	require.NoError(t, err)
	require.Len(t, topics, 2)
	for _, topic := range topics {
		require.Equal(t, "2", topic.Settings["min-isr"], topic.Name)
		for _, p := range topic.Partitions {
			require.ElementsMatch(t, []int32{3, 4, 5}, p.ISR, topic.Name)
		}
	}
}

const loadKeys = 40

// keyedLoad numbers the records of each key, so that one that is lost, repeated or out of order shows at the next.
type keyedLoad struct {
	*fleet
	stopProducer, stopMembers context.CancelFunc
	producing, consuming      errgroup.Group

	mu sync.Mutex
	// sent and read count by key.
	sent, read map[string]int
	byMember   [2]int
	fault      error
}

func startKeyedLoad(f *fleet) *keyedLoad {
	l := &keyedLoad{fleet: f, sent: map[string]int{}, read: map[string]int{}}
	var producing, consuming context.Context
	producing, l.stopProducer = context.WithCancel(f.t.Context())
	consuming, l.stopMembers = context.WithCancel(f.t.Context())
	for member := range l.byMember {
		group, err := f.dial().NewGroupConsumer(f.t.Context(), client.GroupConfig{Group: "billing", Topics: []string{"orders"}, Start: client.Start(), SessionTimeout: time.Minute})
		require.NoError(f.t, err)
		l.consuming.Go(func() error { return l.note(l.consume(consuming, group, member)) })
	}
	producer, err := f.dial().NewProducer(f.t.Context(), "orders", client.ProducerConfig{})
	require.NoError(f.t, err)
	l.producing.Go(func() error { return l.note(l.produce(producing, producer)) })
	return l
}

func (l *keyedLoad) note(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fault == nil {
		l.fault = err
	}
	return err
}

func (l *keyedLoad) produce(until context.Context, producer *client.Producer) error {
	defer producer.Close()
	pace := time.NewTicker(40 * time.Millisecond)
	defer pace.Stop()
	for number := 0; until.Err() == nil; number++ {
		for key := range loadKeys {
			record := &client.Record{Key: fmt.Append(nil, "key", key), Value: fmt.Appendf(nil, "%0200d", number)}
			if err := producer.Send(l.t.Context(), record, func(_ client.Ack, err error) { _ = l.note(err) }); err != nil {
				return err
			}
			l.mu.Lock()
			l.sent[fmt.Sprint("key", key)]++
			l.mu.Unlock()
		}
		<-pace.C
	}
	return producer.Flush(l.t.Context())
}

func (l *keyedLoad) consume(until context.Context, group *client.GroupConsumer, member int) error {
	for {
		records, err := group.Poll(until, 0)
		if until.Err() != nil {
			return group.Close(l.t.Context())
		}
		l.mu.Lock()
		l.byMember[member] += len(records)
		if err == nil {
			err = countInOrder(l.read, records)
		}
		l.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func countInOrder(counts map[string]int, records []client.Record) error {
	for _, record := range records {
		key := string(record.Key)
		if want := fmt.Sprintf("%0200d", counts[key]); string(record.Value) != want {
			return fmt.Errorf("%s at offset %d is number %s, and not %d", key, record.Offset, record.Value, counts[key])
		}
		counts[key]++
	}
	return nil
}

// awaitProgress waits until both members read, and have read a record of each key that is sent from now on.
func (l *keyedLoad) awaitProgress() {
	l.mu.Lock()
	sent, byMember := maps.Clone(l.sent), l.byMember
	l.mu.Unlock()
	l.awaitRead(func() bool {
		behind := slices.ContainsFunc(slices.Collect(maps.Keys(l.read)), func(key string) bool { return l.read[key] <= sent[key] })
		return len(l.read) == loadKeys && !behind && l.byMember[0] > byMember[0] && l.byMember[1] > byMember[1]
	})
}

func (l *keyedLoad) awaitRead(holds func() bool) {
	l.await("the group has read on", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		require.NoError(l.t, l.fault)
		return holds()
	})
}

// stopAndVerify also reads the logs from their start, since the group has seen only what the first brokers had.
func (l *keyedLoad) stopAndVerify() {
	t := l.t
	l.stopProducer()
	require.NoError(t, l.producing.Wait())
	l.awaitRead(func() bool { return maps.Equal(l.read, l.sent) })
	l.stopMembers()
	require.NoError(t, l.consuming.Wait())
	require.Empty(t, l.try("", "consume orders --group billing").Stdout, "the group's offsets are at the end")

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	reader, err := l.dial().NewConsumer(client.ConsumerConfig{})
	require.NoError(t, err)
	require.NoError(t, reader.Subscribe(ctx, "orders", client.Start()))
	for stored := map[string]int{}; !maps.Equal(stored, l.sent); {
		records, err := reader.Poll(ctx, 0)
		require.NoError(t, err)
		require.NoError(t, countInOrder(stored, records))
	}
	t.Logf("%d records of %d keys were each read once, in order", l.byMember[0]+l.byMember[1], loadKeys)
}
