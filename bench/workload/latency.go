package workload

import (
	"context"
	"errors"
	"time"

	"github.com/echolog/echolog/bench/rawload"
	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/perf"
)

const (
	tailShape       = "The load of client-1KiB, with a consumer that reads it as it is committed"
	latencyShape    = "The load of client-1KiB at half the rate of its fastest peer that syncs, from when a record was due until a consumer has it"
	coldReaderShape = "The latency workload, while another topic is evicted from the page cache and read at full speed, over and over"

	endToEnd        = "produce to consume"
	deliveryTimeout = time.Minute
	paceWorkload    = "client-1KiB"
)

var bulkLoad = rawLoad{recordBytes: kibibyte, batchBytes: 256 * kibibyte, partitions: 1, connections: 1, batchesInFlight: 32}

// follow times a load from its producer to a consumer at the tail.
func follow(ctx context.Context, t *trial, load perf.Load) (perf.Result, error) {
	topic, senders, err := batched(kibibyte).open(ctx, t)
	if err != nil {
		return perf.Result{}, err
	}
	receiver, err := t.server.NewReceiver(ctx, topic)
	if err != nil {
		return perf.Result{}, err
	}
	return t.timed(ctx, endToEnd, func(meter *perf.Meter) error {
		return perf.Latency(ctx, senders, receiver, load, deliveryTimeout, meter)
	})
}

func consumeAtTail(ctx context.Context, t *trial) error {
	_, err := follow(ctx, t, batched(kibibyte).load(t.duration, t.settings.MaxBytes))
	return err
}

// latencyLoad takes its pace from the first round, and keeps it for the others.
type latencyLoad struct {
	results          *report.Results
	peer             string
	recordsPerSecond float64
}

func (*latencyLoad) needs(workload string, on system.System) bool {
	return workload == paceWorkload && on.Peer && on.Syncs
}

func (l *latencyLoad) choosePace() {
	if l.peer != "" {
		return
	}
	// An earlier piece of the run may have chosen, and more rounds may since have changed who is fastest.
	if l.peer, _ = l.results.FastestPeer("latency", endToEnd, true); l.peer == "" {
		l.peer, _ = l.results.FastestPeer(paceWorkload, "produce", true)
	}
	l.recordsPerSecond = l.results.First(report.Key{Workload: paceWorkload, System: l.peer, Phase: "produce"}, report.RecordRate) / 2
}

func (l *latencyLoad) admits(on system.System) bool {
	l.choosePace()
	return !on.Peer || on.Name == l.peer
}

func (l *latencyLoad) alone(ctx context.Context, t *trial) error {
	if l.choosePace(); l.peer == "" {
		return errors.New("no peer that syncs has been measured, so there is no rate to send at")
	}
	// The rate bounds the bytes.
	warmup := t.duration / 4
	load := batched(kibibyte).load(warmup+t.duration, 0)
	load.RecordsPerSecond, load.Warmup = l.recordsPerSecond, warmup
	result, err := follow(ctx, t, load)
	if err != nil {
		return err
	}
	if result.Latency == nil {
		return errors.New("every record was due during the warm-up; raise --brief-seconds")
	}
	t.record(endToEnd, report.P999, result.Latency.P999)
	t.record(endToEnd, report.OfferedRecords, l.recordsPerSecond)
	return nil
}

func (l *latencyLoad) besideColdReader(ctx context.Context, t *trial) error {
	old, err := bulkLoad.open(ctx, t, "old")
	if err != nil {
		return err
	}
	if err := old.fill(codec.AcksAll, t.duration, t.settings.MaxBytes/2); err != nil {
		return err
	}
	readCold := func(ctx context.Context) error {
		if err := t.server.Evict(); err != nil {
			return err
		}
		return rawload.Verify(ctx, old.topic, old.sent)
	}
	return beside(ctx, readCold, func() error { return l.alone(ctx, t) })
}
