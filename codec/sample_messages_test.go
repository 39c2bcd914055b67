package codec_test

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

var (
	sampleID       = codec.PartitionID{Topic: codec.TopicID{0: 0xA1, 15: 0xAF}, Index: 2}
	errSample      = &errcode.Error{Code: errcode.NotLeader, Message: "ask broker 3"}
	sampleSettings = map[string]string{"min-isr": "2"}
	sampleLost     = []codec.OffsetRange{{From: 3, Until: 4}}
	sampleCreate   = codec.CreateTopicRequest{Name: "orders", Partitions: 3, Replicas: 2, Settings: sampleSettings, ValidateOnly: true, ID: sampleID.Topic}
	sampleAlter    = codec.AlterTopicRequest{Name: "orders", Partitions: 4, Settings: sampleSettings, Reset: []string{"segment-time"}, ValidateOnly: true}
	sampleDelete   = codec.DeleteTopicRequest{Name: "orders", ID: sampleID.Topic}
	sampleRecover  = codec.RecoverRequest{Topic: "orders", Partition: 2, AcceptDataLoss: true}
	sampleRecovery = codec.RecoverReply{Offline: "damaged", Broker: 3, Lost: sampleLost, Applied: true, AsidePath: "aside"}
	sampleAddress  = codec.BrokerAddress{ID: 3, Address: "127.0.0.1:9092"}
	sampleTopic    = codec.TopicMetadata{
		Name: "orders", Err: errSample, ID: sampleID.Topic, Internal: true, Settings: sampleSettings, MaxBatchBytes: 1024,
		Partitions: []codec.PartitionMetadata{{Leader: 3, LeaderEpoch: 4, Replicas: []int32{3, 1}, ISR: []int32{3}, Offline: "electing"}},
	}
)

func sampleBatch() []byte {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(1_700_000_000_000, []byte("key"), []byte("value"), []codec.RecordHeader{{Key: []byte("h"), Value: []byte("v")}})
	builder.Add(1_700_000_000_001, nil, nil, nil)
	return builder.Finish(codec.CompressionNone, 7, 1, 5)
}

func dataSamples() []sample {
	fetched := []codec.Fetched{
		{Partition: sampleID, StartOffset: 3, HighWatermark: 9, Batches: [][]byte{sampleBatch()}},
		{Partition: sampleID, Err: errSample, StartOffset: 4, HighWatermark: 5},
	}
	return []sample{
		binarySample("produce-request", codec.TypeProduce,
			codec.ProduceRequest{Partition: sampleID, LeaderEpoch: 4, Acks: codec.AcksAll, Batch: sampleBatch()},
			func(m codec.ProduceRequest) []byte { return append(m.AppendHead(nil), m.Batch...) }, codec.ParseProduceRequest),
		binarySample("produce-reply", codec.TypeProduce, int64(41),
			func(offset int64) []byte { return codec.AppendProduceReply(nil, offset, nil) }, codec.ParseProduceReply),
		binarySample("refusal", codec.TypeMetadata, errSample,
			func(refusal *errcode.Error) []byte { return codec.AppendStatus(nil, refusal) },
			func(body []byte) (*errcode.Error, error) {
				_, status := codec.ParseStatus(body)
				return errcode.AsError(status), nil
			}),
		binarySample("fetch-request", codec.TypeFetch,
			codec.FetchRequest{MaxWaitMillis: 500, MinBytes: 1, MaxBytes: 2048, Partitions: []codec.FetchPartition{{Partition: sampleID, LeaderEpoch: 4, Offset: 5, MaxBytes: 1024}}},
			func(m codec.FetchRequest) []byte { return m.Append(nil) }, codec.ParseFetchRequest),
		asReply("fetch", binarySample("", codec.TypeFetch, fetched,
			func(m []codec.Fetched) []byte {
				return slices.Concat(codec.AppendFetchReplyHead(nil, m), m[0].Batches[0])
			}, codec.ParseFetchReply)),

		jsonRequest("hello", codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 2, ClientID: "app"}),
		jsonReply("hello", codec.TypeHello, codec.HelloReply{Version: 1, ClusterID: "cluster", BrokerID: 3}),
		jsonRequest("metadata", codec.TypeMetadata, codec.MetadataRequest{Topics: []string{"orders"}, AllTopics: true}),
		jsonReply("metadata", codec.TypeMetadata, codec.MetadataReply{
			ClusterID: "cluster", Controller: 3, Brokers: []codec.BrokerAddress{sampleAddress}, Topics: []codec.TopicMetadata{sampleTopic},
		}),
		jsonRequest("list-offsets", codec.TypeListOffsets, codec.ListOffsetsRequest{Partitions: []codec.OffsetQuery{
			{PartitionID: sampleID, LeaderEpoch: 4, TimeMillis: codec.TimeStart}, {PartitionID: sampleID, TimeMillis: codec.TimeEnd},
		}}),
		jsonReply("list-offsets", codec.TypeListOffsets, codec.ListOffsetsReply{Partitions: []codec.FoundOffset{{Err: errSample, Offset: 5, TimeMillis: 6, LeaderEpoch: 4}}}),
		jsonRequest("init-producer", codec.TypeInitProducer, codec.Empty{}),
		jsonReply("init-producer", codec.TypeInitProducer, codec.InitProducerReply{ProducerID: 7}),
		jsonRequest("partition-status", codec.TypePartitionStatus, codec.PartitionStatusRequest{Partitions: []codec.PartitionID{sampleID}}),
		jsonReply("partition-status", codec.TypePartitionStatus, codec.PartitionStatusReply{Partitions: []codec.PartitionStatus{
			{Err: errSample, StartOffset: 3, HighWatermark: 4, EndOffset: 5, Bytes: 6, Lags: []codec.ReplicaLag{{Broker: 1, Offsets: 2}}},
		}}),
		jsonRequest("create-topic", codec.TypeCreateTopic, sampleCreate),
		jsonReply("create-topic", codec.TypeCreateTopic, sampleTopic),
		jsonRequest("alter-topic", codec.TypeAlterTopic, sampleAlter),
		jsonReply("alter-topic", codec.TypeAlterTopic, sampleTopic),
		jsonRequest("delete-topic", codec.TypeDeleteTopic, sampleDelete),
		jsonReply("delete-topic", codec.TypeDeleteTopic, codec.Empty{}),
		jsonRequest("trim", codec.TypeTrim, codec.TrimRequest{PartitionID: sampleID, BeforeOffset: 5}),
		jsonReply("trim", codec.TypeTrim, codec.TrimReply{StartOffset: 5}),
		jsonRequest("recover", codec.TypeRecover, sampleRecover),
		jsonReply("recover", codec.TypeRecover, sampleRecovery),
		jsonRequest("upgrade", codec.TypeUpgrade, codec.UpgradeRequest{DryRun: true}),
		jsonReply("upgrade", codec.TypeUpgrade, codec.UpgradeReply{From: 1, To: 2}),
	}
}

func groupSamples() []sample {
	group := codec.GroupRequest{Group: "billing"}
	member := codec.GroupMember{Group: "billing", MemberID: "m1", InstanceID: "i1", Generation: 3}
	members := []codec.MemberDescription{{MemberID: "m1", InstanceID: "i1", ClientID: "app", ClientHost: "127.0.0.1", Metadata: []byte{1}, Assignment: []byte{2}}}
	offsets := []codec.GroupOffset{{Topic: "orders", TopicID: sampleID.Topic, Partition: 2, Offset: 5, LeaderEpoch: 4, Metadata: "note"}}
	description := codec.GroupDescription{Group: "billing", State: "Stable", Generation: 3, ProtocolType: "consumer", Protocol: "range", Members: members}
	return []sample{
		jsonRequest("find-coordinator", codec.TypeFindCoordinator, group),
		jsonReply("find-coordinator", codec.TypeFindCoordinator, sampleAddress),
		jsonRequest("join-group", codec.TypeJoinGroup, codec.JoinGroupRequest{
			GroupMember: member, ClientID: "app", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 60_000,
			ProtocolType: "consumer", Protocols: []codec.GroupProtocol{{Name: "range", Metadata: []byte{1}}}, RequireMemberID: true,
		}),
		jsonReply("join-group", codec.TypeJoinGroup, codec.JoinGroupReply{
			MemberID: "m1", JoinAgain: true, Generation: 3, ProtocolType: "consumer", Protocol: "range", LeaderID: "m2", SkipAssignment: true, Members: members,
		}),
		jsonRequest("sync-group", codec.TypeSyncGroup, codec.SyncGroupRequest{GroupMember: member, Assignments: map[string][]byte{"m1": {2}}}),
		jsonReply("sync-group", codec.TypeSyncGroup, codec.SyncGroupReply{ProtocolType: "consumer", Protocol: "range", Assignment: []byte{2}}),
		jsonRequest("heartbeat", codec.TypeHeartbeat, member),
		jsonReply("heartbeat", codec.TypeHeartbeat, codec.Empty{}),
		jsonRequest("leave-group", codec.TypeLeaveGroup, member),
		jsonReply("leave-group", codec.TypeLeaveGroup, codec.Empty{}),
		jsonRequest("commit-offsets", codec.TypeCommitOffsets, codec.CommitOffsetsRequest{GroupMember: member, Sequence: 8, Offsets: offsets}),
		jsonReply("commit-offsets", codec.TypeCommitOffsets, codec.Empty{}),
		jsonRequest("fetch-offsets", codec.TypeFetchOffsets, codec.FetchOffsetsRequest{Group: "billing", Topics: []string{"orders"}}),
		jsonReply("fetch-offsets", codec.TypeFetchOffsets, codec.FetchOffsetsReply{Offsets: offsets}),
		jsonRequest("describe-group", codec.TypeDescribeGroup, group),
		jsonReply("describe-group", codec.TypeDescribeGroup, description),
		jsonRequest("list-groups", codec.TypeListGroups, codec.Empty{}),
		jsonReply("list-groups", codec.TypeListGroups, codec.ListGroupsReply{Groups: []codec.GroupDescription{description}}),
		jsonRequest("describe-groups", codec.TypeDescribeGroups, codec.DescribeGroupsRequest{After: "audit"}),
		jsonReply("describe-groups", codec.TypeDescribeGroups, codec.DescribeGroupsReply{
			Groups: []codec.GroupWithOffsets{{GroupDescription: description, Offsets: offsets}}, Next: "billing",
		}),
		jsonRequest("delete-group", codec.TypeDeleteGroup, group),
		jsonReply("delete-group", codec.TypeDeleteGroup, codec.Empty{}),
	}
}

func peerSamples() []sample {
	member, end := codec.Member{ID: 3, Epoch: 4}, codec.LogEnd{Offset: 8, Epoch: 9}
	checkpoint := codec.Checkpoint{Offset: 7, Epoch: 6, StartOffset: 5}
	pulled := func(name string, verdict codec.Verdict) sample {
		return binarySample(name, codec.TypePulled, codec.Pulled{
			Partition: sampleID, LeaderEpoch: 10, From: end, Verdict: verdict, At: codec.LogEnd{Offset: 16, Epoch: 17},
			Committed: checkpoint, PurgedOffset: 15, Producers: []byte{1}, Batches: sampleBatch(),
		}, func(m codec.Pulled) []byte { return append(m.AppendHead(nil), m.Batches...) }, codec.ParsePulled)
	}
	return []sample{
		binarySample("pull", codec.TypePull,
			codec.Pull{Partition: sampleID, Follower: member, LeaderEpoch: 10, Sequence: 11, Round: 12, From: end, SyncedOffset: 13, CopyMark: 14},
			func(m codec.Pull) []byte { return m.Append(nil) }, codec.ParsePull),
		pulled("pulled-extend", codec.Extend), pulled("pulled-cut", codec.Cut), pulled("pulled-restart", codec.Restart),
		binarySample("report-request", codec.TypeReport,
			[]codec.Report{{Partition: sampleID, Leader: member, LeaderEpoch: 10, Watermark: checkpoint, ProposedISR: []codec.Member{member}, ISRVersion: 16, Resign: true}},
			func(m []codec.Report) []byte { return codec.AppendReports(nil, m) }, codec.ParseReports),
		asReply("report", binarySample("", codec.TypeReport,
			[]codec.Confirmation{{Partition: sampleID, LeaderEpoch: 10, Checkpoint: checkpoint, ISR: []codec.Member{member}, ISRVersion: 16}},
			func(m []codec.Confirmation) []byte { return codec.AppendConfirmations(nil, m) }, codec.ParseConfirmations)),

		jsonRequest("peer-hello", codec.TypePeerHello, codec.PeerHello{ClusterID: "cluster", From: 1, To: 2}),
		jsonReply("peer-hello", codec.TypePeerHello, codec.Empty{}),
		jsonRequest("probe", codec.TypeProbe, []codec.Probe{
			{Partition: sampleID, Checkpoint: checkpoint, Salvage: codec.SalvagePlan}, {Partition: sampleID, Salvage: codec.SalvageApply},
		}),
		jsonReply("probe", codec.TypeProbe, []codec.ProbeResult{{
			Partition: sampleID, Replica: member, Checkpoint: checkpoint, Holds: true, Log: codec.Checkpoint{Offset: 9, Epoch: 8, StartOffset: 1},
			Epochs: []codec.EpochStart{{Epoch: 6, Offset: 2}}, Reluctant: true, Fault: "damaged", Lost: sampleLost, AsidePath: "aside",
		}}),
		jsonRequest("control", codec.TypeControl, codec.ControlRequest{
			CreateTopic: &sampleCreate, AlterTopic: &sampleAlter, DeleteTopic: &sampleDelete, Recover: &sampleRecover,
			Removed: &codec.RemovedTopics{Broker: 3, Topics: []codec.TopicID{sampleID.Topic}}, ProducerIDs: true,
		}),
		jsonRequest("range", codec.TypeRange, codec.RangeQuery{
			Partition: codec.PartitionID{Topic: codec.TopicID{1}, Index: 2}, From: 3, Until: 9, Ends: []codec.LogEnd{{Offset: 12, Epoch: 4}}, PurgedOffset: 1, Scrub: true, DigestOnly: true,
		}),
		asReply("range", binarySample("range", codec.TypeRange, codec.RangeCopy{From: 3, Until: 9, CleanedOffset: 2, PurgedOffset: 1, Digest: 77, Batches: []byte("batches")},
			func(m codec.RangeCopy) []byte { return m.Append(nil) }, codec.ParseRangeCopy)),
		jsonReply("control", codec.TypeControl, codec.ControlReply{Topic: sampleTopic, Recover: sampleRecovery, FirstProducerID: 1000, ProducerIDCount: 500}),
	}
}
