package transaction

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/server/transaction/rules"
)

const scrapeTimeout = 250 * time.Millisecond

type counts struct {
	ended   [rules.Causes]atomic.Int64
	orphans atomic.Int64
}

// Stats is a snapshot of a Coordinator's gauges and counters.
type Stats struct {
	// Shards has the partitions of the transactions topic that this broker coordinates.
	Shards map[int32]rules.Usage
	// Ended counts decisions by their rules.Cause.
	Ended [rules.Causes]int64
	// Orphans counts those that were aborted in this broker's partitions and groups.
	Orphans int64
}

// Stats leaves out shards that are slow to answer, so that a scrape never hangs.
func (c *Coordinator) Stats() Stats {
	stats := Stats{Shards: make(map[int32]rules.Usage), Orphans: c.counts.orphans.Load()}
	for cause := range stats.Ended {
		stats.Ended[cause] = c.counts.ended[cause].Load()
	}
	for _, s := range c.shards.Led() {
		ctx, cancel := context.WithTimeout(c.ctx, scrapeTimeout)
		if usage, err := query(ctx, s, func(state *rules.Shard) (rules.Usage, error) { return state.Usage(), nil }); err == nil {
			stats.Shards[s.Partition()] = usage
		}
		cancel()
	}
	return stats
}
