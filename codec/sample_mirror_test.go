package codec_test

import "github.com/echolog/echolog/codec"

func mirrorSamples() []sample {
	report := codec.MirrorReport{
		ID: "ab", Run: "cd", Round: 3, Source: "kafka:9092", SourceCluster: "k", Follow: true, Finished: true, AgeMillis: 40, Problem: "slow", Records: 5, Bytes: 600,
		Topics: []codec.MirrorTopic{{Name: "orders", Partitions: 2, SourceEnd: 9, Copied: 5, Lag: 4, Problem: "refused", Stopped: true}},
		Groups: []codec.MirrorGroup{{Name: "billing", State: codec.GroupReady}},
	}
	return []sample{
		binarySample("mirror-append-request", codec.TypeMirrorAppend,
			codec.ProduceRequest{Partition: sampleID, LeaderEpoch: 4, Acks: codec.AcksAll, Batch: []byte("batches"), Mirror: &codec.MirrorSpan{Source: "k/01", From: 5, Until: 9}},
			func(m codec.ProduceRequest) []byte {
				return append(m.Mirror.AppendHead(nil, m.Partition, m.LeaderEpoch), m.Batch...)
			}, codec.ParseMirrorAppend),
		jsonRequest("mirror-offsets", codec.TypeMirrorOffsets, codec.MirrorOffsetsRequest{
			Group: "billing", Offsets: []codec.GroupOffset{{Topic: "orders", TopicID: sampleID.Topic, Partition: 2, Offset: 5, LeaderEpoch: -1, Metadata: "m"}},
		}),
		jsonRequest("report-mirror", codec.TypeReportMirror, report),
		jsonReply("list-mirrors", codec.TypeListMirrors, codec.ListMirrorsReply{Mirrors: []codec.MirrorReport{report}}),
	}
}
