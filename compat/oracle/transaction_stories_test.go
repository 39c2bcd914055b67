package oracle

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var transactionStories = []story{
	{"transactional ids", on(kmsg.InitProducerID), func(s *scene) {
		x := s.transactor("x")
		anyone := x.but(func(x *transactor) { x.id, x.epoch = -1, -1 })
		s.ask("a second holder", anyone.claim())
		for step, millis := range inOrder(map[string]int32{"a timeout of 0": 0, "a timeout of 15 minutes": 900_000, "a timeout above 15 minutes": 900_001}) {
			s.ask(step, anyone.but(func(x *transactor) { x.timeoutMillis = millis }).claim())
		}
		s.ask("a transactional id of 300 bytes", anyone.but(func(x *transactor) { x.name += strings.Repeat("x", 300) }).claim())
	}},
	{"a holder asks for its next epoch", on(kmsg.InitProducerID).from(3), func(s *scene) {
		x := s.transactor("x").successor().successor()
		s.ask("the next epoch", x.claim())
		s.ask("the same request again", x.claim())
		x.epoch++
		x.impostors(func(who string, impostor *transactor) { s.ask(who, impostor.claim()) })
		x.successor()
		s.ask("a holder that was fenced", x.claim())
	}},
	{"a successor aborts what is open", on(kmsg.EndTxn).from(4), func(s *scene) {
		if s.version < 5 {
			s.olderClient()
		}
		t, x := s.topic("t", 2), s.transactor("x")
		x.write(t, 0, batchOf("a"))
		s.ask("a successor meets an open transaction", x.but(func(x *transactor) { x.id, x.epoch = -1, -1 }).claim())
		x.successor()
		s.readBoth("after the fence", place{t, 0, 0})
		s.ask("the fenced producer writes on", x.produce(t, 0, batchOf("b")))
		s.ask("the fenced producer writes elsewhere", x.produce(t, 1, batchOf("b")))
		s.ask("the fenced producer commits", x.end(true))
		s.ask("the fenced producer aborts", x.end(false))
	}},
	{"a transaction times out", on(kmsg.EndTxn).from(4), func(s *scene) {
		if s.version < 5 {
			s.olderClient()
		}
		t, x := s.topic("t", 1), s.transactor("x").but(func(x *transactor) { x.timeoutMillis = 1 }).successor()
		s.do(x.add(of(t, 0)...))
		s.until("the transaction is aborted", func() bool { return x.described().State == "CompleteAbort" })
		s.ask("after the timeout", x.describe())
		s.readBoth("the marker of a timeout", place{t, 0, 0})
		s.ask("a write after the timeout", x.produce(t, 0, batchOf("a")))
		s.ask("a partition after the timeout", x.add(of(t, 0)...))
		s.ask("a commit after the timeout", x.end(true))
		s.ask("an abort after the timeout", x.end(false))
		s.ask("the next epoch after the timeout", x.claim())
	}},
	{"adding partitions", on(kmsg.AddPartitionsToTxn), func(s *scene) {
		t, u, x := s.topic("t", 2), s.topic("u", 1), s.transactor("x").successor().successor()
		s.ask("an unknown partition beside a known one", x.add(of(t, 0, 2)...))
		s.ask("an unknown topic, and one with a bad name", x.add(partitions{s.name("absent"), []int32{0}}, partitions{s.name("a/b"), []int32{0}}))
		s.ask("an internal topic", x.add(partitions{"__consumer_offsets", []int32{0}}, partitions{t, []int32{0}}))
		s.ask("nothing was added", x.describe())
		s.ask("two topics, and a partition twice", x.add(partitions{t, []int32{1, 0, 1}}, partitions{u, []int32{0}}))
		s.ask("a partition that is there already", x.add(of(t, 0)...))
		s.ask("no partitions", x.add())
		x.impostors(func(who string, impostor *transactor) { s.ask(who, impostor.add(of(t, 0)...)) })
		s.ask("all were added", x.describe())
	}},
	{"adding groups", on(kmsg.AddOffsetsToTxn), func(s *scene) {
		g, x := s.name("g"), s.transactor("x").successor().successor()
		s.ask("a group that does not exist", x.addGroup(g))
		s.ask("the group again", x.addGroup(g))
		s.ask("a group with an empty name", x.addGroup(""))
		x.impostors(func(who string, impostor *transactor) { s.ask(who, impostor.addGroup(g)) })
		x.finish(true)
		s.ask("the marker made no group", describeGroups(g))
	}},
	{"ending", on(kmsg.EndTxn), func(s *scene) {
		if s.version < 5 {
			s.olderClient()
		}
		t, x := s.topic("t", 1), s.transactor("x").successor().successor()
		s.ask("a commit before any transaction", x.end(true))
		x.follow(s.ask("an abort before any transaction", x.end(false)))
		for _, outcome := range []string{"commit", "abort"} {
			x.write(t, 0, batchOf(outcome))
			commit, before := outcome == "commit", *x
			x.impostors(func(who string, impostor *transactor) { s.ask(who, impostor.end(commit)) })
			x.follow(s.ask("the "+outcome, x.end(commit)))
			s.ask("the "+outcome+" again", before.end(commit))
			s.ask("the opposite of the "+outcome, before.end(!commit))
			s.ask("after the "+outcome, x.describe())
			s.ask("a commit of nothing, after the "+outcome, x.end(true))
			x.follow(s.ask("an abort of nothing, after the "+outcome, x.end(false)))
		}
		s.readBoth("both transactions", place{t, 0, 0})
	}},
	{"late requests", on(kmsg.EndTxn).from(5), func(s *scene) {
		t, x := s.topic("t", 2), s.transactor("x")
		x.write(t, 0, batchOf("a"))
		first := *x
		x.finish(true)
		x.write(t, 0, batchOf("b"))
		s.ask("a late commit", first.end(true))
		s.ask("a late abort", first.end(false))
		s.ask("a late write", first.produce(t, 0, batchOf("late")))
		s.ask("a late write to another partition", first.produce(t, 1, batchOf("late")))
		s.ask("late offsets", first.holding(s.commit(s.name("g"), place{t, 0, 1})))
		s.readBoth("the next transaction is still open", place{t, 0, 0})
	}},
	{"transactional writes", on(kmsg.Produce).from(3), func(s *scene) {
		if s.version < 12 {
			s.olderClient()
		}
		t, x := s.topic("t", 3), s.transactor("x").successor().successor()
		s.ask("a write before any transaction", x.produce(t, 1, batchOf("a")))
		x.write(t, 0, batchOf("a", "b"))
		s.ask("a write to a partition that was not added", x.produce(t, 2, batchOf("a")))
		s.ask("the first batch again", x.but(func(x *transactor) { x.sequences = nil }).produce(t, 0, batchOf("a", "b")))
		s.ask("a gap", x.but(func(x *transactor) { x.sequences = map[int32]int32{0: 5} }).produce(t, 0, batchOf("c")))
		s.ask("a plain batch in an open transaction", s.produce(t, 0, batchOf("c").by(x.id, x.epoch, 2)))
		s.ask("no transactional id", edited(x.produce(t, 0, batchOf("c")), func(r *kmsg.ProduceRequest) { r.TransactionID = nil }))
		s.ask("a plain batch with a transactional id", edited(s.produce(t, 0, batchOf("plain")), func(r *kmsg.ProduceRequest) { r.TransactionID = &x.name }))
		u := s.topic("u", 1)
		x.but(func(x *transactor) { x.sequences = nil }).impostors(func(who string, impostor *transactor) {
			if impostor.name == x.name && impostor.id == x.id || s.version < 12 {
				s.ask(who, impostor.produce(u, 0, batchOf("c")))
			}
		})
		x.write(t, 0, batchOf("c").compressed(gzip))
		ended := *x
		x.finish(true)
		s.ask("a write after the end", ended.produce(t, 0, batchOf("late")))
		x.write(t, 0, batchOf("next"))
		s.readBoth("two transactions", place{t, 0, 0})
	}},
}

var isolationStories = []story{
	{"isolation", on(kmsg.Fetch), func(s *scene) {
		t, x, y := s.topic("t", 1), s.transactor("x"), s.transactor("y")
		s.write(t, 0, batchOf("plain"))
		x.write(t, 0, batchOf("x1", "x2"))
		y.write(t, 0, batchOf("y1"))
		s.readBoth("two are open", place{t, 0, 0})
		s.readBoth("past the stable offset", place{t, 0, 3})
		x.finish(false)
		s.readBoth("the older is aborted", place{t, 0, 0})
		y.finish(true)
		x.write(t, 0, batchOf("x3"))
		x.finish(false)
		s.write(t, 0, batchOf("plain"))
		s.readBoth("all have ended", place{t, 0, 0})
		s.readBoth("from within an aborted transaction", place{t, 0, 3})
		s.readBoth("from behind its marker", place{t, 0, 5})
		s.readBoth("from behind all markers", place{t, 0, 8})
		s.trim(t, 3)
		s.readBoth("a trim within an aborted transaction", place{t, 0, 3})
	}},
	{"a trim passes an open transaction", on(kmsg.Fetch).newest(), func(s *scene) {
		t, x := s.topic("t", 1), s.transactor("x")
		x.write(t, 0, batchOf("a"))
		x.write(t, 0, batchOf("b"))
		s.trim(t, 1)
		s.readBoth("while it is open", place{t, 0, 1})
		x.finish(false)
		s.readBoth("once it is aborted", place{t, 0, 1})
	}},
	{"a committed reader waits for the marker", on(kmsg.Fetch).newest(), func(s *scene) {
		t, x := s.topic("t", 1), s.transactor("x")
		x.write(t, 0, batchOf("a"))
		waiting := s.begin(edited(s.fetch(place{t, 0, 0}), func(r *kmsg.FetchRequest) {
			r.IsolationLevel, r.MinBytes, r.MaxWaitMillis = readCommitted, 1, timeoutMillis
		}))
		x.finish(true)
		batches := decodeBatches(waiting.read().response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches)
		s.note("the first record", string(batches[0].Records[0].Value))
	}},
	{"offsets by isolation", on(kmsg.ListOffsets).from(2), func(s *scene) {
		t, x := s.topic("t", 1), s.transactor("x")
		s.write(t, 0, batchOf("plain"))
		x.write(t, 0, batchOf("a", "b").at(t0+10, t0+20))
		askBoth := func(step string) {
			for name, timestamp := range inOrder(map[string]int64{"the end": latest, "the start": earliest, "the latest record": maxTimestamp, "a time": t0 + 15}) {
				s.ask(name+step+", uncommitted", listOffsets(place{t, 0, timestamp}))
				s.ask(name+step+", committed", edited(listOffsets(place{t, 0, timestamp}), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = readCommitted }))
			}
		}
		askBoth(" while open")
		x.finish(false)
		askBoth(" after an abort")
	}},
}
