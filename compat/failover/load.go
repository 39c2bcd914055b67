//go:build linux

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/drill"
)

// sendInterval is the time between one producer's records. They go to the partitions in turn.
const sendInterval = 5 * time.Millisecond

// load is an idempotent acks=all producer of each protocol, with its client's default settings.
type load struct {
	*drill.Round
	native, kafka *producer
	refreshes     refreshWatch

	fail     context.CancelCauseFunc
	draining chan struct{}
	sending  sync.WaitGroup
}

// producer times each record from the call that sends it to its acknowledgement.
type producer struct {
	name string
	// hand gives a value to the client, which calls done with the outcome.
	hand  func(partition int32, value []byte, done func(offset int64, err error)) error
	close func()

	order sync.Mutex // held while a record enters the history and the client
	sent  int

	mu          sync.Mutex
	longestWait time.Duration
}

// startLoad returns a context that ends at a client's first error.
func startLoad(ctx context.Context, round *drill.Round, addrs []string) (context.Context, *load, error) {
	native, err := round.Client.NewProducer(ctx, round.Topic, client.ProducerConfig{Acks: client.AcksAll})
	if err != nil {
		return nil, nil, err
	}
	l := &load{Round: round, draining: make(chan struct{})}
	franz, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.StopProducerOnDataLossDetected(), kgo.WithHooks(&l.refreshes))
	if err != nil {
		native.Close()
		return nil, nil, err
	}
	ctx, l.fail = context.WithCancelCause(ctx)
	l.native = &producer{name: "native client", close: native.Close, hand: func(partition int32, value []byte, done func(int64, error)) error {
		return native.SendTo(ctx, partition, &client.Record{Value: value}, func(ack client.Ack, err error) { done(ack.Offset, err) })
	}}
	l.kafka = &producer{name: "franz-go", close: franz.Close, hand: func(partition int32, value []byte, done func(int64, error)) error {
		franz.Produce(ctx, &kgo.Record{Topic: round.Topic, Partition: partition, Value: value}, func(r *kgo.Record, err error) { done(r.Offset, err) })
		return nil
	}}
	for _, p := range l.producers() {
		l.sending.Go(func() { l.keepSending(ctx, p) })
	}
	return ctx, l, nil
}

func (l *load) producers() []*producer { return []*producer{l.native, l.kafka} }

func (l *load) keepSending(ctx context.Context, p *producer) {
	ticker := time.NewTicker(sendInterval)
	defer ticker.Stop()
	for partition := int32(0); ; partition = (partition + 1) % partitions {
		select {
		case <-ticker.C:
			l.send(p, partition, func() {})
		case <-l.draining:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (l *load) send(p *producer, partition int32, acknowledged func()) {
	began := time.Now()
	p.order.Lock()
	defer p.order.Unlock()
	p.sent++
	value, history := fmt.Sprint(p.name, " ", p.sent), l.Histories[partition]
	history.Sent(p.name, value)
	err := p.hand(partition, []byte(value), func(offset int64, err error) {
		if err != nil {
			l.fail(fmt.Errorf("%s: %w", value, err))
			return
		}
		p.noteWait(time.Since(began))
		history.Acknowledged(value, offset)
		acknowledged()
	})
	if err != nil {
		l.fail(fmt.Errorf("%s: %w", value, err))
	}
}

// writeEverywhere sends one record to each partition at once. The result waits until all are
// acknowledged, and with them all that the producer sent earlier.
func (l *load) writeEverywhere(p *producer) (wait func(context.Context) error) {
	acks := make(chan struct{}, partitions)
	for partition := range int32(partitions) {
		l.send(p, partition, func() { acks <- struct{}{} })
	}
	return func(ctx context.Context) error {
		return l.Await(ctx, p.name+" to write to every partition", func(context.Context) error {
			if len(acks) < partitions {
				return fmt.Errorf("%d of %d acknowledged", len(acks), partitions)
			}
			return nil
		})
	}
}

func (l *load) awaitWritesEverywhere(ctx context.Context) error {
	for _, p := range l.producers() {
		if err := l.writeEverywhere(p)(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *producer) noteWait(wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.longestWait = max(p.longestWait, wait)
}

// takeLongestWait covers the records acknowledged since the last call.
func (p *producer) takeLongestWait() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	longest := p.longestWait
	p.longestWait = 0
	return longest
}

// drain stops sending, and waits until all that was sent is acknowledged.
func (l *load) drain(ctx context.Context) error {
	close(l.draining)
	l.sending.Wait()
	return l.awaitWritesEverywhere(ctx)
}

func (l *load) stop() {
	l.fail(nil)
	l.sending.Wait()
	for _, p := range l.producers() {
		p.close()
	}
}

// awaitPreferredLeaders waits until the cluster is healthy and has no handover left to make.
func (l *load) awaitPreferredLeaders(ctx context.Context) (topic client.Topic, err error) {
	err = l.Await(ctx, "every partition to have its preferred leader and a full ISR", func(ctx context.Context) error {
		if topic, err = l.Client.Topic(ctx, l.Topic); err != nil {
			return err
		}
		for _, p := range topic.Partitions {
			if p.Leader != p.Replicas[0] || len(p.ISR) != len(p.Replicas) {
				return fmt.Errorf("%+v", p)
			}
		}
		return nil
	})
	if err != nil {
		return topic, err
	}
	return topic, l.awaitWritesEverywhere(ctx)
}
