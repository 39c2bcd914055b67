package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/internal/perf"
)

const (
	// The Java client sets a whole batch aside for each partition, so several of each must fit its buffer.
	javaBatchBytes  = 64 * kibibyte
	javaReportEvery = 100 * time.Millisecond
	// javaWarmupShare is the part of a phase's time that the client's own JVM gets to warm up.
	javaWarmupShare = 5
)

func javaProduce(partitions int, systems ...system.System) *workload {
	run := func(ctx context.Context, t *trial) error {
		log, err := openKeyed(ctx, t, partitions)
		if err != nil {
			return err
		}
		acknowledged, err := timeJava(ctx, t, log.topic)
		if err != nil {
			return err
		}
		// What was in flight when the tool was killed may be stored too.
		stored, err := log.topic.Stored(ctx)
		if err == nil && stored < log.sent.Records+acknowledged {
			err = fmt.Errorf("%d records were acknowledged, and the end offsets add up to %d", log.sent.Records+acknowledged, stored)
		}
		return err
	}
	shape := fmt.Sprintf("Kafka's ProducerPerformance at full speed, 1 KiB records with random keys. Partitions: %d. Linger: %v. Batch: %s. Buffer: %s",
		partitions, system.Linger, size(javaBatchBytes), size(keyedInFlightBytes))
	return &workload{name: fmt.Sprintf("java-%d", partitions), shape: shape, systems: systems, sustained: true, short: true, once: true, run: run}
}

func timeJava(ctx context.Context, t *trial, topic *system.KeyedTopic) (acknowledged int64, err error) {
	if err := t.prepare("produce"); err != nil {
		return 0, err
	}
	load := system.JavaLoad{RecordBytes: kibibyte, BatchBytes: javaBatchBytes, BufferBytes: keyedInFlightBytes, ReportEvery: javaReportEvery}
	producer, err := topic.StartJavaProducer(ctx, load)
	if err != nil {
		return 0, err
	}
	defer producer.Stop()
	t.clientPID = producer.PID()
	count := func(duration time.Duration, meter *perf.Meter) error {
		for began := time.Now(); time.Since(began) < duration; {
			records, err := producer.Next()
			if err != nil {
				return err
			}
			meter.Count(perf.Tally{Records: records, Bytes: records * kibibyte})
		}
		return nil
	}
	if _, err := producer.Next(); err != nil {
		return 0, err
	}
	if err := count(t.duration/javaWarmupShare, perf.NewMeter()); err != nil {
		return 0, err
	}
	if err := t.warm(ctx, func(duration time.Duration) error { return count(duration, perf.NewMeter()) }); err != nil {
		return 0, err
	}
	_, err = t.measure(ctx, "produce", func(meter *perf.Meter) error { return count(t.duration, meter) })
	return producer.Acknowledged, err
}
