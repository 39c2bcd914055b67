package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
)

const (
	pacedRecordsPerSecond = 10_000
	pacedShape            = "At %s, from when a record was due until a consumer has it: %s"

	// latencyPartitions is the size of the topic whose latency is compared with Kafka's.
	latencyPartitions = 100
)

func paced(partitions int, systems ...system.System) *workload {
	return &workload{
		name: fmt.Sprintf("paced-%d", partitions), shape: fmt.Sprintf(pacedShape, "10,000 records/s", keyedShape(partitions)), systems: systems, sustained: true, short: true,
		run: func(ctx context.Context, t *trial) error { return timePaced(ctx, t, partitions, pacedRecordsPerSecond) },
	}
}

// pacedByKafka takes its pace from the first round, so that all rounds have the same.
func pacedByKafka(results *report.Results, systems ...system.System) *workload {
	top := report.Key{Workload: fmt.Sprintf("keyed-%d", latencyPartitions), System: system.Kafka3.Name, Phase: "produce"}
	return &workload{
		name: "paced-half", shape: fmt.Sprintf(pacedShape, "half of Kafka's rate in "+top.Workload, keyedShape(latencyPartitions)), systems: systems, sustained: true, short: true,
		needs: func(workload string, on system.System) bool { return workload == top.Workload && on.Name == top.System },
		run: func(ctx context.Context, t *trial) error {
			rate := results.First(top, report.RecordRate)
			if math.IsNaN(rate) {
				return errors.New("there is no rate to send at, since Kafka's has not been measured")
			}
			return timePaced(ctx, t, latencyPartitions, rate/2)
		},
	}
}

func timePaced(ctx context.Context, t *trial, partitions int, recordsPerSecond float64) error {
	log, receiver, err := openFollowed(ctx, t, partitions)
	if err != nil {
		return err
	}
	follow := func(duration time.Duration, meter *perf.Meter) error {
		load := keyedLoad(duration)
		load.RecordsPerSecond = recordsPerSecond
		return log.follow(ctx, receiver, load, meter)
	}
	if err := t.warm(ctx, func(duration time.Duration) error { return follow(duration, perf.NewMeter()) }); err != nil {
		return err
	}
	result, err := t.timed(ctx, endToEnd, func(meter *perf.Meter) error { return follow(t.duration, meter) })
	if err != nil {
		return err
	}
	t.record(endToEnd, report.P999, result.Latency.P999)
	t.record(endToEnd, report.OfferedRecords, recordsPerSecond)
	return log.verify(ctx)
}

// openFollowed returns a topic, and a consumer that has reached its end.
func openFollowed(ctx context.Context, t *trial, partitions int) (*keyedLog, perf.Receiver, error) {
	log, err := openKeyed(ctx, t, partitions)
	if err != nil {
		return nil, nil, err
	}
	receiver, err := log.catchUp(ctx)
	return log, receiver, err
}

func (l *keyedLog) catchUp(ctx context.Context) (perf.Receiver, error) {
	receiver, err := l.topic.NewReceiver(0, 0)
	if err != nil {
		return nil, err
	}
	return receiver, perf.Consume(ctx, receiver, l.sent.Records, perf.NewMeter())
}

// follow meters records from when they were due until the receiver has them.
func (l *keyedLog) follow(ctx context.Context, receiver perf.Receiver, load perf.Load, meter *perf.Meter) error {
	err := perf.Latency(ctx, []perf.Sender{l.sender}, receiver, load, deliveryTimeout, meter)
	l.sent.Add(meter.Result().Tally)
	return err
}
