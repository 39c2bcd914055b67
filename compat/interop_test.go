package compat

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
)

// compression is one codec as each client names it.
type compression struct {
	franz  kgo.CompressionCodec
	number int // Kafka's, which sarama and kafka-go use.
}

var compressions = map[string]compression{
	"none": {kgo.NoCompression(), 0}, "gzip": {kgo.GzipCompression(), 1}, "snappy": {kgo.SnappyCompression(), 2},
	"lz4": {kgo.Lz4Compression(), 3}, "zstd": {kgo.ZstdCompression(), 4},
}

func TestInterop(t *testing.T) {
	c := startCluster(t)
	for name, codec := range compressions {
		c.run("records-"+name, func(c *cluster) { exchangeRecords(c, name, codec) })
		c.run("codec-"+name, func(c *cluster) { exchangeCompressed(c, name, codec) })
	}
	c.run("keys", placeKeysAlike)
	c.run("eager-group", func(c *cluster) { shareGroup(c, client.Range, kgo.RangeBalancer()) })
	c.run("cooperative-group", func(c *cluster) { shareGroup(c, client.CooperativeSticky, kgo.CooperativeStickyBalancer()) })
}

func awkwardRecords() []client.Record {
	at := func(millis int64) time.Time { return time.UnixMilli(1_700_000_000_000 + millis) }
	return []client.Record{
		{Timestamp: at(5), Key: []byte("key"), Value: bytes.Repeat([]byte("compressible "), 1000)},
		{Timestamp: at(-9), Key: nil, Value: nil},
		{Timestamp: at(0), Key: []byte{}, Value: []byte{}},
		{Timestamp: at(1 << 33), Key: []byte{0, 0xff}, Value: []byte("\r\n\x00")},
		{Timestamp: at(7), Value: []byte("headers"), Headers: []client.Header{
			{Key: []byte("twice"), Value: []byte("1")}, {Key: []byte("twice"), Value: []byte{}}, {Key: []byte("null")},
		}},
	}
}

func (c *cluster) nativeProduce(topic, codec string, records []client.Record) {
	producer, err := c.native.NewProducer(c.ctx, topic, client.ProducerConfig{Compression: client.Compression(codec)})
	require.NoError(c.t, err)
	defer producer.Close()
	for i := range records {
		require.NoError(c.t, producer.Send(c.ctx, &records[i], nil))
	}
	require.NoError(c.t, producer.Flush(c.ctx))
}

// nativeRead returns copies of what a producer would have sent.
func (c *cluster) nativeRead(topic string, count int) (records []client.Record) {
	consumer, err := c.native.NewConsumer(client.ConsumerConfig{})
	require.NoError(c.t, err)
	defer consumer.Close()
	require.NoError(c.t, consumer.Subscribe(c.ctx, topic, client.Start()))
	for len(records) < count {
		polled, err := consumer.Poll(c.ctx, 0)
		require.NoError(c.t, err)
		for _, r := range polled {
			record := client.Record{Timestamp: r.Timestamp, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
			for _, h := range r.Headers {
				record.Headers = append(record.Headers, client.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)})
			}
			records = append(records, record)
		}
	}
	return records
}

func exchangeRecords(c *cluster, name string, codec compression) {
	topic, records := c.createTopic(1, nil), awkwardRecords()
	c.nativeProduce(topic, name, records)
	franz := c.franz(kgo.ProducerBatchCompression(codec.franz), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var sent []*kgo.Record
	for _, r := range records {
		record := &kgo.Record{Topic: topic, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(h.Key), Value: h.Value})
		}
		sent = append(sent, record)
	}
	require.NoError(c.t, franz.ProduceSync(c.ctx, sent...).FirstErr())

	want := slices.Concat(records, records)
	require.Equal(c.t, want, c.nativeRead(topic, len(want)))
	var got []client.Record
	fetched := franzPoll(c, franz, len(want))
	for _, r := range fetched {
		record := client.Record{Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, client.Header{Key: []byte(h.Key), Value: h.Value})
		}
		got = append(got, record)
	}
	require.Equal(c.t, want, got)
	for _, first := range []int{0, len(records)} {
		require.EqualValues(c.t, codec.number, fetched[first].Attrs.CompressionType())
	}
}

// exchangeCompressed has the other clients read each other, since each frames a codec in its own way.
func exchangeCompressed(c *cluster, name string, codec compression) {
	topic, value := c.createTopic(1, nil), bytes.Repeat([]byte("compressible"), 10_000)
	c.nativeProduce(topic, name, []client.Record{{Value: value}})
	c.kcat([]string{string(value)}, "-P", "-t", topic, "-z", name)

	// The default transport would still have the list of topics from the test before.
	transport := new(kafkago.Transport)
	defer transport.CloseIdleConnections()
	writer := &kafkago.Writer{Addr: kafkago.TCP(c.Addrs()...), Transport: transport, Topic: topic, Compression: kafkago.Compression(codec.number), BatchSize: 1}
	require.NoError(c.t, writer.WriteMessages(c.ctx, kafkago.Message{Value: value}))
	require.NoError(c.t, writer.Close())

	config := sarama.NewConfig()
	config.Producer.Compression, config.Producer.Return.Successes = sarama.CompressionCodec(codec.number), true
	producer, err := sarama.NewSyncProducer(c.Addrs(), config)
	require.NoError(c.t, err)
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.ByteEncoder(value)})
	require.NoError(c.t, err)
	require.NoError(c.t, producer.Close())

	const count = 4
	c.awaitStored(topic, count)
	for _, record := range c.nativeRead(topic, count) {
		require.True(c.t, bytes.Equal(value, record.Value))
	}
	for _, record := range franzPoll(c, c.franz(kgo.ConsumeTopics(topic)), count) {
		require.EqualValues(c.t, codec.number, record.Attrs.CompressionType())
	}
	want := slices.Repeat([]string{string(value)}, count)
	require.True(c.t, slices.Equal(want, c.kcat(nil, "-C", "-t", topic, "-e")), "kcat")
	require.True(c.t, slices.Equal(want, saramaConsume(c, topic, count)), "sarama")
}

func placeKeysAlike(c *cluster) {
	topic, keys := c.createTopic(7, nil), numbers(0, 100)
	var records []client.Record
	for _, key := range keys {
		records = append(records, client.Record{Key: []byte(key)})
	}
	c.nativeProduce(topic, "none", records)
	franzProduce(c, topic, keys)
	debianKafkaPython.produce(c, topic, keys)
	places := make(map[string]int32)
	for _, record := range franzPoll(c, c.franz(kgo.ConsumeTopics(topic)), 3*len(keys)) {
		if place, seen := places[string(record.Key)]; seen {
			require.Equal(c.t, place, record.Partition)
		}
		places[string(record.Key)] = record.Partition
	}
}

// readers notes who read which value.
type readers struct {
	mutex sync.Mutex
	read  map[string][]string
}

func (r *readers) note(reader string, value []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.read[reader] = append(r.read[reader], string(value))
}

// take waits for count values, and forgets them.
func (r *readers) take(c *cluster, count int) (read map[string][]string, all []string) {
	c.until(func() bool {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if all = slices.Concat(slices.Collect(maps.Values(r.read))...); len(all) < count {
			return false
		}
		read, r.read = r.read, make(map[string][]string)
		return true
	})
	return read, all
}

// background runs work until the returned function is called, or the test ends.
func (c *cluster) background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

// shareGroup lets each kind of member lead in turn, and take over from the other's commits.
func shareGroup(c *cluster, assignor client.Assignor, balancer kgo.GroupBalancer) {
	topic, seen := c.createTopic(4, nil), &readers{read: make(map[string][]string)}
	startNative := func() func() {
		consumer, err := c.native.NewGroupConsumer(c.ctx, client.GroupConfig{Group: topic, Topics: []string{topic}, Start: client.Start(), Assignor: assignor})
		require.NoError(c.t, err)
		stop := c.background(func(ctx context.Context) {
			for ctx.Err() == nil {
				records, _ := consumer.Poll(ctx, 0)
				for _, record := range records {
					seen.note("native", record.Value)
				}
			}
		})
		return func() {
			stop()
			require.NoError(c.t, consumer.Commit(c.ctx))
			require.NoError(c.t, consumer.Close(c.ctx))
		}
	}
	sent := 0
	expectReaders := func(want ...string) {
		c.until(func() bool {
			group, err := c.native.DescribeGroup(c.ctx, topic)
			unfair := func(m client.GroupMember) bool { return len(m.Partitions) != 4/len(want) }
			return err == nil && group.State == "Stable" && len(group.Members) == len(want) && !slices.ContainsFunc(group.Members, unfair)
		})
		values := numbers(sent, sent+100)
		sent += len(values)
		franzProduce(c, topic, values)
		read, all := seen.take(c, len(values))
		require.ElementsMatch(c.t, values, all)
		require.ElementsMatch(c.t, want, slices.Collect(maps.Keys(read)))
	}

	stopNative := startNative()
	expectReaders("native")
	franz := c.franz(kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic), kgo.Balancers(balancer), kgo.HeartbeatInterval(200*time.Millisecond), kgo.FetchMaxWait(200*time.Millisecond))
	stopPolling := c.background(func(ctx context.Context) {
		for ctx.Err() == nil {
			franz.PollFetches(ctx).EachRecord(func(record *kgo.Record) { seen.note("franz-go", record.Value) })
		}
	})
	expectReaders("native", "franz-go")
	stopNative()
	expectReaders("franz-go")
	stopNative = startNative()
	expectReaders("native", "franz-go")
	stopPolling()
	require.NoError(c.t, franz.CommitUncommittedOffsets(c.ctx))
	franz.Close()
	expectReaders("native")
	stopNative()
}
