package group

import (
	"context"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/server/group/rules"
)

// CommitInTransaction stores offsets that take effect if the producer's transaction of this number commits.
// The caller has verified that the group is part of that transaction.
func (c *Coordinator) CommitInTransaction(ctx context.Context, request codec.CommitOffsetsRequest, producer codec.Producer, number int64) error {
	if err := c.requireTransactions(); err != nil {
		return err
	}
	if err := c.checkPartitions(ctx, request.Offsets); err != nil {
		return err
	}
	return c.apply(ctx, request.Group, rules.CommitInTransaction{Commit: rules.Commit(request), Producer: producer, Number: number})
}

// EndOffsets promotes or drops the offsets that a transaction holds in a group, and returns nil once
// that is committed. It may be repeated, or come late, or find no offsets and no group.
func (c *Coordinator) EndOffsets(ctx context.Context, group string, marker codec.Marker) error {
	if err := c.requireTransactions(); err != nil {
		return err
	}
	return c.apply(ctx, group, rules.EndOffsets{Group: group, Marker: marker})
}

// DropOrphan drops offsets whose transaction will send no marker. It leaves those of a later one.
func (c *Coordinator) DropOrphan(ctx context.Context, orphan codec.PendingOffsets) error {
	return c.EndOffsets(ctx, orphan.Group, codec.Marker{Producer: orphan.Producer, Number: orphan.Number})
}

// Pending returns the transactions that hold offsets in the groups that this broker
// coordinates. It leaves out shards that cannot answer now.
func (c *Coordinator) Pending(ctx context.Context) (pending []codec.PendingOffsets) {
	for _, s := range c.shards.Led() {
		found, _ := query(ctx, s, func(state *rules.Shard) ([]codec.PendingOffsets, error) { return state.Pending(), nil })
		pending = append(pending, found...)
	}
	return pending
}

func (c *Coordinator) requireTransactions() error {
	return c.broker.View().FeatureLevel.Require(feature.Level2, "a transaction")
}
