package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
)

const clientBatchBytes = 256 * kibibyte

// clientLoad is records sent to one partition through a system's own client.
type clientLoad struct {
	recordBytes, batchBytes int
	clients, inFlightBytes  int
}

func batched(recordBytes int) clientLoad {
	return clientLoad{recordBytes: recordBytes, batchBytes: clientBatchBytes, clients: 1, inFlightBytes: 8 * mebibyte}
}

func (l clientLoad) on(name string, systems ...system.System) *workload {
	shape := fmt.Sprintf("Each system's own client, %s records, one partition. Batch: %s. Clients: %d. In flight: %s",
		size(l.recordBytes), size(l.batchBytes), l.clients, size(l.inFlightBytes))
	return &workload{name: name, shape: shape, systems: systems, run: l.run}
}

func (l clientLoad) load(duration time.Duration, maxBytes int64) perf.Load {
	return perf.Load{
		Pool: perf.RandomPool(l.recordBytes), BatchBytes: l.batchBytes, InFlightBytes: l.inFlightBytes,
		Duration: duration, MaxBytes: maxBytes,
	}
}

// open creates a topic, whose name is new even to a server that outlives the run.
func (l clientLoad) open(ctx context.Context, t *trial) (system.Topic, []perf.Sender, error) {
	topic := system.Topic{Name: fmt.Sprintf("bench-%d", time.Now().UnixNano()), Partitions: 1, BatchBytes: clientBatchBytes}
	if err := t.server.Create(ctx, topic); err != nil {
		return topic, nil, err
	}
	senders := make([]perf.Sender, l.clients)
	for i := range senders {
		var err error
		if senders[i], err = t.server.NewSender(ctx, topic); err != nil {
			return topic, nil, err
		}
	}
	return topic, senders, nil
}

func (l clientLoad) run(ctx context.Context, t *trial) error {
	topic, senders, err := l.open(ctx, t)
	if err != nil {
		return err
	}
	duration, maxBytes := t.duration, t.settings.MaxBytes
	warmup := perf.NewMeter()
	if err := perf.Produce(ctx, senders, l.load(duration/warmupShare, maxBytes/warmupShare), warmup); err != nil {
		return err
	}
	load := l.load(duration, maxBytes)
	produced, err := t.timed(ctx, "produce", func(meter *perf.Meter) error { return perf.Produce(ctx, senders, load, meter) })
	if err != nil {
		return err
	}
	sent := produced.Tally
	sent.Add(warmup.Result().Tally)
	// The receiver is opened on the clock, since it begins to fetch at once.
	_, err = t.timed(ctx, "consume", func(meter *perf.Meter) error { return consumeExactly(ctx, t, topic, sent, meter) })
	return err
}

func consumeExactly(ctx context.Context, t *trial, topic system.Topic, sent perf.Tally, meter *perf.Meter) error {
	receiver, err := t.server.NewReceiver(ctx, topic)
	if err != nil {
		return err
	}
	err = perf.Consume(ctx, receiver, sent.Records, meter)
	if stored := meter.Result().Tally; stored != sent {
		return errors.Join(fmt.Errorf("what is stored (%+v) is not what was acknowledged (%+v)", stored, sent), err)
	}
	return err
}
