package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/test/check"
)

// The topics that transactions write.
const (
	ledgerPlain     = "ledger-plain"
	ledgerRetained  = "ledger-retained"
	ledgerCompacted = "ledger-compacted"
)

// transactions is the part of a run that has them. It is empty in a cluster that starts at feature level 1.
type transactions struct {
	ledger         check.Transactions
	ledgered       []*stream
	transactionLog *stream
	ids            []*transactionalID
	// transactors counts the programs that run, and serial the transactions that they began.
	transactors int
	serial      int64
	ending      check.Ending
}

func (c *cluster) createLedger() {
	c.ledgered = []*stream{
		c.createTopic(ledgerPlain, 1, c.replicas, map[string]string{"retention-time": "unlimited"}),
		c.createTopic(ledgerRetained, 1, c.replicas, map[string]string{"retention-bytes": "2KiB", "retention-time": pick(c.world, "2s", "8s")}),
		c.createTopic(ledgerCompacted, 1, c.replicas, c.pickCompaction()),
	}
	c.transactionLog = c.createTopic(naming.TransactionsTopic, 1, c.replicas, map[string]string{"cleanup": "compact", "tombstone-time": "1s"})
}

func (c *cluster) startTransactions() {
	if c.transactionLog == nil {
		return
	}
	c.ids = []*transactionalID{{name: "new"}, {name: "old", old: true}}
	for _, id := range c.ids {
		c.startTransactor(id)
	}
	for _, s := range c.ledgered {
		c.startCommittedReader(s)
	}
	c.startTrimmer(c.ledgered[1])
}

// startCommittedReader is startConsumer for transactions.
func (c *cluster) startCommittedReader(s *stream) {
	reader, offset := c.newClient(s), int64(0)
	c.every(reader.process, 200*time.Millisecond, func() {
		if reader.refresh(); c.chance(0.02) {
			offset = c.random.Int64N(offset + 1)
		}
		from := offset
		reader.call(func(at *instance) func() {
			next, _ := c.readCommitted(at, s, from, pick[int32](c.world, 1, 1000, math.MaxInt32), c.chance(0.5)) // The next turn tries again.
			return func() {
				if offset == from {
					offset = next
				}
			}
		})
	})
}

// readCommitted fetches once, and returns the next offset. A raw read is a Kafka
// client's, which must pass over markers and aborted batches by itself.
func (c *cluster) readCommitted(at *instance, s *stream, from int64, maxBytes int32, raw bool) (next int64, err error) {
	partitions, release := at.broker.Fetch(at.life, codec.FetchRequest{MinBytes: 1, MaxBytes: maxBytes, Raw: raw, Partitions: []codec.FetchPartition{
		{Partition: s.id, LeaderEpoch: codec.NoEpoch, Offset: from, MaxBytes: maxBytes},
	}})
	defer release()
	fetched := partitions[0]
	if errors.Is(fetched.Err, errcode.OffsetOutOfRange) && from < fetched.StartOffset {
		return fetched.StartOffset, nil
	}
	if at.killed || fetched.Err != nil {
		return from, fetched.Err
	}
	c.ledger.Stable(s.String(), fetched.StartOffset, fetched.StableOffset)
	ranges := slices.SortedFunc(slices.Values(fetched.Aborted), func(a, b codec.AbortedRange) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborted := make(map[int64]bool)
	var records []check.Record
	next = from
	for batch := range c.batches(fetched.Batches...) {
		for ; len(ranges) > 0 && ranges[0].FirstOffset <= batch.LastOffset(); ranges = ranges[1:] {
			aborted[ranges[0].ProducerID] = true
		}
		next = batch.NextOffset()
		if marker, ok := batch.Marker(); ok && raw {
			aborted[marker.ID] = aborted[marker.ID] && marker.Commit
		} else if !batch.IsTransactional() || !aborted[batch.ProducerID()] {
			for r := range c.records(batch, from) {
				records = append(records, check.Record{Offset: r.Offset, Value: nameOf(r)})
			}
		}
	}
	if next > from {
		c.ledger.Read(map[bool]string{true: "a raw reader", false: "a native reader"}[raw], s.String(), from, next, records...)
	}
	return next, nil
}

func nameOf(r *codec.Record) string {
	if r.Value == nil && len(r.Headers) > 0 {
		return string(r.Headers[0].Value)
	}
	return string(r.Value)
}

func (w *world) decodeMarked(batch codec.Batch, from int64) (entries []check.Marked) {
	if marker, ok := batch.Marker(); ok {
		kind := map[bool]check.Marker{true: check.CommitMarker, false: check.AbortMarker}[marker.Commit]
		return []check.Marked{{Offset: batch.BaseOffset(), ProducerID: marker.ID, Marker: kind}}
	}
	for r := range w.records(batch, from) {
		entries = append(entries, check.Marked{Offset: r.Offset, ProducerID: batch.ProducerID(), Value: nameOf(r)})
	}
	return entries
}

// commitsResumed returns a test of whether each id has committed again.
func (c *cluster) commitsResumed() func() bool {
	goals := make(map[*transactionalID]int)
	for _, id := range c.ids {
		goals[id] = id.commits + 1
	}
	return func() bool {
		return !slices.ContainsFunc(c.ids, func(id *transactionalID) bool { return id.commits < goals[id] })
	}
}

func (c *cluster) leaderOf(s *stream) *instance {
	if id := c.stateOf(s).Leader.ID; id != codec.NoBroker && c.machines[id-1].serving() {
		return c.machines[id-1].running
	}
	return nil
}

// transactionsEnded returns nil once no program runs, and no coordinator, partition or group has anything open.
func (c *cluster) transactionsEnded() error {
	if c.transactionLog == nil {
		return nil
	}
	coordinator, groups := c.leaderOf(c.transactionLog), c.leaderOf(c.offsets)
	if c.transactors > 0 || coordinator == nil || groups == nil {
		return fmt.Errorf("%d programs run, or a coordinator is missing", c.transactors)
	}
	for _, m := range c.machines {
		if m.serving() {
			if open := m.running.broker.OpenTransactions(); len(open) > 0 {
				return fmt.Errorf("%w: broker %d has %+v", check.ErrStuck, m.id, open)
			}
		}
	}
	list, err := coordinator.transactions.List(coordinator.life)
	for _, t := range list.Transactions {
		if t.State == "Ongoing" || strings.HasPrefix(t.State, "Prepare") {
			return fmt.Errorf("%w: the coordinator has %+v", check.ErrStuck, t)
		}
	}
	c.ending.Offsets = make(map[string]int64)
	for _, id := range c.ids {
		offset, failure := stableOffset(groups, id.name)
		c.ending.Offsets[id.name], err = offset, errors.Join(err, failure)
	}
	return err
}

// readLedger reads each partition to its end in both ways, and notes how its leader says that it stands.
func (c *cluster) readLedger() error {
	c.ending.Partitions = nil
	for _, s := range c.ledgered {
		at := c.leaderOf(s)
		if at == nil {
			return fmt.Errorf("%s has no leader", s)
		}
		status := at.broker.PartitionStatus(s.id)
		if status.Err != nil {
			return status.Err
		}
		for _, raw := range []bool{false, true} {
			for offset := status.StartOffset; offset < status.HighWatermark; {
				next, err := c.readCommitted(at, s, offset, math.MaxInt32, raw)
				if next == offset || at.broker == nil {
					return errors.Join(fmt.Errorf("%w: a reader of %s stays at offset %d of %d", check.ErrStuck, s, offset, status.HighWatermark), err)
				}
				offset = next
			}
		}
		c.ending.Partitions = append(c.ending.Partitions, check.Partition{
			Name: s.String(), Compacted: s.topic == ledgerCompacted, Patched: s.damaged,
			StableOffset: status.StableOffset, EndOffset: status.HighWatermark,
		})
	}
	return nil
}

func (c *cluster) verifyLedger() error {
	if c.transactionLog == nil {
		return nil
	}
	for i, s := range c.ledgered {
		c.ending.Partitions[i].Replicas = s.marked
	}
	return c.ledger.Verify(c.ending)
}
