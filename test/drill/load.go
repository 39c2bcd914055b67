package drill

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

const (
	loadPartitions = 3 // so that every broker leads one
	loadProducers  = 2
	// Each producer sends one record to each partition every sendInterval, and stops
	// after maxRounds, which bounds the history even if the scenario hangs.
	sendInterval = 5 * time.Millisecond
	maxRounds    = 200_000
	// progressRecords is how many fresh records of each partition count as writes flowing.
	progressRecords = 100
)

// load is pipelined acks=all producers and a consumer at the tail. They retry as any
// application's would, and an error that reaches one of them fails the scenario.
type load struct {
	*run
	fail      context.CancelCauseFunc
	draining  atomic.Bool
	producers sync.WaitGroup
	consumers sync.WaitGroup

	mu          sync.Mutex
	slowestSend time.Duration
}

// startLoad returns a context that ends at a client's first error.
func (r *run) startLoad(ctx context.Context) (context.Context, *load) {
	l := &load{run: r}
	ctx, l.fail = context.WithCancelCause(ctx)
	for i := range loadProducers {
		name := fmt.Sprint("producer-", i+1)
		l.producers.Go(func() {
			if err := l.produce(ctx, name); err != nil {
				l.fail(fmt.Errorf("%s: %w", name, err))
			}
		})
	}
	l.consumers.Go(func() {
		l.fail(fmt.Errorf("consumer: %w", r.consume(ctx, "live consumer", func([]int64) bool { return false })))
	})
	return ctx, l
}

func (l *load) produce(ctx context.Context, name string) error {
	producer, err := l.client.NewProducer(ctx, l.topic, client.ProducerConfig{Acks: client.AcksAll})
	if err != nil {
		return err
	}
	defer producer.Close()
	for round := 0; round < maxRounds && !l.draining.Load(); round++ {
		for partition, history := range l.histories {
			value, sent := fmt.Sprintf("%s-partition-%d-record-%d", name, partition, round), time.Now()
			history.Sent(name, value)
			err := producer.SendTo(ctx, int32(partition), &client.Record{Value: []byte(value)}, func(ack client.Ack, err error) {
				if err != nil {
					l.fail(fmt.Errorf("%s: %w", value, err))
					return
				}
				history.Acknowledged(value, ack.Offset)
				l.noteSendTime(time.Since(sent))
			})
			if err != nil {
				return err
			}
		}
		if err := harness.Sleep(ctx, sendInterval); err != nil {
			return err
		}
	}
	return producer.Flush(ctx)
}

func (l *load) noteSendTime(took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slowestSend = max(l.slowestSend, took)
}

// awaitProgress waits until, on every partition, records sent from now on are acknowledged and read.
func (l *load) awaitProgress(ctx context.Context, when string) error {
	var goals [loadPartitions]int
	for partition, history := range l.histories {
		goals[partition] = history.Counts().Sent + progressRecords
	}
	if err := l.awaitCounts(ctx, "writes "+when, goals); err != nil {
		return err
	}
	totals := l.totals()
	l.say("writes and reads flow %s: %d acknowledged, %d read", when, totals.Acknowledged, totals.Read)
	return nil
}

func (l *load) awaitCounts(ctx context.Context, what string, goals [loadPartitions]int) error {
	return await(ctx, what, func(context.Context) error {
		for partition, history := range l.histories {
			if counts := history.Counts(); min(counts.Acknowledged, counts.Read) < goals[partition] {
				return fmt.Errorf("partition %d has %+v, short of %d", partition, counts, goals[partition])
			}
		}
		return nil
	})
}

// finish stops sending, and waits until all that was sent is acknowledged and read.
func (l *load) finish(ctx context.Context) error {
	l.draining.Store(true)
	l.producers.Wait()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	var goals [loadPartitions]int
	for partition, history := range l.histories {
		goals[partition] = history.Counts().Acknowledged
	}
	if err := l.awaitCounts(ctx, "the consumer to reach the end", goals); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.say("stopped the load: %d acknowledged, the slowest after %.2fs", l.totals().Acknowledged, l.slowestSend.Seconds())
	return nil
}

// abort ends the load's goroutines, wherever they are.
func (l *load) abort() {
	l.fail(nil)
	l.producers.Wait()
	l.consumers.Wait()
}
