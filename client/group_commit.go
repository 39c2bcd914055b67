package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// maxOffsetsPerCommit keeps a commit within codec.MaxJSONRequestBytes.
const maxOffsetsPerCommit = 2048

// Commit says that the program has finished with all that Poll has returned,
// and waits until the group has that for good. It rides through rebalances and
// failovers, and fails with ErrPartitionsLost if the member was dropped.
func (g *GroupConsumer) Commit(ctx context.Context) error {
	if err := g.commit(ctx, g.finishPolled()); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.news.lost) > 0 {
		return ErrPartitionsLost
	}
	return nil
}

// CommitOffsets is Commit for part of what Poll has returned. Each offset is
// that of the last finished record plus one. It never moves an offset back, so
// workers may call it in any order: to go back, Seek and Commit. If an offset
// is refused, none moves.
func (g *GroupConsumer) CommitOffsets(ctx context.Context, offsets map[TopicPartition]int64) error {
	finished, err := g.finishAt(offsets)
	if err != nil {
		return err
	}
	return g.commit(ctx, finished)
}

// finishPolled notes every position as finished, and returns those that are not committed.
func (g *GroupConsumer) finishPolled() (uncommitted []*ownedPartition) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.consumer.mu.Lock()
	defer g.consumer.mu.Unlock()
	for partition, owned := range g.owned {
		if p := g.consumer.find(partition); p != nil {
			owned.finished = p.position
		}
		if owned.finished != owned.committed {
			uncommitted = append(uncommitted, owned)
		}
	}
	return uncommitted
}

func (g *GroupConsumer) finishAt(offsets map[TopicPartition]int64) (finished []*ownedPartition, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	cursors := make(map[*ownedPartition]cursor, len(offsets))
	for partition, offset := range offsets {
		progress, assigned := g.consumer.Progress(partition)
		if !assigned {
			return nil, &PartitionError{partition, ErrPartitionsLost}
		}
		if offset < 0 || offset > progress.Offset {
			return nil, &PartitionError{partition, errcode.Errorf(errcode.OffsetOutOfRange, "offset %d cannot be finished: Poll has come to %d", offset, progress.Offset)}
		}
		cursors[g.owned[partition]] = cursor{progress.topicID, offset}
	}
	for owned, at := range cursors {
		if at.topicID != owned.finished.topicID || at.offset > owned.finished.offset {
			owned.finished = at
		}
	}
	return slices.Collect(maps.Keys(cursors)), nil
}

// commit is commitFinished, which must cover the given partitions.
func (g *GroupConsumer) commit(ctx context.Context, partitions []*ownedPartition) error {
	if g.ctx.Err() != nil {
		return ErrClosed
	}
	if err := g.commitFinished(ctx); err != nil {
		return fmt.Errorf("committing in group %q: %w", g.config.Group, err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range partitions {
		if g.owned[p.TopicPartition] != p && p.finished != p.committed {
			return &PartitionError{p.TopicPartition, ErrPartitionsLost}
		}
	}
	return nil
}

func (g *GroupConsumer) keepCommitting() {
	ticker := time.NewTicker(g.config.CommitInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if err := g.commitFinished(g.ctx); err != nil {
				g.report("committing", err)
			}
		case <-g.ctx.Done():
			return
		}
	}
}

// commitFinished stores what is finished in the partitions that the member
// still has. One attempt runs at a time and takes the newest offsets, and the
// coordinator refuses by its sequence one that arrives after a later one.
func (g *GroupConsumer) commitFinished(ctx context.Context) error {
	return g.client.retry(ctx, func(ctx context.Context) error {
		select {
		case g.committing <- struct{}{}:
			defer func() { <-g.committing }()
		case <-ctx.Done():
			return ctx.Err()
		}
		member, due := g.dueCommits()
		for chunk := range slices.Chunk(due, maxOffsetsPerCommit) {
			if err := g.sendCommit(ctx, member, chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

type dueCommit struct {
	partition *ownedPartition
	at        cursor
}

func (g *GroupConsumer) dueCommits() (member codec.GroupMember, due []dueCommit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, owned := range g.owned {
		if owned.finished != owned.committed {
			due = append(due, dueCommit{owned, owned.finished})
			// An attempt that fails may be stored all the same.
			owned.committed = cursor{offset: codec.NoOffset}
		}
	}
	return g.member, due
}

func (g *GroupConsumer) sendCommit(ctx context.Context, member codec.GroupMember, due []dueCommit) error {
	g.commitSequence++
	request := codec.CommitOffsetsRequest{GroupMember: member, Sequence: g.commitSequence}
	for _, d := range due {
		request.Offsets = append(request.Offsets, groupOffset(d.partition.TopicPartition, d.at))
	}
	_, err := tryCoordinator[codec.Empty](ctx, g.coordinator, codec.TypeCommitOffsets, request)
	switch {
	case err == nil:
		g.markCommitted(due)
		return nil
	case expelled(err):
		g.heed(member, err)
		return staleError{err}
	case errors.Is(err, errcode.RebalanceInProgress):
		return staleError{err}
	case errors.Is(err, errcode.UnknownTopic):
		return g.forgetDeleted(ctx, due, err)
	}
	return err
}

func (g *GroupConsumer) markCommitted(due []dueCommit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, d := range due {
		d.partition.committed, d.partition.resume = d.at, d.at
	}
}

// forgetDeleted gives up the offsets in deleted topics, so that the next attempt stores the others.
func (g *GroupConsumer) forgetDeleted(ctx context.Context, due []dueCommit, refusal error) error {
	shapes, err := g.client.shapes(ctx, g.config.Topics)
	if err != nil {
		return err
	}
	g.markCommitted(slices.DeleteFunc(due, func(d dueCommit) bool { return shapes[d.partition.Topic].id == d.at.topicID }))
	return staleError{refusal}
}
