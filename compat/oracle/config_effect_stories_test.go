package oracle

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// readAll fetches up to an offset. One reply of Kafka's ends with its segment.
func (s *scene) readAll(topic string, end int64) (log []byte) {
	for next := int64(0); next < end; {
		log = append(log, s.do(s.fetch(place{topic, 0, next})).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches...)
		batches := decodeBatches(log)
		last := batches[len(batches)-1]
		next = last.FirstOffset + int64(last.LastOffsetDelta) + 1
	}
	return log
}

// compacted writes batches and one more record, and returns the log once only so many records are left.
func (s *scene) compacted(left int, batches ...*batch) (topic string, log []byte) {
	topic = s.topic("t", 1, "cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0")
	s.write(topic, 0, batches...)
	// Kafka closes a segment only for a record that is younger by segment.ms.
	s.write(topic, 0, batchOf("last").keyed("last").at(t0+5000))
	end := s.offset(topic, 0, latest).Offset
	s.until("the log is compacted", func() bool {
		log = s.readAll(topic, end)
		records := 0
		for _, b := range decodeBatches(log) {
			records += len(b.Records)
		}
		return records == left
	})
	return topic, log
}

var configEffectStories = []story{
	{"LogAppendTime", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "message.timestamp.type=LogAppendTime")
		producer := s.producerID()
		stamp := func(step string, b *batch) int64 {
			return s.ask(step, s.produce(t, 0, b)).(*kmsg.ProduceResponse).Topics[0].Partitions[0].LogAppendTime
		}
		first := stamp("a stamped batch", batchOf("a", "b").by(producer, 0, 0))
		again := stamp("a stamped batch again", batchOf("a", "b").by(producer, 0, 0))
		stamp("a stamped compressed batch", batchOf("c").compressed(gzip))
		stored := s.ask("stamped batches", s.fetch(place{t, 0, 0})).(*kmsg.FetchResponse)
		s.note("the reply has the stored time", fmt.Sprint(first == decodeBatches(stored.Topics[0].Partitions[0].RecordBatches)[0].MaxTimestamp))
		s.note("a duplicate has the first time", fmt.Sprint(first == again))
		s.ask("a search by the broker's time", listOffsets(place{t, 0, first}))
		s.ask("a search by the producer's time", listOffsets(place{t, 0, t0 + 1}))
	}},
	{"bounds on timestamps", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "message.timestamp.before.max.ms=7200000", "message.timestamp.after.max.ms=7200000")
		hour := time.Hour.Milliseconds()
		s.ask("within the bounds", s.produce(t, 0, batchOf("a", "b").at(t0, t0+2*hour)))
		s.ask("one record is too old", s.produce(t, 0, batchOf("a", "b").at(t0, t0-2*hour)))
		s.ask("one record is too new", s.produce(t, 0, batchOf("a", "b").at(t0, t0+5*hour).compressed(gzip)))
		s.ask("no timestamp", s.produce(t, 0, batchOf("a").at(-1)))
		s.ask("a day ahead, by default", s.produce(s.topic("u", 1), 0, batchOf("a").at(t0+24*hour)))
	}},
	{"the size of a batch", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "max.message.bytes=2000")
		sizedBatch := func(size int) *batch {
			return batchOf(strings.Repeat("x", size-len(batchOf(strings.Repeat("x", 1000)).bytes())+1000))
		}
		s.ask("a batch at the limit", s.produce(t, 0, sizedBatch(2000)))
		s.ask("a batch past the limit", s.produce(t, 0, sizedBatch(2001)))
		s.ask("a batch that inflates past the limit", s.produce(t, 0, sizedBatch(5000).compressed(gzip)))
	}},
	{"the default size of a batch", on(kmsg.Produce).newest(), func(s *scene) {
		s.ask("a batch of 2 MiB, by default", s.produce(s.topic("t", 1), 0, batchOf(strings.Repeat("x", 2<<20))))
		s.ask("a batch that inflates to 17 MiB", s.produce(s.topic("u", 1), 0, batchOf(strings.Repeat("x", 17<<20)).compressed(zstd)))
	}},
	{"a compacted topic needs keys", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "cleanup.policy=compact")
		s.ask("keys", s.produce(t, 0, batchOf("a", "b").keyed("k", "")))
		s.ask("two records without a key", s.produce(t, 0, batchOf("a", "b", "c").keyed("k")))
		s.ask("a compressed record without a key", s.produce(t, 0, batchOf("a").compressed(snappy)))
		s.readBack("what a compacted topic took", t)
	}},
	{"compaction", on(kmsg.Fetch).newest(), func(s *scene) {
		long := strings.Repeat("long ", 40)
		t, log := s.compacted(4, batchOf("a", "b", long).keyed("k", "l", "k").compressed(gzip), batchOf("d").keyed("m"), batchOf("e", "f").keyed("l", "m"))
		s.ask("a compacted log", s.fetch(place{t, 0, 0})).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches = log
		s.ask("from an offset that is gone", eachPartition(s.fetch(place{t, 0, 3}), func(p *kmsg.FetchRequestTopicPartition) { p.PartitionMaxBytes = 1 }))
		s.ask("the start of a compacted log", listOffsets(place{t, 0, earliest}))
		s.ask("a search in a compacted log", listOffsets(place{t, 0, t0}))
	}},
	{"compaction keeps a producer's last batch", on(kmsg.Fetch), func(s *scene) {
		_, log := s.compacted(2, batchOf("a").keyed("k").by(s.producerID(), 0, 0), batchOf("b").keyed("k"))
		s.note("the first batch has no records", fmt.Sprint(len(decodeBatches(log)[0].Records) == 0))
	}},
	{"a topic's own compression", on(kmsg.Produce).newest(), func(s *scene) {
		t := s.topic("t", 1, "compression.type=gzip")
		s.write(t, 0, batchOf("a", "b"))
		s.readBack("a plain batch in a gzip topic", t)
	}},
}
