package client_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestLostRepliesOfATransactionAreRetried(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx := testContext(t)
	b.onReply(codec.TypeInitTransactions, onNth(1, verdict{cut: true}))
	b.onReply(codec.TypeProduce, onNth(1, verdict{cut: true}))
	b.onReply(codec.TypeEndTransaction, onNth(1, verdict{cut: true}))
	p := newTransactional(t, c, client.TransactionConfig{})
	require.NoError(t, begin(t, p, "one").Commit(ctx))
	b.onReply(codec.TypeEndTransaction, onNth(1, verdict{cut: true}))
	require.NoError(t, begin(t, p, "aborted").Abort(ctx))
	tx := begin(t, p, "two")
	b.stop()
	b.start()
	require.NoError(t, sendAndWait(t, tx, "three"))
	require.NoError(t, tx.Commit(ctx))
	require.Equal(t, []string{"one", "two", "three"}, settledValues(t, c, 0))
}

func TestAnUnknownCommitIsNeverCalledAborted(t *testing.T) {
	for _, fenced := range []bool{false, true} {
		t.Run(fmt.Sprint("fenced: ", fenced), func(t *testing.T) {
			b, c := startTopic(t, 1, nil)
			ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})
			tx := begin(t, p, "one")
			impatient, giveUp := context.WithCancel(ctx)
			defer giveUp()
			b.onReply(codec.TypeEndTransaction, func([]byte) verdict {
				giveUp()
				return verdict{drop: true}
			})
			err := tx.Commit(impatient)
			require.ErrorIs(t, err, client.ErrCommitUnknown)
			require.NotErrorIs(t, err, client.ErrTransactionAborted)
			require.ErrorIs(t, tx.Abort(ctx), client.ErrCommitUnknown)
			_, err = p.Begin(ctx)
			require.ErrorIs(t, err, client.ErrCommitUnknown)
			b.onReply(codec.TypeEndTransaction, nil)

			if fenced {
				// The successor's abort is the last thing that the coordinator remembers.
				require.NoError(t, begin(t, newTransactional(t, c, client.TransactionConfig{}), "heir").Abort(ctx))
				err = tx.Commit(ctx)
				require.ErrorIs(t, err, client.ErrCommitUnknown)
				require.ErrorIs(t, err, client.ErrFenced)
				require.NotErrorIs(t, err, client.ErrTransactionAborted)
			} else {
				require.NoError(t, tx.Commit(ctx))
				require.NoError(t, begin(t, p, "next").Abort(ctx))
			}
			require.Equal(t, []string{"one"}, settledValues(t, c, 0))
		})
	}
}

func TestAFailedSendFailsTheCommit(t *testing.T) {
	b, c := startTopic(t, 2, map[string]string{"max-batch-bytes": "1KiB"})
	ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})
	requireAborted := func(tx *client.Transaction, cause error) {
		t.Helper()
		<-tx.Failed()
		err := tx.Commit(ctx)
		require.ErrorIs(t, err, client.ErrTransactionAborted)
		require.ErrorIs(t, err, cause)
	}
	tx := begin(t, p, "torn")
	require.ErrorIs(t, tx.Send(ctx, "t", &client.Record{Value: make([]byte, 2048)}, nil), client.ErrTooLarge)
	requireAborted(tx, client.ErrTooLarge)
	tx = begin(t, p, "torn")
	require.ErrorIs(t, tx.Send(ctx, "missing", valueRecord("torn"), nil), client.ErrUnknownTopic)
	requireAborted(tx, client.ErrUnknownTopic)

	// A plain producer gets over all but the first by raising its own epoch.
	for _, code := range []errcode.Code{errcode.InvalidRecord, errcode.OutOfOrderSequence, errcode.ForgottenProducer} {
		tx = begin(t, p, "torn")
		b.onRequest(codec.TypeProduce, onNth(1, refuseProduce(code)))
		require.NoError(t, tx.SendTo(ctx, "t", 1, valueRecord("refused"), nil))
		requireAborted(tx, code)
	}
	require.NoError(t, begin(t, p, "whole").Commit(ctx))
	require.Equal(t, []string{"whole"}, settledValues(t, c, 0))
	require.Empty(t, settledValues(t, c, 1))
}

func TestATopicThatIsCreatedAgainFailsItsTransaction(t *testing.T) {
	_, c := startTopic(t, 1, nil)
	ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})
	tx := begin(t, p, "first half")
	require.NoError(t, c.DeleteTopic(ctx, "t"))
	createTopic(t, c, client.TopicSpec{Name: "t"})
	require.NoError(t, tx.Send(ctx, "t", valueRecord("second half"), nil))
	require.ErrorIs(t, tx.Commit(ctx), client.ErrTransactionAborted)
	require.NoError(t, begin(t, p, "whole").Commit(ctx))
	require.Equal(t, []string{"whole"}, settledValues(t, c, 0))
}

func TestLateRequestsStayOutOfTheNextTransaction(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})

	// The coordinator aborts a transaction that it has never heard of.
	hold, batches := capture(verdict{drop: true})
	b.onRequest(codec.TypeProduce, hold)
	tx := begin(t, p)
	require.NoError(t, tx.Send(ctx, "t", valueRecord("late"), nil))
	lateBatch := <-batches
	hold, ends := capture(verdict{cut: true})
	b.onRequest(codec.TypeEndTransaction, hold)
	require.NoError(t, tx.Abort(ctx))
	lateAbort := <-ends

	tx = begin(t, p)
	require.Error(t, c.Replay(ctx, codec.TypeProduce, lateBatch))
	require.NoError(t, sendAndWait(t, tx, "one"))
	require.Error(t, c.Replay(ctx, codec.TypeProduce, lateBatch))
	_ = c.Replay(ctx, codec.TypeEndTransaction, lateAbort) // A repeat may be answered, but not acted on.
	hold, ends = capture(verdict{cut: true})
	b.onRequest(codec.TypeEndTransaction, hold)
	require.NoError(t, tx.Commit(ctx))

	tx = begin(t, p, "aborted")
	_ = c.Replay(ctx, codec.TypeEndTransaction, <-ends)
	require.NoError(t, tx.Abort(ctx))
	require.Equal(t, []string{"one"}, settledValues(t, c, 0))
}

func TestACommitThatIsCancelledBeforeItLeavesAborts(t *testing.T) {
	b, c := startTopic(t, 1, nil)
	ctx, p := testContext(t), newTransactional(t, c, client.TransactionConfig{})
	tx := begin(t, p, "stored")
	impatient, giveUp := context.WithCancel(ctx)
	defer giveUp()
	b.onRequest(codec.TypeProduce, func([]byte) verdict {
		giveUp()
		return verdict{drop: true}
	})
	var outcome error
	require.NoError(t, tx.Send(ctx, "t", valueRecord("stuck"), func(_ client.Ack, err error) { outcome = err }))
	err := tx.Commit(impatient)
	require.ErrorIs(t, err, client.ErrTransactionAborted)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, outcome, client.ErrTransactionAborted)

	b.onRequest(codec.TypeProduce, nil)
	require.NoError(t, begin(t, p, "next").Commit(ctx))
	require.Equal(t, []string{"next"}, settledValues(t, c, 0))
}
