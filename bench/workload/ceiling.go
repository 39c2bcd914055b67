package workload

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/perf"
)

var sustainedLoad = rawLoad{recordBytes: kibibyte, batchBytes: 256 * kibibyte, partitions: 1, connections: 1, batchesInFlight: 128}

// sustainedRaw has EchoLog retain as much as the ceiling keeps, and times both once they are full.
func sustainedRaw(systems ...system.System) *workload {
	run := func(ctx context.Context, t *trial) (err error) {
		log := &rawLog{load: sustainedLoad}
		settings := map[string]string{"retention-bytes": strconv.FormatInt(system.RingBytes, 10), "segment-bytes": strconv.Itoa(largestSegmentBytes)}
		if log.topic, err = sustainedLoad.createTopic(ctx, t, client.TopicSpec{Name: "sustained", Settings: settings}); err != nil {
			return err
		}
		if err := log.connect(ctx, t); err != nil {
			return err
		}
		fullBytes := int64(system.RingBytes + 2*largestSegmentBytes)
		if t.settings.Quick {
			fullBytes = t.settings.MaxBytes
		}
		if err := log.fill(codec.AcksAll, trialPatience, fullBytes); err != nil {
			return err
		}
		result, err := t.timed(ctx, "produce", func(meter *perf.Meter) error {
			return log.producer.Produce(codec.AcksAll, t.duration, math.MaxInt64, meter)
		})
		// The ceiling answers nothing but produce requests.
		if err != nil || len(t.server.Brokers) == 0 {
			return err
		}
		log.sent.Add(result.Tally)
		return log.awaitCommitted(ctx)
	}
	shape := fmt.Sprintf("%s. The log keeps %s, and is full when the phase begins", sustainedLoad.shape(), size(system.RingBytes))
	return &workload{name: "sustained", shape: shape, systems: systems, sustained: true, run: run}
}
