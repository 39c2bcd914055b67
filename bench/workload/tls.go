package workload

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
)

const (
	// rereadBytes stay in the page cache of either system.
	rereadBytes = 1 << 30
	// quickTLSBytes bounds a phase of a quick run, whose JVMs are cold and encrypt a few MB a second.
	quickTLSBytes = 512 * kibibyte
)

func produceOverTLS(partitions int, systems ...system.System) *workload {
	w := keyedProduce(partitions, systems...)
	w.name, w.shape = fmt.Sprintf("tls-keyed-%d", partitions), w.shape+". Over TLS"
	return w
}

func consumeOverTLS(systems ...system.System) *workload {
	run := func(ctx context.Context, t *trial) error {
		log, err := openRetaining(ctx, t, 1, lateRetention)
		if err != nil {
			return err
		}
		fill := t.keyedLoad(time.Minute)
		fill.MaxBytes = cmp.Or(fill.MaxBytes, rereadBytes)
		if err := log.produce(ctx, fill, perf.NewMeter()); err != nil {
			return err
		}
		if err := t.warm(ctx, func(duration time.Duration) error { return log.reread(ctx, t, duration, perf.NewMeter()) }); err != nil {
			return err
		}
		_, err = t.timed(ctx, "consume", func(meter *perf.Meter) error { return log.reread(ctx, t, t.duration, meter) })
		return err
	}
	shape := fmt.Sprintf("franz-go reads %s of 1 KiB records from the page cache, again and again, with no producer. Over TLS", size(rereadBytes))
	return &workload{name: "tls-reader", shape: shape, systems: systems, sustained: true, short: true, run: run}
}

// reread reads the whole log, each time with a new client, until duration has passed.
func (l *keyedLog) reread(ctx context.Context, t *trial, duration time.Duration, meter *perf.Meter) error {
	pass := func() error {
		defer t.server.Lend(t.server.System)()
		receiver, err := l.topic.NewReceiver(0, 0)
		if err != nil {
			return err
		}
		return perf.Consume(ctx, receiver, l.sent.Records, meter)
	}
	var stored perf.Tally
	for end := time.Now().Add(duration); stored.Records == 0 || time.Now().Before(end); stored.Add(l.sent) {
		if err := pass(); err != nil {
			return err
		}
	}
	if read := meter.Result().Tally; read != stored {
		return fmt.Errorf("what was read (%+v) is not what was acknowledged (%+v)", read, stored)
	}
	return nil
}
