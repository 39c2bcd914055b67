package oracle

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// inOrder goes through a table in the same order on both sides.
func inOrder[K cmp.Ordered, V any](table map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(table)) {
			if !yield(key, table[key]) {
				return
			}
		}
	}
}

var pendingStories = []story{
	{"offsets in a transaction", on(kmsg.TxnOffsetCommit), func(s *scene) {
		if s.version < 5 {
			s.olderClient()
		}
		g, t, x := s.name("g"), s.topic("t", 2), s.transactor("x").successor().successor()
		s.ask("a group that was not added", x.holding(s.commit(g, place{t, 1, 1})))
		x.enter(g)
		s.ask("known and unknown partitions", x.holding(withMetadata("note", s.commit(g, place{t, 0, 5}, place{t, 2, 5}, place{s.name("absent"), 0, 5}))))
		s.ask("too much metadata", x.holding(withMetadata(strings.Repeat("m", 4097), s.commit(g, place{t, 0, 6}))))
		s.ask("no offsets", x.holding(s.commit(g)))
		x.impostors(func(who string, impostor *transactor) {
			s.ask(who, impostor.holding(s.commit(s.name("h"), place{t, 0, 9})))
		})
		s.ask("the group while they are pending", describeGroups(g))
		ended := *x
		x.finish(true)
		s.ask("after the commit", s.fetchStable(g, of(t, 0, 1)))
		s.ask("offsets after the end", ended.holding(s.commit(g, place{t, 0, 9})))
		x.hold(g, place{t, 0, 7})
		x.finish(false)
		s.ask("after an abort", s.fetchStable(g, of(t, 0, 1)))
	}},
	{"stable offsets", on(kmsg.OffsetFetch).from(6), func(s *scene) {
		g, t, x := s.name("g"), s.topic("t", 3), s.transactor("x")
		s.do(s.commit(g, place{t, 0, 1}, place{t, 1, 1}))
		x.hold(g, place{t, 1, 5}, place{t, 2, 5})
		s.ask("any offsets", s.fetchOffsets(g, of(t, 0, 1, 2)))
		s.ask("stable offsets", s.fetchStable(g, of(t, 0, 1, 2)))
		s.ask("all stable offsets", s.fetchStable(g, nil))
		x.finish(true)
		s.ask("once they are committed", s.fetchStable(g, nil))
	}},
	{"classic members commit in a transaction", on(kmsg.TxnOffsetCommit).from(3), func(s *scene) {
		g, t, x := s.name("g"), s.topic("t", 1), s.transactor("x")
		a, p := s.member(g, t).static("a"), place{t, 0, 1}
		x.enter(g)
		s.ask("a generation of an unknown group", x.holding(a.stranger().inGeneration(1).commit(p)))
		a.join("the first member joins")
		s.ask("before the assignment", x.holding(a.commit(p)))
		s.ask("the first member syncs", a.sync(a))
		s.ask("a member", x.holding(a.commit(p)))
		s.ask("no member", x.holding(s.commit(g, p)))
		s.ask("another generation", x.holding(a.inGeneration(7).commit(p)))
		s.ask("no generation", x.holding(a.inGeneration(-1).commit(p)))
		s.ask("another holder of the instance id", x.holding(a.stranger().commit(p)))
		s.ask("a stranger", x.holding(s.member(g).stranger().inGeneration(a.generation).commit(p)))
	}},
	{"consumers commit in a transaction", on(kmsg.TxnOffsetCommit).from(3), func(s *scene) {
		g, t, x := s.name("g"), s.topic("t", 2), s.transactor("x")
		a, b := s.consumer(g, "a"), s.consumer(g, "b")
		a.take(s.do(a.first(t)).(*kmsg.ConsumerGroupHeartbeatResponse))
		a.await(2)
		before := a.epoch
		b.take(s.do(b.first(t)).(*kmsg.ConsumerGroupHeartbeatResponse))
		a.await(1)
		x.enter(g)
		s.ask("a member", x.holding(a.commitAt(a.epoch, place{t, 0, 1})))
		s.ask("no member", x.holding(s.commit(g, place{t, 0, 1})))
		s.ask("an older epoch, in a partition that it kept", x.holding(a.commitAt(before, place{t, 0, 1})))
		s.ask("an older epoch, in a partition that it lost", x.holding(a.commitAt(before, place{t, 1, 1})))
		s.ask("a future epoch", x.holding(a.commitAt(a.epoch+1, place{t, 0, 1})))
		s.ask("a stranger", x.holding(s.consumer(g, "c").commitAt(a.epoch, place{t, 0, 1})))
	}},
	{"the last commit counts", on(kmsg.TxnOffsetCommit).newest(), func(s *scene) {
		g, t, x, y := s.name("g"), s.topic("t", 3), s.transactor("x"), s.transactor("y")
		x.hold(g, place{t, 0, 10}, place{t, 1, 10}, place{t, 2, 10})
		s.do(s.commit(g, place{t, 0, 5}))
		y.hold(g, place{t, 1, 20})
		y.finish(true)
		s.ask("while the earliest is pending", s.fetchStable(g, of(t, 0, 1, 2)))
		x.finish(true)
		s.ask("once it is committed", s.fetchStable(g, of(t, 0, 1, 2)))
	}},
	{"deletions while offsets are pending", on(kmsg.TxnOffsetCommit).newest(), func(s *scene) {
		g, h, t, u, x := s.name("g"), s.name("h"), s.topic("t", 2), s.topic("u", 1), s.transactor("x")
		x.hold(g, place{t, 0, 5}, place{t, 1, 5}, place{u, 0, 5})
		x.hold(h, place{t, 0, 5})
		x.write(u, 0, batchOf("a"))
		s.ask("delete a pending offset", deleteOffsets(g, t, 0))
		s.ask("delete a group with pending offsets", deleteGroups(h))
		s.dropTopic(u)
		s.ask("what is still pending", s.fetchStable(g, of(t, 0, 1)))
		x.follow(s.ask("commit after a topic was deleted", x.end(true)))
		s.ask("what the commit left", s.fetchStable(g, of(t, 0, 1)))
		s.ask("the deleted group", s.fetchStable(h, of(t, 0)))
	}},
}

func forceMarker(x *transactor, commit bool, wanted partitions) *kmsg.WriteTxnMarkersRequest {
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: x.id, ProducerEpoch: x.epoch, Committed: commit,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: wanted.topic, Partitions: wanted.indexes}},
	}}}
}

func describeProducers(wanted ...partitions) *kmsg.DescribeProducersRequest {
	request := &kmsg.DescribeProducersRequest{}
	for _, w := range wanted {
		request.Topics = append(request.Topics, kmsg.DescribeProducersRequestTopic{Topic: w.topic, Partitions: w.indexes})
	}
	return request
}

var transactionAdminStories = []story{
	{"descriptions", on(kmsg.DescribeTransactions), func(s *scene) {
		t, x := s.topic("t", 2), s.transactor("x")
		s.ask("a new id", x.describe())
		s.ask("an unknown id, and an empty one", &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.name("absent"), ""}})
		x.write(t, 1, batchOf("a"))
		s.ask("an open transaction", x.describe())
		x.hold(s.name("g"), place{t, 0, 1})
		s.ask("a transaction with offsets", x.describe())
		x.finish(true)
		s.ask("a committed transaction", x.describe())
		s.ask("a new holder", x.successor().describe())
	}},
	{"lists", on(kmsg.ListTransactions), func(s *scene) {
		t, open, done := s.topic("t", 1), s.transactor("open"), s.transactor("done")
		s.transactor("idle")
		open.write(t, 0, batchOf("a"))
		done.write(t, 0, batchOf("b"))
		done.finish(true)
		list := func(step string, edit func(*kmsg.ListTransactionsRequest)) {
			s.askAll(step, edited(kmsg.NewPtrListTransactionsRequest(), edit))
		}
		for _, states := range [][]string{nil, {"Ongoing"}, {"Empty", "CompleteCommit"}, {"ongoing", "Asleep"}, {"Dead", "PrepareEpochFence"}} {
			list(fmt.Sprintf("the states %q", states), func(r *kmsg.ListTransactionsRequest) { r.StateFilters = states })
		}
		list("a producer id", func(r *kmsg.ListTransactionsRequest) { r.ProducerIDFilters = []int64{done.id, -5} })
		list("older than ten minutes", func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = 600_000 })
		for _, pattern := range []string{"", ".*(open|idle)", "open", "("} {
			list(fmt.Sprintf("the pattern %q", pattern), func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = &pattern })
		}
	}},
	{"producers", on(kmsg.DescribeProducers), func(s *scene) {
		t, x := s.topic("t", 2), s.transactor("x")
		s.write(t, 0, batchOf("plain"), batchOf("a", "b").by(s.producerID(), 0, 0))
		x.write(t, 0, batchOf("c"))
		s.ask("an open transaction, and no producers", describeProducers(of(t, 0, 1)...))
		x.finish(true)
		s.ask("after its marker", describeProducers(of(t, 0)...))
		s.ask("unknown partitions", describeProducers(partitions{t, []int32{2}}, partitions{s.name("absent"), []int32{0}}, partitions{s.name("a/b"), []int32{0}}))
	}},
	{"forced markers", on(kmsg.WriteTxnMarkers), func(s *scene) {
		t, x := s.topic("t", 3), s.transactor("x").successor()
		x.write(t, 0, batchOf("a"))
		x.write(t, 1, batchOf("a"))
		s.ask("no markers", &kmsg.WriteTxnMarkersRequest{})
		s.ask("an unknown partition", forceMarker(x, false, partitions{t, []int32{3}}))
		s.ask("an old epoch", forceMarker(x.inEpoch(0), false, partitions{t, []int32{0}}))
		s.ask("a partition without the transaction", forceMarker(x, false, partitions{t, []int32{2}}))
		s.ask("abort a live transaction", forceMarker(x, false, partitions{t, []int32{0}}))
		s.ask("commit a live transaction", forceMarker(x, true, partitions{t, []int32{1}}))
	}},
}
