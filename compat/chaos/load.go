//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

const (
	// sendInterval is the time between one producer's records to one partition.
	sendInterval = 25 * time.Millisecond
	paddingBytes = 200
	// segmentBytes is small so that faults meet segments as they roll.
	segmentBytes = "65536"
)

// load is a producer and a consumer of each protocol, a group with a member of each, a rereader and a ledger.
// They retry as an application's would, and an error that reaches one fails the round.
type load struct {
	*drill.Round
	addrs      []string
	fail       context.CancelCauseFunc
	clients    sync.WaitGroup
	draining   atomic.Bool
	sending    atomic.Int32 // producers that may still send
	rereads    atomic.Int32
	stragglers stragglers
}

// underLoad calls inject while the clients run, and then requires all that they sent to be
// acknowledged, read by both consumers, and delivered to the group.
func underLoad(ctx context.Context, round *drill.Round, addrs []string, inject func(context.Context, *load) error) error {
	change := client.TopicChange{Settings: map[string]string{"segment-bytes": segmentBytes}}
	if _, err := round.Client.AlterTopic(ctx, round.Topic, change); err != nil {
		return err
	}
	l := &load{Round: round, addrs: addrs}
	ctx, l.fail = context.WithCancelCause(ctx)
	defer l.stragglers.sending.Wait()
	defer l.clients.Wait()
	defer l.fail(nil)

	transactions, err := startLedger(ctx, l)
	if err != nil {
		return err
	}
	g := newGroup(l)
	var readByNative, readByKafka atomic.Int64
	l.sending.Store(2)
	l.start(ctx, "native producer", l.produceNative)
	l.start(ctx, "Kafka producer", l.produceKafka)
	l.start(ctx, "native consumer", func(ctx context.Context, name string) error { return l.Follow(ctx, name, &readByNative) })
	l.start(ctx, "Kafka consumer", func(ctx context.Context, name string) error { return l.consumeKafka(ctx, name, &readByKafka) })
	l.start(ctx, "rereader", l.keepRereading)
	l.start(ctx, "native member", g.runNative)
	l.start(ctx, "Kafka member", g.runKafka)
	l.start(ctx, "group observer", g.observe)

	if err := inject(ctx, l); err != nil {
		return err
	}
	ends, err := l.drain(ctx)
	if err != nil {
		return err
	}
	err = l.Await(ctx, "both consumers to reach the end", func(context.Context) error {
		if native, kafka, stored := readByNative.Load(), readByKafka.Load(), int64(l.Totals().Acknowledged); min(native, kafka) < stored {
			return fmt.Errorf("of %d records, the native one has read %d and the Kafka one %d", stored, native, kafka)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := g.verify(ctx, ends); err != nil {
		return err
	}
	if err := transactions.verify(ctx, ends); err != nil {
		return err
	}
	return context.Cause(ctx)
}

func (l *load) start(ctx context.Context, name string, work func(ctx context.Context, name string) error) {
	l.clients.Go(func() {
		if err := work(ctx, name); err != nil {
			l.fail(fmt.Errorf("%s: %w", name, err))
		}
	})
}

// drain stops the producers, and returns the end offsets once the cluster has committed all.
func (l *load) drain(ctx context.Context) ([]int64, error) {
	l.draining.Store(true)
	err := l.Await(ctx, "every record to be acknowledged", func(context.Context) error {
		if sending, totals := l.sending.Load(), l.Totals(); sending > 0 || totals.Acknowledged < totals.Sent {
			return fmt.Errorf("%+v, with %d producers at work", totals, sending)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l.AwaitCommitted(ctx)
}

// A sender hands a value to a producer, which calls done with the outcome.
type sender func(partition int32, value []byte, done func(offset int64, err error)) error

func (l *load) produce(ctx context.Context, name string, send sender) error {
	padding := strings.Repeat(".", paddingBytes)
	for n := 0; !l.draining.Load(); n++ {
		for partition, history := range l.Histories {
			value := fmt.Sprintf("%s %d/%d%s", name, partition, n, padding)
			history.Sent(name, value)
			err := send(int32(partition), []byte(value), func(offset int64, err error) {
				if err != nil {
					l.fail(fmt.Errorf("%.40s: %w", value, err))
					return
				}
				history.Acknowledged(value, offset)
			})
			if err != nil {
				return err
			}
		}
		if err := harness.Sleep(ctx, sendInterval); err != nil {
			return err
		}
	}
	return nil
}

func (l *load) produceNative(ctx context.Context, name string) error {
	defer l.sending.Add(-1)
	producer, err := l.Client.NewProducer(ctx, l.Topic, client.ProducerConfig{})
	if err != nil {
		return err
	}
	defer producer.Close()
	err = l.produce(ctx, name, func(partition int32, value []byte, done func(int64, error)) error {
		return producer.SendTo(ctx, partition, &client.Record{Value: value}, func(ack client.Ack, err error) { done(ack.Offset, err) })
	})
	if err != nil {
		return err
	}
	return producer.Flush(ctx)
}

// produceKafka leaves franz-go its defaults of idempotence and acks=all.
func (l *load) produceKafka(ctx context.Context, name string) error {
	defer l.sending.Add(-1)
	franz, err := l.dialKafka(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.StopProducerOnDataLossDetected())
	if err != nil {
		return err
	}
	defer franz.Close()
	err = l.produce(ctx, name, func(partition int32, value []byte, done func(int64, error)) error {
		franz.Produce(ctx, &kgo.Record{Topic: l.Topic, Partition: partition, Value: value}, func(r *kgo.Record, err error) { done(r.Offset, err) })
		return nil
	})
	if err != nil {
		return err
	}
	return franz.Flush(ctx)
}

func (l *load) consumeKafka(ctx context.Context, name string, read *atomic.Int64) error {
	franz, err := l.dialKafka(kgo.ConsumeTopics(l.Topic))
	if err != nil {
		return err
	}
	defer franz.Close()
	for {
		fetches := franz.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			l.Histories[record.Partition].Read(name, string(record.Value), record.Offset)
			read.Add(1)
		}
	}
}

func (l *load) dialKafka(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(l.kafkaOptions(options...)...)
}

// kafkaOptions shortens franz-go's waits, so that it is back at work between bursts of faults.
func (l *load) kafkaOptions(options ...kgo.Opt) []kgo.Opt {
	return append(options,
		kgo.SeedBrokers(l.addrs...),
		kgo.AlwaysRetryEOF(), // Else a broker that dies during a connection's first request fails the records.
		kgo.MetadataMinAge(250*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 250 * time.Millisecond }),
	)
}
