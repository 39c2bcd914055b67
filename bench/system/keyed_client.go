package system

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

const (
	// Linger is how long a keyed producer waits for more records.
	Linger   = time.Millisecond
	keyBytes = 8
)

// NewSender opens a franz-go producer: idempotent, acks=all, uncompressed, with batches
// of up to 1 MB. It gives each record a random key, which it hashes as Kafka's Java client does.
func (t *KeyedTopic) NewSender() (perf.Sender, error) {
	client, err := t.connectProducer()
	return keyedProducer{client, rand.NewPCG(1, 1)}, err
}

func (t *KeyedTopic) connectProducer(options ...kgo.Opt) (*kgo.Client, error) {
	return connectFranz(t.server, append(options,
		kgo.DefaultProduceTopic(t.Name), kgo.ProducerLinger(Linger), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), kgo.MaxBufferedRecords(franzBufferRecords), kgo.MetadataMinAge(pollInterval))...)
}

type keyedProducer struct {
	client *kgo.Client
	keys   *rand.PCG
}

func (p keyedProducer) Send(ctx context.Context, values [][]byte, done func(error)) error {
	countdown := perf.NewCountdown(len(values), done)
	finish := func(_ *kgo.Record, err error) { countdown.Finish(err) }
	records, keys, now := make([]kgo.Record, len(values)), make([]byte, keyBytes*len(values)), time.Now()
	for i, value := range values {
		key := keys[i*keyBytes:][:keyBytes]
		binary.BigEndian.PutUint64(key, p.keys.Uint64())
		records[i].Key, records[i].Value, records[i].Timestamp = key, value, now
		p.client.Produce(ctx, &records[i], finish)
	}
	return nil
}

// NewReceiver opens a franz-go consumer that reads each partition from an offset. It takes
// no fetch until its first record is as old as delay. A reader that retention overtakes fails.
func (t *KeyedTopic) NewReceiver(offset int64, delay time.Duration) (perf.Receiver, error) {
	client, err := t.connectConsumer(offset)
	return delayedConsumer{client, delay}, err
}

func (t *KeyedTopic) connectConsumer(offset int64, options ...kgo.Opt) (*kgo.Client, error) {
	offsets := make(map[int32]kgo.Offset, t.Partitions)
	for partition := range int32(t.Partitions) {
		offsets[partition] = kgo.NoResetOffset().At(offset)
	}
	return connectFranz(t.server, append(options,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.Name: offsets}), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxPartitionBytes(franzFetchBytes), kgo.MetadataMinAge(pollInterval))...)
}

type delayedConsumer struct {
	client *kgo.Client
	delay  time.Duration
}

func (c delayedConsumer) Receive(ctx context.Context, handle func([]byte)) error {
	fetches := c.client.PollFetches(ctx)
	if records := fetches.RecordIter(); c.delay > 0 && !records.Done() {
		if err := harness.Sleep(ctx, c.delay-time.Since(records.Next().Timestamp)); err != nil {
			return err
		}
	}
	fetches.EachRecord(func(record *kgo.Record) { handle(record.Value) })
	return fetches.Err()
}
