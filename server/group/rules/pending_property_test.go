package rules

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// ledger is the model of offsets: every commit that was taken, in order of
// arrival. A partition's offset is that of its last entry that has taken effect.
type ledger struct {
	entries []entry
	// ended has the last number of each producer whose marker was delivered.
	ended   [3]int64
	endedAt [3]time.Time
	// delayed are requests that the network may bring again.
	delayed []Event
}

type entry struct {
	codec.GroupOffset
	// number is 0 once the entry has taken effect.
	producer, number int64
}

func (l *ledger) add(commit Commit, producer, number int64) {
	for _, o := range commit.Offsets {
		l.entries = append(l.entries, entry{o, producer, number})
	}
}

func (l *ledger) state() (committed map[int32]int64, unstable []int32) {
	committed = map[int32]int64{}
	for _, e := range l.entries {
		if e.number == 0 {
			committed[e.Partition] = e.Offset
		} else {
			unstable = append(unstable, e.Partition)
		}
	}
	slices.Sort(unstable)
	return committed, slices.Compact(unstable)
}

// transact has a producer commit offsets or end its transaction, or repeats an old request.
func (c *crowd) transact(who codec.GroupMember) {
	producer := c.random.Int64N(int64(len(c.ended)))
	x := c.txn(producer, c.ended[producer]+1)
	var event Event
	switch n := c.random.IntN(10); {
	case n < 2 && len(c.delayed) > 0:
		event = c.delayed[max(len(c.delayed)-1-c.random.IntN(8), 0)]
	case n < 5:
		event = EndOffsets{Group: "g", Marker: codec.Marker{Producer: codec.Producer{ID: producer}, Number: x.number, Commit: c.random.IntN(3) > 0}}
	case n < 8:
		who = newcomer
		fallthrough
	default:
		event = x.holding(commitOf(who, []int64{c.random.Int64N(1000), c.random.Int64N(1000), c.random.Int64N(1000)}[:1+c.random.IntN(3)]...))
	}
	c.delayed = append(c.delayed, event)
	switch event := event.(type) {
	case CommitInTransaction:
		c.deliverCommit(event)
	case EndOffsets:
		require.NoError(c.t, c.do(event))
		require.LessOrEqual(c.t, c.writes, 1)
		c.settleEntries(event.Marker)
	}
}

func (c *crowd) deliverCommit(e CommitInTransaction) {
	late := e.Number <= c.ended[e.Producer.ID]
	if late && c.now.Sub(c.endedAt[e.Producer.ID]) >= endingTime {
		return // Its timeout has long passed.
	}
	switch err := c.do(e); {
	case late:
		require.ErrorIs(c.t, err, errcode.InvalidTransactionState)
	case err == nil:
		c.add(e.Commit, e.Producer.ID, e.Number)
		require.True(c.t, e.Generation < 0 || e.Generation == c.describe().Generation, "an old generation committed")
	}
}

func (c *crowd) settleEntries(marker codec.Marker) {
	if marker.Number <= c.ended[marker.ID] {
		return
	}
	c.ended[marker.ID], c.endedAt[marker.ID] = marker.Number, c.now
	for i, e := range c.entries {
		if marker.Commit && e.producer == marker.ID {
			c.entries[i].number = 0
		}
	}
	c.entries = slices.DeleteFunc(c.entries, func(e entry) bool { return e.producer == marker.ID && e.number != 0 })
}

func (c *crowd) checkOffsets() {
	committed, unstable := c.state()
	stored := map[int32]int64{}
	for _, o := range c.shard.Offsets("g") {
		stored[o.Partition] = o.Offset
	}
	require.Equal(c.t, committed, stored)
	require.Equal(c.t, unstable, c.unstable())
}
