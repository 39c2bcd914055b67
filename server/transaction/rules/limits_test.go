package rules

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func partitions(count int) (all []codec.Participant) {
	for i := range count {
		all = append(all, partition(i))
	}
	return all
}

func (w *world) newcomer() codec.Producer {
	return w.ok(initOf(strconv.FormatInt(w.lastID, 10), nil)).Producer
}

func TestTheTimeoutHasBounds(t *testing.T) {
	for _, millis := range []int64{-1, 0, testMaxTimeout.Milliseconds() + 1} {
		request := initOf("a", nil)
		request.TimeoutMillis = int32(millis)
		newWorld(t).refused(errcode.InvalidTransactionTimeout, request)
	}
}

func TestOneTransactionIsBounded(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.ok(add(p, partitions(MaxPartitions)...))
	w.refused(errcode.TransactionLimit, add(p, partition(MaxPartitions)))
	for i := range MaxGroups {
		w.ok(add(p, codec.Participant{Group: strconv.Itoa(i)}))
	}
	w.refused(errcode.TransactionLimit, add(p, group))
	w.ok(commit(p))
	w.failOver()
	require.Len(t, w.mark().To, MaxPartitions+MaxGroups)
}

func TestOpenTransactionsAreBounded(t *testing.T) {
	for _, each := range []int{1, MaxPartitions} {
		w, room := newWorld(t), min(MaxOpen, maxParticipants/each)
		first, last := w.start(), w.newcomer()
		w.ok(add(first, partitions(each)...))
		for range room - 1 {
			w.ok(add(w.newcomer(), partitions(each)...))
		}
		require.Equal(t, Usage{IDs: room + 1, Open: room, OldestStart: w.now}, w.Usage())
		w.refused(errcode.TransactionLimit, add(last, partitions(each)...))
		w.ok(abort(first))
		w.mark()
		w.pass(settleTime)
		w.ok(add(last, partitions(each)...))
	}
}

func TestAFullShardForgetsItsLongestUnusedID(t *testing.T) {
	w := newWorld(t)
	oldest := w.start()
	for range MaxIDs - 1 {
		w.newcomer()
	}
	w.refused(errcode.TransactionLimit, initOf("b", nil))
	w.pass(crowdedRetention)
	w.ok(initOf("b", nil))
	require.Equal(t, MaxIDs, w.Usage().IDs)
	w.refused(errcode.UnknownTransactionProducer, add(oldest, p0))
}

func TestHeldRequestsAreBounded(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	w.ok(add(p, p0))
	p = w.ok(commit(p)).Producer
	for range maxHeldPerID {
		w.held(add(p, p0))
	}
	w.refused(errcode.ConcurrentTransactions, add(p, p0))
	w.mark()
	require.Zero(t, w.Shard.held)
}
