package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// CommitOffsets makes the member's progress part of the transaction: if that
// commits, the group is finished with all that Poll has returned. It waits for
// the group's coordinator, and must not run during a Poll, except in OnRevoke.
// The member needs ManualCommit.
//
// It fails with ErrPartitionsLost if any partition has left the member since
// Begin, since its next owner will do that work again. So begin right after the
// Poll whose records you handle, and call [GroupConsumer.Rewind] after any abort.
// [Client.Process] does all of this.
func (t *Transaction) CommitOffsets(ctx context.Context, member *GroupConsumer) error {
	if err := t.enter(); err != nil {
		return err
	}
	defer t.writers.Done()
	ctx, release := t.outlet.bound(ctx)
	defer release()
	err := member.client.retry(ctx, func(ctx context.Context) error { return t.tryOffsets(ctx, member) })
	if err != nil {
		err = fmt.Errorf("committing in group %q: %w", member.config.Group, err)
	}
	return t.noteFailure(err)
}

func (t *Transaction) tryOffsets(ctx context.Context, g *GroupConsumer) error {
	select {
	case g.committing <- struct{}{}:
		defer func() { <-g.committing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	sent := t.offsetsOf(g)
	member, due, err := g.dueInTransaction(t.began, sent)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(due, maxOffsetsPerCommit) {
		t.hasContent.Store(true)
		g.commitSequence++
		commit := codec.CommitOffsetsRequest{GroupMember: member, Sequence: g.commitSequence}
		for _, d := range chunk {
			commit.Offsets, sent[d.partition] = append(commit.Offsets, groupOffset(d.partition.TopicPartition, d.at)), d.at
		}
		_, err := tryCoordinator[codec.Empty](ctx, g.coordinator, codec.TypeCommitOffsetsInTransaction, codec.CommitOffsetsInTransactionRequest{Transaction: t.ref, Commit: commit})
		switch {
		case expelled(err):
			// The next attempt has the member's new generation, or finds its partitions lost.
			g.heed(member, err)
			return staleError{err}
		case errors.Is(err, errcode.RebalanceInProgress):
			return staleError{err}
		case err != nil:
			return err
		}
	}
	return nil
}

// offsetsOf returns what the transaction has sent for a member. Its committing guards the map.
func (t *Transaction) offsetsOf(g *GroupConsumer) map[*ownedPartition]cursor {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.offsets == nil {
		t.offsets = map[*GroupConsumer]map[*ownedPartition]cursor{}
	}
	if t.offsets[g] == nil {
		t.offsets[g] = map[*ownedPartition]cursor{}
	}
	return t.offsets[g]
}

// dueInTransaction returns the positions, and a generation in which the member had them all.
// The coordinator takes them only in that generation, so no other member has read on from there.
func (g *GroupConsumer) dueInTransaction(began time.Time, sent map[*ownedPartition]cursor) (member codec.GroupMember, due []dueCommit, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case !g.config.ManualCommit:
		return member, nil, errors.New("the member also commits by itself, outside the transaction: set ManualCommit")
	case g.ctx.Err() != nil:
		return member, nil, ErrClosed
	case len(g.news.lost) > 0 || g.releasedAt.After(began):
		return member, nil, ErrPartitionsLost
	}
	g.consumer.mu.Lock()
	defer g.consumer.mu.Unlock()
	for partition, owned := range g.owned {
		_, again := sent[owned]
		if p := g.consumer.find(partition); p != nil && (again || p.position != owned.committed) {
			due = append(due, dueCommit{owned, p.position})
		}
	}
	return g.member, due, nil
}

func (t *Transaction) markOffsetsCommitted() {
	for g, offsets := range t.offsets {
		g.mu.Lock()
		for owned, at := range offsets {
			owned.finished, owned.committed, owned.resume = at, at, at
		}
		g.mu.Unlock()
	}
}

// Rewind moves each partition back to the member's last commit in it, or to where
// it began to read, so that Poll returns the input of an aborted transaction again.
// It does not block.
func (g *GroupConsumer) Rewind() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.consumer.mu.Lock()
	defer g.consumer.mu.Unlock()
	for partition, owned := range g.owned {
		if p := g.consumer.find(partition); p != nil && p.position != owned.resume {
			p.position = owned.resume
			g.consumer.rewind(p)
		}
	}
}
