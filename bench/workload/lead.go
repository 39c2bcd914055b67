package workload

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/echolog/echolog/internal/perf"
)

// lead is a Sender of 1 KiB records that stays within some bytes of a reader.
type lead struct {
	sender    perf.Sender
	room      *semaphore.Weighted
	maxBytes  int64
	sentBytes atomic.Int64
	readBytes int64
	// caughtUp ends once the producer has ended and the reader has all that it sent.
	caughtUp context.Context
}

func newLead(sender perf.Sender, maxBytes int64) *lead {
	return &lead{sender: sender, room: semaphore.NewWeighted(maxBytes), maxBytes: maxBytes}
}

func (l *lead) Send(ctx context.Context, values [][]byte, done func(error)) error {
	sizeBytes := int64(len(values)) * kibibyte
	if err := l.room.Acquire(ctx, sizeBytes); err != nil {
		return err
	}
	l.sentBytes.Add(sizeBytes)
	return l.sender.Send(ctx, values, done)
}

// run produces to the log beside a reader, which calls read. It fails unless that got exactly what was acknowledged.
func (l *lead) run(ctx context.Context, log *keyedLog, duration time.Duration, reader func(context.Context) (perf.Tally, error)) error {
	group, ctx := errgroup.WithContext(ctx)
	var catchUp context.CancelFunc
	l.caughtUp, catchUp = context.WithCancel(context.WithoutCancel(ctx))
	defer catchUp()
	var received perf.Tally
	group.Go(func() (err error) {
		received, err = reader(ctx)
		return err
	})
	acknowledged := perf.NewMeter()
	group.Go(func() error {
		if err := perf.Produce(ctx, []perf.Sender{l}, keyedLoad(duration), acknowledged); err != nil {
			return err
		}
		defer catchUp()
		return l.room.Acquire(ctx, l.maxBytes)
	})
	err := group.Wait()
	sent := acknowledged.Result().Tally
	log.sent.Add(sent)
	if err == nil && received != sent {
		err = fmt.Errorf("what was received (%+v) is not what was acknowledged (%+v)", received, sent)
	}
	return err
}

// read meters records until it has caught up with the producer's end.
func (l *lead) read(ctx context.Context, receiver perf.Receiver, meter *perf.Meter) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(l.caughtUp, stop)()
	var tally perf.Tally
	count := tally.Count
	for {
		tally = perf.Tally{}
		if err := receiver.Receive(ctx, count); err != nil {
			if l.caughtUp.Err() != nil {
				return nil
			}
			return err
		}
		meter.Count(tally)
		if l.readBytes += tally.Bytes; l.readBytes > l.sentBytes.Load() {
			return errors.New("more was received than was sent")
		}
		l.room.Release(tally.Bytes)
	}
}
