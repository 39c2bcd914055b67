package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/echolog/echolog/bench/rawload"
	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/perf"
)

// Two trials of one build differ by more than 3%, as the machine's speed drifts. So two brokers
// run at once and take short turns, and the figure is the median of the ratios of adjacent turns.
const (
	// Each set has new topics, so that neither broker keeps the luckier pages.
	pairedSets, pairsPerSet = 6, 20
	turnsPerPhase           = 20
	// pairedBytes is what a turn of consuming reads.
	pairedBytes = 128 * mebibyte
)

var pairedShape = fmt.Sprintf("Raw frames on plain listeners, in %d pairs of turns with a broker of commit %.7s", pairedSets*pairsPerSet, system.BeforeSecurity)

// pairedPhases are named as in report.PairedPhases.
var pairedPhases = func() []pairedPhase {
	large := rawLoad{recordBytes: kibibyte, batchBytes: 256 * kibibyte, partitions: 1, connections: 1, batchesInFlight: 32}
	single := rawLoad{recordBytes: kibibyte, batchBytes: kibibyte, partitions: 1, connections: 64, batchesInFlight: 1}
	reading := large
	reading.consume = true
	return []pairedPhase{{large, rawload.Native{}}, {single, rawload.Native{}}, {single, rawload.Kafka{}}, {reading, rawload.Kafka{}}}
}()

type pairedPhase struct {
	load    rawLoad
	framing rawload.Framing
}

func besideBaseline(ctx context.Context, t *trial) error {
	sets, pairs := pairedSets, pairsPerSet
	if t.settings.Quick {
		sets, pairs = 1, 2
	}
	for i, phase := range pairedPhases {
		var ours, ratios []float64
		for set := range sets {
			turns, err := phase.runSet(ctx, t, set%2, pairs)
			if err := errors.Join(err, t.server.Clear(ctx), t.server.Baseline.Clear(ctx)); err != nil {
				return fmt.Errorf("%s: %w", report.PairedPhases[i], err)
			}
			for _, rates := range turns {
				ours, ratios = append(ours, rates[0]), append(ratios, rates[0]/rates[1])
			}
		}
		t.record(report.PairedPhases[i], report.ToBaseline, report.Median(ratios))
		t.record(report.PairedPhases[i], report.Throughput, report.Median(ours))
	}
	return nil
}

// runSet returns the rates of each pair of turns on new topics, ours and then the baseline's. first is the side that begins.
func (p pairedPhase) runSet(ctx context.Context, t *trial, first, pairs int) (turns [][2]float64, err error) {
	servers := [2]*system.Server{t.server, t.server.Baseline}
	var logs [2]*rawLog
	for _, side := range []int{first, 1 - first} {
		defer servers[side].Lend(servers[side].System)()
		if logs[side], err = p.open(ctx, &trial{server: servers[side], settings: t.settings}); err != nil {
			return nil, err
		}
	}
	turns = make([][2]float64, pairs)
	for pair := range turns {
		for _, side := range []int{(first + pair) % 2, (first + pair + 1) % 2} {
			if turns[pair][side], err = p.turn(ctx, logs[side], max(t.duration/turnsPerPhase, 20*time.Millisecond)); err != nil {
				return nil, err
			}
		}
	}
	return turns, nil
}

func (p pairedPhase) open(ctx context.Context, t *trial) (log *rawLog, err error) {
	spec := client.TopicSpec{Name: fmt.Sprintf("paired-%d", time.Now().UnixNano()), Replicas: 1}
	if !p.load.consume {
		spec.Settings = map[string]string{"retention-bytes": "64MiB", "segment-bytes": "64MiB"}
	}
	log = &rawLog{load: p.load}
	if log.topic, err = p.load.createTopic(ctx, t, spec); err != nil {
		return nil, err
	}
	log.topic.Framing = p.framing
	if err := log.connect(ctx, t); err != nil {
		return nil, err
	}
	if err := log.fill(codec.AcksAll, time.Second, min(pairedBytes, t.settings.MaxBytes)); err != nil || !p.load.consume {
		return log, err
	}
	return log, log.verify(ctx)
}

// turn returns its rate.
func (p pairedPhase) turn(ctx context.Context, log *rawLog, duration time.Duration) (megabytesPerSecond float64, err error) {
	meter := perf.NewMeter()
	if p.load.consume {
		err = rawload.Consume(ctx, log.topic, meter)
	} else {
		err = log.producer.Produce(codec.AcksAll, duration, math.MaxInt64, meter)
	}
	result := meter.Result()
	if err == nil && result.Bytes == 0 {
		err = errors.New("no record went through in a turn; raise --brief-seconds")
	}
	return result.MegabytesPerSecond, err
}
