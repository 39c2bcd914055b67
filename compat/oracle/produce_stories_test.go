package oracle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func withAcks(acks int16, request *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	request.Acks = acks
	return request
}

func together(requests ...*kmsg.ProduceRequest) *kmsg.ProduceRequest {
	for _, other := range requests[1:] {
		first, last := requests[0], len(requests[0].Topics)-1
		if first.Topics[last].Topic == other.Topics[0].Topic {
			first.Topics[last].Partitions = append(first.Topics[last].Partitions, other.Topics[0].Partitions...)
		} else {
			first.Topics = append(first.Topics, other.Topics...)
		}
	}
	return requests[0]
}

// xerial wraps a snappy block in the framing of Java's library.
func xerial(block []byte) []byte {
	return slices.Concat([]byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"), binary.BigEndian.AppendUint32(nil, uint32(len(block))), block)
}

var produceStories = []story{
	{"old versions", on(kmsg.Produce).upTo(2), func(s *scene) {
		t := s.topic("t", 1)
		s.ask("an old message at an old version", s.produceBytes(t, 0, oldMessage(0)))
		s.ask("a batch at an old version", s.produce(t, 0, batchOf("a")))
	}},
	{"records", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		s.ask("two records", s.produce(t, 0, batchOf("a", "b").keyed("k", "l")))
		s.ask("null and empty", s.produce(t, 0, batchOf("", "").keyed("").with(func(b *batch) { b.records[1].Value = nil })))
		s.ask("headers", s.produce(t, 0, batchOf("a").with(func(b *batch) {
			b.records[0].Headers = []kmsg.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}, {Key: "", Value: []byte{}}}
		})))
		s.ask("a leader epoch of the producer's", s.produce(t, 0, batchOf("a").with(func(b *batch) { b.PartitionLeaderEpoch = 77 })))
		s.readBack("what was written", t)
		s.trim(t, 3)
		s.ask("a write after a trim", s.produce(t, 0, batchOf("a")))
	}},
	{"acks", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		s.ask("acks=1", withAcks(1, s.produce(t, 0, batchOf("a"))))
		for _, acks := range []int16{2, -2} {
			s.ask(fmt.Sprint("acks=", acks), withAcks(acks, s.produce(t, 0, batchOf("b"))))
		}
		s.ask("acks=2 to an unknown topic", withAcks(2, s.produce(s.name("absent"), 0, batchOf("b"))))
		s.send(s.conn(), s.frame(withAcks(0, s.produce(t, 0, batchOf("c")))), nil)
		s.ask("acks=0 has no reply", s.produce(t, 0, batchOf("d")))
		s.ask("acks=0 to an unknown partition", withAcks(0, s.produce(t, 5, batchOf("e"))))
		for _, timeout := range []int32{0, -1} {
			s.ask(fmt.Sprint("a timeout of ", timeout), edited(s.produce(t, 0, batchOf("f")), func(r *kmsg.ProduceRequest) { r.TimeoutMillis = timeout }))
		}
		s.readBack("what was written", t)
	}},
	{"partitions", on(kmsg.Produce).from(3), func(s *scene) {
		a, b := s.topic("a", 2), s.topic("b", 1)
		one := func(topic string, partition int32) *kmsg.ProduceRequest {
			return s.produce(topic, partition, batchOf("a"))
		}
		s.ask("three partitions", together(one(a, 1), one(a, 0), one(b, 0)))
		s.ask("unknown partitions beside a known one", together(one(a, -1), one(a, 0), one(a, 2), one(a, 1<<31-1)))
		s.ask("an unknown topic beside a known one", together(one(s.name("absent"), 0), one(b, 0)))
		s.ask("a bad name", one(s.name("a b"), 0))
		s.ask("an empty name and id", edited(one("", 0), func(r *kmsg.ProduceRequest) { r.Topics[0].TopicID = [16]byte{} }))
		s.ask("a topic without partitions", edited(one(a, 0), func(r *kmsg.ProduceRequest) { r.Topics[0].Partitions = nil }))
		s.lookUp(offsetsTopic)
		s.ask("the offsets topic", one(offsetsTopic, 0))
		s.ask("one partition twice", together(one(a, 1), one(a, 1)))
		stale := one(b, 0)
		s.dropTopic(b)
		s.ask("a deleted topic", stale)
		s.topic("b", 1)
		s.ask("a topic that was created again", stale)
	}},
	{"compression", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		long := strings.Repeat("long ", 200)
		for _, c := range codecs {
			s.ask(c.name, s.produce(t, 0, batchOf(long, "b").compressed(c)))
		}
		s.ask("snappy with Java's framing", s.produce(t, 0, batchOf(long).compressed(snappy).with(func(b *batch) { b.spoil = xerial })))
		s.readBack("compressed batches", t)
	}},
	{"timestamps", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1, "retention.ms=-1")
		s.ask("timestamps that fall", s.produce(t, 0, batchOf("a", "b", "c").at(t0+5, t0+9, t0)))
		s.ask("no timestamp", s.produce(t, 0, batchOf("a").at(-1)))
		s.ask("the year 1970", s.produce(t, 0, batchOf("a").at(0)))
		s.ask("before 1970", s.produce(t, 0, batchOf("a").at(-5000)))
		for _, c := range []codec{{name: "plain"}, gzip} {
			s.ask("too low a maximum, "+c.name, s.produce(t, 0, batchOf("a", "b").compressed(c).with(func(b *batch) { b.MaxTimestamp = -1 })))
			s.ask("too high a maximum, "+c.name, s.produce(t, 0, batchOf("a", "b").compressed(c).with(func(b *batch) { b.MaxTimestamp += 500 })))
		}
		s.readBack("batches with odd timestamps", t)
	}},
}

// spoiled are batches that no producer should send.
var spoiled = []struct {
	step string
	edit func(*batch)
}{
	{"no records", func(b *batch) { b.records, b.NumRecords, b.LastOffsetDelta = nil, 0, -1 }},
	{"a count of 0", func(b *batch) { b.NumRecords = 0 }},
	{"a negative count", func(b *batch) { b.NumRecords = -1 }},
	{"fewer records than counted", func(b *batch) { b.NumRecords, b.LastOffsetDelta = 3, 2 }},
	{"more records than counted", func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }},
	{"two billion records", func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1<<31-1, 1<<31-2 }},
	{"a last offset past the count", func(b *batch) { b.LastOffsetDelta = 5 }},
	{"a negative last offset", func(b *batch) { b.LastOffsetDelta = -3 }},
	{"a gap in the offsets", func(b *batch) { b.records[1].OffsetDelta = 4 }},
	{"a first offset of 9", func(b *batch) { b.FirstOffset = 9 }},
	{"a record longer than its batch", func(b *batch) { b.records[1].Length = 60 }},
	{"a record shorter than its fields", func(b *batch) { b.records[0].Length = 3 }},
	{"a record of negative length", func(b *batch) { b.records[0].Length = -4 }},
	{"a record with attributes", func(b *batch) { b.records[0].Attributes = 1 }},
	{"records cut short", func(b *batch) { b.spoil = func(data []byte) []byte { return data[:len(data)/2] } }},
	{"garbage for records", func(b *batch) { b.spoil = func([]byte) []byte { return []byte("not records at all") } }},
	{"a control batch", func(b *batch) { b.Attributes = controlBit }},
	{"a transactional batch", func(b *batch) { b.by(5, 0, 0).Attributes = transactionalBit }},
	{"the producer claims LogAppendTime", func(b *batch) { b.Attributes = logAppendTimeBit }},
	{"a delete horizon", func(b *batch) { b.Attributes = deleteHorizonBit }},
	{"an unassigned attribute", func(b *batch) { b.Attributes = firstUnassignedBit }},
	{"an unknown compression", func(b *batch) { b.Attributes = codecMask }},
	{"a producer id without a sequence", func(b *batch) { b.by(5, 0, -1) }},
	{"a producer id without an epoch", func(b *batch) { b.by(6, -1, 0) }},
	{"a sequence without a producer id", func(b *batch) { b.by(-1, 0, 7) }},
	{"a producer id of -2", func(b *batch) { b.by(-2, 0, 0) }},
}

// refusal compares the reply to a bad batch without its offset, which depends on the bad batches before it.
func (s *scene) refusal(step string, request *kmsg.ProduceRequest) {
	before := s.offset(request.Topics[0].Topic, 0, latest).Offset
	for _, topic := range s.ask(step, request).(*kmsg.ProduceResponse).Topics {
		if partition := &topic.Partitions[0]; partition.ErrorCode == 0 {
			partition.BaseOffset -= before
		}
	}
}

var badBatchStories = []story{
	{"bad headers and records", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 1)
		for _, bad := range spoiled {
			s.refusal(bad.step, s.produce(t, 0, batchOf("a", "b").with(bad.edit)))
		}
	}},
	{"bad compressed batches", on(kmsg.Produce).newest(), func(s *scene) {
		t := s.topic("t", 1)
		for _, c := range codecs {
			for _, bad := range spoiled {
				s.refusal(bad.step+", in "+c.name, s.produce(t, 0, batchOf("a", "b").compressed(c).with(bad.edit)))
			}
		}
	}},
	{"compression that only some clients read", on(kmsg.Produce).newest(), func(s *scene) {
		t := s.topic("t", 1)
		for _, c := range []codec{gzip, zstd} {
			s.refusal("two streams of "+c.name, s.produce(t, 0, batchOf("a", "b").with(func(b *batch) {
				b.spoil = func(plain []byte) []byte {
					first, _ := c.Compress(new(bytes.Buffer), plain[:5])
					second, _ := c.Compress(new(bytes.Buffer), plain[5:])
					return slices.Concat(first, second)
				}
				_, kind := c.Compress(new(bytes.Buffer), nil)
				b.Attributes = int16(kind)
			})))
		}
	}},
	{"bad bytes", on(kmsg.Produce).from(3), func(s *scene) {
		t := s.topic("t", 2)
		good := batchOf("a", "b").bytes()
		changed := func(at int, value ...byte) []byte { return slices.Concat(good[:at], value, good[at+len(value):]) }
		try := func(step string, records []byte) { s.refusal(step, s.produceBytes(t, 0, records)) }
		// Null records are left out: Kafka never answers them.
		try("empty records", []byte{})
		try("five bytes", good[:5])
		try("half a header", good[:30])
		try("a batch without its last byte", good[:len(good)-1])
		try("a wrong CRC", changed(crcAt, ^good[crcAt]))
		try("a changed value", changed(len(good)-2, 'z'))
		try("a length of 0", changed(lengthEnd-4, 0, 0, 0, 0))
		try("a length below the header's", changed(lengthEnd-4, 0, 0, 0, 20))
		try("a negative length", changed(lengthEnd-4, 0xff, 0xff, 0xff, 0xff))
		try("magic 3", changed(magicAt, 3))
		try("magic -1", changed(magicAt, 0xff))
		try("a message of format 0", oldMessage(0))
		try("a message of format 1", oldMessage(1))
		try("two batches", slices.Concat(good, good))
		try("bytes after the batch", slices.Concat(good, []byte{1, 2, 3}))
		s.ask("a bad batch beside a good one", together(s.produceBytes(t, 0, changed(crcAt, ^good[crcAt])), s.produceBytes(t, 1, good)))
	}},
}
