package broker

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/replica"
)

const (
	// scrubDelay lets a starting broker open its logs and take its roles first.
	scrubDelay = 2 * time.Second
	// After a pass the scrub rests for restFactor times as long, within these bounds,
	// so that a broker with little data is not reading it all the time.
	restFactor                 = 4
	minScrubRest, maxScrubRest = 10 * time.Second, time.Hour
	// minChargeBytes is what the smallest read counts for, since it costs a seek and several calls.
	minChargeBytes = 32 << 10
	// minScrubSleep keeps a high rate from setting a timer for each read.
	minScrubSleep = 10 * time.Millisecond
)

// ScrubStats says what the scrub has done since the broker started.
type ScrubStats struct {
	ReadBytes, Passes int64
}

// scrubber paces all reads for a scrub: this broker's, and those for other leaders' comparisons.
type scrubber struct {
	mu sync.Mutex
	// paidAt is when the rate will have made up for the reads so far.
	paidAt time.Time
	stats  ScrubStats
}

// ScrubStats does not block.
func (b *Broker) ScrubStats() ScrubStats {
	b.scrubber.mu.Lock()
	defer b.scrubber.mu.Unlock()
	return b.scrubber.stats
}

// paceScrub waits for as long as a read takes at the scrub rate.
func (b *Broker) paceScrub(ctx context.Context, sizeBytes int) error {
	if b.config.ScrubRate <= 0 {
		return ctx.Err() // The leader that asks has a rate of its own.
	}
	s, now := &b.scrubber, time.Now()
	s.mu.Lock()
	if s.paidAt.Before(now) {
		s.paidAt = now
	}
	s.paidAt = s.paidAt.Add(time.Duration(max(sizeBytes, minChargeBytes)) * time.Second / time.Duration(b.config.ScrubRate))
	s.stats.ReadBytes += int64(sizeBytes)
	wait := s.paidAt.Sub(now)
	s.mu.Unlock()
	if wait < minScrubSleep {
		return ctx.Err()
	}
	return sleep(ctx, wait)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// scrub reads every log again and again, so that damage is mended while other copies are sound.
func (b *Broker) scrub(ctx context.Context) {
	for rest := scrubDelay; b.config.ScrubRate > 0 && sleep(ctx, rest) == nil; {
		began := time.Now()
		b.scrubOnce(ctx)
		rest = min(max(restFactor*time.Since(began), minScrubRest), maxScrubRest)
	}
}

// scrubSome works through partitions until a log hangs or closes. It leaves that
// one behind, with the connections that it may be using, and returns the rest.
func (b *Broker) scrubSome(ctx context.Context, partitions []*replica.Partition) (rest []*replica.Partition) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	others := b.newReplicaConns(ctx)
	pace := func(sizeBytes int) error { return b.paceScrub(ctx, sizeBytes) }
	for i, p := range partitions {
		done := make(chan error, 1)
		b.maintenance.Go(func() { done <- p.Scrub(others.askRange, pace) })
		select {
		case <-p.Unreadable():
			return partitions[i+1:]
		case err := <-done:
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				b.config.Logger.Warn("the scrub cannot read a log, and tries again in its next pass", "error", err)
			}
		}
	}
	return nil
}

func (b *Broker) scrubOnce(ctx context.Context) {
	partitions := slices.Collect(maps.Values(b.Cluster().Partitions))
	// A broker that restarts more often than a pass takes must not always miss the same logs.
	rand.Shuffle(len(partitions), func(i, j int) { partitions[i], partitions[j] = partitions[j], partitions[i] })
	for len(partitions) > 0 {
		partitions = b.scrubSome(ctx, partitions)
	}
	b.scrubber.mu.Lock()
	defer b.scrubber.mu.Unlock()
	b.scrubber.stats.Passes++
}
