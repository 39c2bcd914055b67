package oracle

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func eachPartition(request *kmsg.FetchRequest, edit func(*kmsg.FetchRequestTopicPartition)) *kmsg.FetchRequest {
	for _, topic := range request.Topics {
		for index := range topic.Partitions {
			edit(&topic.Partitions[index])
		}
	}
	return request
}

func waiting(millis, minBytes int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.MaxWaitMillis, request.MinBytes = millis, minBytes
	return request
}

func inEpoch(current, lastFetched int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	return eachPartition(request, func(p *kmsg.FetchRequestTopicPartition) {
		p.CurrentLeaderEpoch, p.LastFetchedEpoch = current, lastFetched
	})
}

// served returns the partition of each batch in the reply.
func (s *scene) served(request *kmsg.FetchRequest) (indexes []int32) {
	for _, topic := range s.do(request).(*kmsg.FetchResponse).Topics {
		for _, partition := range topic.Partitions {
			for range decodeBatches(partition.RecordBatches) {
				indexes = append(indexes, partition.Partition)
			}
		}
	}
	return indexes
}

var fetchStories = []story{
	{"offsets", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 1)
		s.readBack("an empty log", t)
		s.write(t, 0, batchOf("a", "b", "c"), batchOf("d", "e"))
		for _, offset := range []int64{0, 1, 3, 5, 6, -1, -2, 1<<63 - 1} {
			s.ask(fmt.Sprint("from offset ", offset), s.fetch(place{t, 0, offset}))
		}
		for _, level := range []int8{1, 2} {
			s.ask(fmt.Sprint("isolation level ", level), edited(s.fetch(place{t, 0, 3}), func(r *kmsg.FetchRequest) { r.IsolationLevel = level }))
		}
		s.ask("read_committed at the end", edited(s.fetch(place{t, 0, 5}), func(r *kmsg.FetchRequest) { r.IsolationLevel = 1 }))
		s.ask("from a rack", edited(s.fetch(place{t, 0, 3}), func(r *kmsg.FetchRequest) { r.Rack = "r1" }))
		s.trim(t, 4)
		for _, offset := range []int64{0, 3, 4} {
			s.ask(fmt.Sprint("after a trim to 4, from offset ", offset), s.fetch(place{t, 0, offset}))
		}
	}},
	{"partitions", on(kmsg.Fetch), func(s *scene) {
		a, b := s.topic("a", 2), s.topic("b", 1)
		s.write(a, 1, batchOf("a"), batchOf("b"))
		s.write(b, 0, batchOf("c"))
		s.ask("three partitions", s.fetch(place{b, 0, 0}, place{a, 1, 0}, place{a, 0, 0}))
		s.ask("unknown partitions beside a known one", s.fetch(place{a, -1, 0}, place{a, 1, 0}, place{a, 2, 0}))
		s.ask("an unknown topic beside a known one", s.fetch(place{s.name("absent"), 0, 0}, place{b, 0, 0}))
		s.ask("a bad name", s.fetch(place{s.name("a b"), 0, 0}))
		s.ask("an empty name and id", edited(s.fetch(place{"", 0, 0}), func(r *kmsg.FetchRequest) { r.Topics[0].TopicID = [16]byte{} }))
		s.ask("one partition twice", s.fetch(place{a, 1, 0}, place{a, 1, 1}))
		s.ask("one topic in two entries", s.fetch(place{a, 0, 0}, place{b, 0, 0}, place{a, 1, 0}))
		s.ask("a topic without partitions", edited(s.fetch(place{a, 0, 0}), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions = nil }))
		stale := s.fetch(place{b, 0, 0})
		s.dropTopic(b)
		s.ask("a deleted topic", stale)
		s.topic("b", 1)
		s.ask("a topic that was created again", stale)
	}},
	{"limits", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 2)
		b := batchOf(strings.Repeat("x", 100))
		size := int32(len(b.bytes()))
		s.write(t, 0, b, b, b)
		s.write(t, 1, b, b)
		limited := func(total, each int32, places ...place) *kmsg.FetchRequest {
			request := eachPartition(s.fetch(places...), func(p *kmsg.FetchRequestTopicPartition) { p.PartitionMaxBytes = each })
			request.MaxBytes = total
			return request
		}
		first, second := place{t, 0, 0}, place{t, 1, 0}
		s.ask("no limits", limited(1<<31-1, 1<<31-1, first, second))
		s.ask("one batch of each partition", limited(1<<20, size, first, second))
		s.ask("a batch and a half of each partition", limited(1<<20, size+size/2, first, second))
		s.ask("two batches in all", limited(2*size, 1<<20, first))
		s.ask("two batches and a half in all", limited(2*size+size/2, 1<<20, first))
		for _, limit := range []int32{1, 0, -1} {
			s.ask(fmt.Sprint(limit, " bytes of each partition"), limited(1<<20, limit, first, second))
			s.ask(fmt.Sprint(limit, " bytes in all"), limited(limit, 1<<20, first))
		}
		s.ask("1 byte, and the first partition has nothing", limited(1, 1, place{t, 0, 3}, second))
		s.note("the batches in a reply with room for four", fmt.Sprint(len(s.served(limited(4*size, 1<<20, first, second)))))
		s.note("the batches in a reply with room for none", fmt.Sprint(len(s.served(limited(1, 1<<20, first, second)))))
		inOrder := true
		for try := 0; try < 40 && inOrder; try++ {
			inOrder = s.served(limited(1, 1<<20, first, second))[0] == 0
		}
		s.note("a full reply always starts with the first partition", fmt.Sprint(inOrder))
	}},
	{"a large reply", on(kmsg.Fetch).newest(), func(s *scene) {
		t := s.topic("t", 1)
		b := batchOf(strings.Repeat("x", 900_000))
		s.write(t, 0, b, b, b, b, b, b)
		request := eachPartition(s.fetch(place{t, 0, 0}), func(p *kmsg.FetchRequestTopicPartition) { p.PartitionMaxBytes = 50 << 20 })
		got := s.do(request).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
		s.note("a reply holds over 4 MiB", fmt.Sprint(len(got) > 4<<20))
	}},
	{"waits", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 2)
		s.ask("a wait that runs out", waiting(50, 1, s.fetch(place{t, 0, 0})))
		s.ask("a negative wait", waiting(-1, 1, s.fetch(place{t, 0, 0})))
		s.ask("a wait for no bytes", waiting(longMillis, 0, s.fetch(place{t, 0, 0})))
		s.ask("a wait for negative bytes", waiting(longMillis, -1, s.fetch(place{t, 0, 0})))
		s.ask("a wait for no partitions", waiting(50, 1, s.fetch()))
		s.ask("an error ends a wait", waiting(longMillis, 1, s.fetch(place{t, 0, 0}, place{t, 1, 9})))
		first := s.begin(waiting(longMillis, 1, s.fetch(place{t, 0, 0}, place{t, 1, 0})))
		b := batchOf("a")
		second := s.begin(waiting(longMillis, int32(len(b.bytes()))+1, s.fetch(place{t, 1, 0})))
		s.write(t, 1, b)
		first.answer("a write ends a wait")
		s.ask("too few bytes when the wait runs out", waiting(50, 1<<19, s.fetch(place{t, 1, 0})))
		s.write(t, 1, b)
		second.answer("the second write brings enough bytes")
	}},
	{"leader epochs", on(kmsg.Fetch).from(9), func(s *scene) {
		t := s.topic("t", 1)
		s.write(t, 0, batchOf("a", "b"))
		for _, epoch := range []int32{0, 1, -2} {
			s.ask(fmt.Sprint("current epoch ", epoch), inEpoch(epoch, -1, s.fetch(place{t, 0, 0})))
		}
		s.ask("the last fetched epoch agrees", inEpoch(0, 0, s.fetch(place{t, 0, 2})))
		s.ask("the last fetched epoch ends earlier", inEpoch(0, 0, s.fetch(place{t, 0, 5})))
		s.ask("the last fetched epoch is unknown", inEpoch(0, 3, s.fetch(place{t, 0, 1})))
	}},
	{"zstd", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 1)
		s.write(t, 0, batchOf("a").compressed(zstd))
		s.readBack("a zstd batch", t)
	}},
	{"a client that claims to be a replica", on(kmsg.Fetch), func(s *scene) {
		t := s.topic("t", 1)
		s.write(t, 0, batchOf("a"))
		for _, id := range []int32{-2, 7} {
			s.ask(fmt.Sprint("replica id ", id), edited(s.fetch(place{t, 0, 0}), func(r *kmsg.FetchRequest) {
				if r.ReplicaID = id; s.version >= 15 {
					r.ReplicaState.ID = id
				}
			}))
		}
	}},
}
