package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/errcode"
)

func TestATransactionShowsInAllItsPartitionsOrNone(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	ctx := testContext(t)
	createTopic(t, c, client.TopicSpec{Name: "u"})
	other, err := c.NewConsumer(client.ConsumerConfig{})
	require.NoError(t, err)
	defer other.Close()
	require.NoError(t, other.Subscribe(ctx, "u", client.Start()))

	// Small batches fill the window in each epoch, and a linger must not hold up a commit.
	p := newTransactional(t, c, client.TransactionConfig{ProducerConfig: client.ProducerConfig{BatchBytes: 256, Linger: time.Hour, Compression: client.CompressionZstd}})
	var want []string
	for round := range 6 {
		tx, values := begin(t, p), numbered(round*100, round*100+100)
		for _, value := range values {
			require.NoError(t, tx.SendTo(ctx, "t", 0, valueRecord(value), nil))
			require.NoError(t, tx.SendTo(ctx, "t", 1, valueRecord(value), nil))
			require.NoError(t, tx.Send(ctx, "u", valueRecord(value), nil))
		}
		if round%3 == 1 {
			require.NoError(t, tx.Abort(ctx))
			require.ErrorIs(t, tx.Commit(ctx), client.ErrTransactionAborted)
		} else {
			require.NoError(t, tx.Commit(ctx))
			require.ErrorContains(t, tx.Abort(ctx), "has committed")
			want = append(want, values...)
		}
		require.ErrorContains(t, tx.Send(ctx, "u", valueRecord("straggler"), nil), "has ended")
	}
	require.Equal(t, want, settledValues(t, c, 0))
	require.Equal(t, want, settledValues(t, c, 1))
	require.Equal(t, want, pollValues(t, other, len(want)))
}

func TestReadersStopAtAnOpenTransactionUnlessUncommitted(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	produceValues(t, c, 0, "before")
	tx := begin(t, newTransactional(t, c, client.TransactionConfig{}), "open")
	produceValues(t, c, 0, "after")

	require.Equal(t, []string{"before"}, storedValues(t, c, 0))
	require.Equal(t, []int64{1}, must(c.TopicOffsets(ctx, "t", client.End())))
	require.Equal(t, []int64{3}, must(c.TopicOffsets(ctx, "t", client.End().Uncommitted())))
	described := must(c.DescribeTopic(ctx, "t")).Partitions[0]
	require.Equal(t, []int64{1, 3}, []int64{described.StableOffset, described.HighWatermark})
	require.Equal(t, []string{"after"}, pollValues(t, subscribe(t, c, client.ConsumerConfig{Uncommitted: true}, client.Last(1)), 1))
	status := must(c.DescribeTransaction(ctx, "x"))
	require.Equal(t, "Ongoing", status.State)
	require.Equal(t, []client.TopicPartition{partitionOfT(0)}, status.Partitions)

	require.NoError(t, tx.Abort(ctx))
	require.Equal(t, []string{"before", "after"}, settledValues(t, c, 0))
	require.Equal(t, []string{"before", "open", "after"}, pollValues(t, subscribe(t, c, client.ConsumerConfig{Uncommitted: true}, client.Start()), 3))
}

func TestFencingIsForGood(t *testing.T) {
	for _, writes := range []bool{false, true} {
		t.Run(fmt.Sprint("writes on: ", writes), func(t *testing.T) {
			_, c := startTopic(t, 1, nil)
			ctx, zombie := testContext(t), newTransactional(t, c, client.TransactionConfig{})
			tx := begin(t, zombie, "zombie")
			heir := begin(t, newTransactional(t, c, client.TransactionConfig{}), "heir")
			if writes {
				require.Error(t, sendAndWait(t, tx, "more"))
			}
			err := tx.Commit(ctx)
			require.ErrorIs(t, err, client.ErrTransactionAborted)
			require.ErrorIs(t, err, client.ErrFenced)
			_, err = zombie.Begin(ctx)
			require.ErrorIs(t, err, client.ErrFenced)

			require.NoError(t, heir.Commit(ctx))
			require.Equal(t, []string{"heir"}, settledValues(t, c, 0))
		})
	}
}

func TestAProducerGoesOnAfterAnOperatorsAbort(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})
	tx := begin(t, p, "first half")
	require.Equal(t, "Ongoing", must(c.AbortTransaction(ctx, "x")).State)
	require.Empty(t, settledValues(t, c, 0))
	require.Error(t, sendAndWait(t, tx, "second half"))
	err := tx.Commit(ctx)
	require.ErrorIs(t, err, client.ErrTransactionAborted)
	require.NotErrorIs(t, err, client.ErrFenced)
	require.NoError(t, begin(t, p, "whole").Commit(ctx))
	require.Equal(t, []string{"whole"}, settledValues(t, c, 0))
}

func TestAProducerGoesOnAfterATimeout(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		t.Run(fmt.Sprint("frozen: ", frozen), func(t *testing.T) {
			_, c := startTopic(t, 1, nil)
			ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{TransactionTimeout: 3 * time.Second})
			tx := begin(t, p, "slow")
			if frozen {
				tx.StopClock()
			}
			awaitState(t, c, "CompleteAbort")
			err := tx.Commit(ctx)
			require.ErrorIs(t, err, client.ErrTransactionAborted)
			require.NotErrorIs(t, err, client.ErrFenced)
			if !frozen {
				require.ErrorIs(t, err, client.ErrTransactionTimeout)
			}
			require.NoError(t, begin(t, p, "quick").Commit(ctx))
			require.Equal(t, []string{"quick"}, settledValues(t, c, 0))
		})
	}
}

// Each Send that succeeds is in its own transaction, however it races with the commit.
func TestSendsThatRaceWithTheEndStayInTheirTransaction(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})
	var senders sync.WaitGroup
	var accepted [8]int
	for round := range accepted {
		tx := begin(t, p, fmt.Sprint(round))
		senders.Go(func() {
			for accepted[round] = 1; accepted[round] < 20_000 && tx.Send(ctx, "t", valueRecord(fmt.Sprint(round)), nil) == nil; {
				accepted[round]++
			}
		})
		if round%2 == 0 {
			require.NoError(t, tx.Commit(ctx))
		} else {
			require.NoError(t, tx.Abort(ctx))
		}
	}
	senders.Wait()
	stored := map[string]int{}
	for _, value := range settledValues(t, c, 0) {
		stored[value]++
	}
	require.Equal(t, map[string]int{"0": accepted[0], "2": accepted[2], "4": accepted[4], "6": accepted[6]}, stored)
}

func TestMisuseOfTransactionsIsRefused(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	require.Empty(t, must(c.Transactions(ctx)))
	for cause, config := range map[string]client.TransactionConfig{
		"a transactional id has":      {},
		"needs AcksAll":               {TransactionalID: "x", ProducerConfig: client.ProducerConfig{Acks: client.AcksLeader}},
		"give 1ms":                    {TransactionalID: "x", TransactionTimeout: -time.Second},
		"invalid transaction timeout": {TransactionalID: "x", TransactionTimeout: 24 * time.Hour},
	} {
		_, err := c.NewTransactionalProducer(ctx, config)
		require.ErrorContains(t, err, cause)
	}
	_, err := c.DescribeTransaction(ctx, "x")
	require.ErrorIs(t, err, client.ErrUnknownTransaction)

	p := newTransactional(t, c, client.TransactionConfig{})
	require.NoError(t, begin(t, p).Commit(ctx))
	tx := begin(t, p, "left open")
	_, err = p.Begin(ctx)
	require.ErrorContains(t, err, "a transaction is open")
	require.NoError(t, p.Close(ctx))
	require.ErrorIs(t, tx.Commit(ctx), client.ErrTransactionAborted)
	_, err = p.Begin(ctx)
	require.ErrorIs(t, err, client.ErrClosed)
	require.Empty(t, settledValues(t, c, 0))
}

func TestOffsetsMoveOnlyWithTheirTransaction(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})
	produceValues(t, c, 0, numbered(0, 6)...)
	g := joinGroup(t, c, client.GroupConfig{ManualCommit: true})
	handle := func(from, until int) *client.Transaction {
		require.Equal(t, numbered(from, until), pollGroup(t, g, until-from))
		tx := begin(t, p)
		require.NoError(t, tx.CommitOffsets(ctx, g))
		return tx
	}
	require.NoError(t, handle(0, 2).Commit(ctx))
	idle := begin(t, p)
	require.NoError(t, idle.CommitOffsets(ctx, g))
	require.NoError(t, idle.Commit(ctx), "no offset has moved")
	require.NoError(t, handle(2, 5).Abort(ctx))
	g.Rewind()
	pending := handle(2, 4)
	require.Equal(t, []int64{2}, committedOffsets(t, c))

	// The next owner must not start while the offset may yet move.
	require.NoError(t, g.Close(ctx))
	impatient := dialWithTimeout(t, must(c.Cluster(ctx)).Brokers[0].Address, time.Second)
	heir := joinGroup(t, impatient, client.GroupConfig{})
	for !errors.Is(pollGroupError(t, heir), errcode.UnstableOffsets) {
		require.NoError(t, ctx.Err())
	}
	require.NoError(t, pending.Commit(ctx))
	for {
		if records, _ := heir.Poll(ctx, 1); len(records) > 0 {
			require.EqualValues(t, 4, records[0].Offset)
			break
		}
		require.NoError(t, ctx.Err())
	}
	require.ErrorContains(t, begin(t, p).CommitOffsets(ctx, heir), "set ManualCommit")
}

func TestARebalanceInsideATransactionFailsIt(t *testing.T) {
	_, c := startTopic(t, 2, nil)
	ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})
	produceValues(t, c, 0, "a")
	produceValues(t, c, 1, "b")
	revoked := false
	g := joinGroup(t, c, client.GroupConfig{ManualCommit: true, OnRevoke: func(context.Context, []client.TopicPartition) { revoked = true }})
	pollGroup(t, g, 2)
	tx := begin(t, p)
	joinGroup(t, c, client.GroupConfig{ManualCommit: true})
	for !revoked {
		must(g.Poll(ctx, 0))
	}
	require.ErrorIs(t, tx.CommitOffsets(ctx, g), client.ErrPartitionsLost)
	require.ErrorIs(t, tx.Commit(ctx), client.ErrTransactionAborted)
}
