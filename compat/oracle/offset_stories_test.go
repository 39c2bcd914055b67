package oracle

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func listInEpoch(epoch int32, p place) *kmsg.ListOffsetsRequest {
	return edited(listOffsets(p), func(r *kmsg.ListOffsetsRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch })
}

var offsetStories = []story{
	{"special timestamps", on(kmsg.ListOffsets), func(s *scene) {
		t := s.topic("t", 1)
		each := func(log string) {
			for _, timestamp := range []int64{latest, earliest, maxTimestamp, earliestLocal, latestTiered, earliestPendingUpload, -99, 0} {
				s.ask(fmt.Sprint("timestamp ", timestamp, " in ", log), listOffsets(place{t, 0, timestamp}))
			}
		}
		each("an empty log")
		s.write(t, 0, batchOf("a", "b", "c").at(t0, t0+9, t0+9), batchOf("d", "e").at(t0+9, t0+3))
		each("a log")
		s.ask("read_committed", edited(listOffsets(place{t, 0, latest}), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 }))
		s.ask("isolation level 2", edited(listOffsets(place{t, 0, latest}), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 2 }))
		s.ask("a debugging replica", edited(listOffsets(place{t, 0, latest}), func(r *kmsg.ListOffsetsRequest) { r.ReplicaID = -2 }))
		s.trim(t, 1)
		each("a trimmed log")
		s.trim(t, 5)
		each("a log trimmed to its end")
	}},
	{"searches", on(kmsg.ListOffsets).from(1), func(s *scene) {
		t := s.topic("t", 1)
		s.write(t, 0, batchOf("a", "b", "c").at(t0+10, t0+30, t0+20), batchOf("d").at(t0+5), batchOf("e", "f").at(t0+40, t0+50).compressed(gzip))
		for _, ms := range []int64{0, 10, 11, 20, 30, 31, 41, 50, 51} {
			s.ask(fmt.Sprint("t0+", ms), listOffsets(place{t, 0, t0 + ms}))
		}
		s.ask("the end of time", listOffsets(place{t, 0, 1<<63 - 1}))
		s.trim(t, 2)
		s.ask("a time before the log's start", listOffsets(place{t, 0, t0}))
		s.ask("a time whose record was trimmed", listOffsets(place{t, 0, t0 + 30}))
	}},
	{"partitions", on(kmsg.ListOffsets), func(s *scene) {
		t := s.topic("t", 2)
		s.write(t, 1, batchOf("a"))
		s.ask("unknown partitions beside known ones", listOffsets(place{t, -1, latest}, place{t, 0, latest}, place{t, 1, earliest}, place{t, 2, latest}))
		s.ask("an unknown topic", listOffsets(place{s.name("absent"), 0, latest}))
		s.ask("a bad name", listOffsets(place{s.name("a b"), 0, latest}))
		s.ask("one partition twice", listOffsets(place{t, 1, latest}, place{t, 1, earliest}, place{t, 0, latest}))
		s.ask("a topic without partitions", edited(listOffsets(place{t, 0, latest}), func(r *kmsg.ListOffsetsRequest) { r.Topics[0].Partitions = nil }))
		for _, epoch := range []int32{0, 1, -2} {
			s.ask(fmt.Sprint("current epoch ", epoch), listInEpoch(epoch, place{t, 1, latest}))
		}
	}},
	{"the first epoch", on(kmsg.OffsetForLeaderEpoch), func(s *scene) {
		t := s.topic("t", 1)
		each := func(log string) {
			for _, epoch := range []int32{0, 1, -1, -2} {
				s.ask(fmt.Sprint("the end of epoch ", epoch, " in ", log), epochEnd(t, 0, -1, epoch))
			}
		}
		each("an empty log")
		s.write(t, 0, batchOf("a", "b"))
		each("a log")
		for _, epoch := range []int32{0, 1, -2} {
			s.ask(fmt.Sprint("current epoch ", epoch), epochEnd(t, 0, epoch, 0))
		}
		s.ask("an unknown partition", epochEnd(t, 1, -1, 0))
		s.ask("a negative partition", epochEnd(t, -1, -1, 0))
		s.ask("an unknown topic", epochEnd(s.name("absent"), 0, -1, 0))
		s.ask("one partition twice", edited(epochEnd(t, 0, -1, 0), func(r *kmsg.OffsetForLeaderEpochRequest) {
			r.Topics[0].Partitions = append(r.Topics[0].Partitions, r.Topics[0].Partitions[0])
		}))
		s.trim(t, 2)
		each("a log trimmed to its end")
	}},
	{"trims", on(kmsg.DeleteRecords), func(s *scene) {
		t := s.topic("t", 1)
		s.ask("an empty log", deleteRecords(place{t, 0, 0}))
		s.write(t, 0, batchOf("a", "b", "c"), batchOf("d", "e"))
		for _, offset := range []int64{2, 2, 1, 6, -2, 1<<63 - 1, -1} {
			s.ask(fmt.Sprint("up to ", offset), deleteRecords(place{t, 0, offset}))
			s.ask(fmt.Sprint("the start after a trim to ", offset), listOffsets(place{t, 0, earliest}))
		}
	}},
	{"partitions", on(kmsg.DeleteRecords), func(s *scene) {
		t, compacted, both := s.topic("t", 1), s.topic("compacted", 1, "cleanup.policy=compact"), s.topic("both", 1, "cleanup.policy=compact,delete")
		for _, topic := range []string{t, compacted, both} {
			s.write(topic, 0, batchOf("a", "b", "c").keyed("k", "l", "m"))
		}
		s.ask("an unknown partition", deleteRecords(place{t, 1, 0}))
		s.ask("a negative partition", deleteRecords(place{t, -1, 0}))
		s.ask("an unknown topic beside a known one", deleteRecords(place{s.name("absent"), 0, 0}, place{t, 0, 1}))
		s.ask("one partition twice", deleteRecords(place{t, 0, 2}, place{t, 0, 2}))
		s.ask("a compacted topic", deleteRecords(place{compacted, 0, 1}))
		s.ask("a topic that is compacted and deleted", deleteRecords(place{both, 0, 1}))
		s.ask("the offsets topic", deleteRecords(place{offsetsTopic, 0, 0}))
	}},
}
