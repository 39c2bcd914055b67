package workload

import (
	"context"
	"time"

	"github.com/echolog/echolog/bench/rawload"
	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

const (
	idleShape       = "A new broker with one topic, then with connections that have each made one request"
	idleConnections = 5000

	heapSampleInterval = 25 * time.Millisecond
)

// heapLoad keeps more in flight than the broker's memory budget admits.
var heapLoad = rawLoad{recordBytes: kibibyte, batchBytes: 256 * kibibyte, partitions: 1, connections: 64, batchesInFlight: 32}

func idleMemory(ctx context.Context, t *trial) error {
	log, err := bulkLoad.open(ctx, t, "idle")
	if err != nil {
		return err
	}
	record := func(phase string) error {
		if err := harness.Sleep(ctx, t.duration/2); err != nil {
			return err
		}
		residentBytes, _, err := t.server.Resident()
		t.record(phase, report.Resident, float64(residentBytes)/1e6)
		return err
	}
	log.producer.Close()
	if err := record("no connections"); err != nil {
		return err
	}
	connections, err := rawload.NewProducer(ctx, log.topic, idleConnections, 1)
	if err != nil {
		return err
	}
	defer connections.Close()
	return record("5,000 connections")
}

func heapUnderLoad(ctx context.Context, t *trial) error {
	log, err := heapLoad.open(ctx, t, "heap")
	if err != nil {
		return err
	}
	for _, phase := range []struct {
		name string
		acks codec.Acks
	}{{"acks=all", codec.AcksAll}, {"acks=0", codec.AcksNone}} {
		var peakBytes float64
		sample := func(ctx context.Context) error {
			heapBytes, err := t.server.Metric(ctx, "go_memstats_heap_inuse_bytes")
			if err != nil {
				return err
			}
			peakBytes = max(peakBytes, heapBytes)
			return harness.Sleep(ctx, heapSampleInterval)
		}
		err := beside(ctx, sample, func() error {
			if err := log.fill(phase.acks, t.duration, t.settings.MaxBytes); err != nil {
				return err
			}
			return log.awaitCommitted(ctx)
		})
		if err == nil {
			err = sample(ctx)
		}
		if err != nil {
			return err
		}
		t.record(phase.name, report.PeakHeap, peakBytes/1e6)
	}
	return log.verify(ctx)
}
