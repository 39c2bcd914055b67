package server_test

import (
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/storage/vfs"
)

// twins sends one request through both protocols, and requires one refusal.
type twins struct{ native, kafka wire }

// require compares the messages too, where Kafka's reply has one.
func (w twins) require(want errcode.Code, kind codec.Type, body []byte, kafkaCode int16, kafkaMessage *string) {
	t := w.native.t
	t.Helper()
	_, err := w.native.call(kind, body)
	require.Equal(t, want, errcode.Of(err))
	require.Equal(t, want, errcode.Code(kafkaCode))
	if kafkaMessage != nil {
		require.Equal(t, errcode.AsError(err).Message, *kafkaMessage)
	}
}

func asJSON[Message any](message Message) []byte { return codec.AppendJSON(nil, message) }

func TestBothProtocolsRefuseAlike(t *testing.T) {
	address := start(t, configFor(t)).Addr()
	w := twins{greet(t, address), connect(t, address)}
	ids := map[string]codec.PartitionID{"orders": w.native.createTopic("orders", 1, map[string]string{"max-batch-bytes": "64KiB"})}
	ask[codec.BrokerAddress](w.native, codec.TypeFindCoordinator, codec.GroupRequest{Group: "g"})
	ids[naming.OffsetsTopic] = codec.PartitionID{Topic: ask[codec.MetadataReply](w.native, codec.TypeMetadata, codec.MetadataRequest{Topics: []string{naming.OffsetsTopic}}).Topics[0].ID}
	require.Eventually(t, func() bool {
		_, err := w.native.call(codec.TypeFetchOffsets, asJSON(codec.GroupRequest{Group: "g"}))
		return err == nil
	}, patience, time.Millisecond)

	produce := func(want errcode.Code, topic string, acks codec.Acks, batch []byte) {
		t.Helper()
		got := askKafka[*kmsg.ProduceResponse](w.kafka, kafkaProduce(topic, int16(acks), batch)).Topics[0].Partitions[0]
		request := codec.ProduceRequest{Partition: ids[topic], LeaderEpoch: codec.NoEpoch, Acks: acks, Batch: batch}
		w.require(want, codec.TypeProduce, produceBody(request), got.ErrorCode, got.ErrorMessage)
	}
	good := batchOf(codec.CompressionNone, "a")
	produce(errcode.InvalidTopic, naming.OffsetsTopic, codec.AcksAll, good)
	produce(errcode.InvalidAcks, "orders", 2, good)
	produce(errcode.CorruptBatch, "orders", codec.AcksAll, append(slices.Clone(good[:len(good)-1]), 1))
	produce(errcode.TooLarge, "orders", codec.AcksAll, batchOf(codec.CompressionNone, strings.Repeat("x", 70_000)))
	produce(errcode.TooLarge, "orders", codec.AcksAll, batchOf(codec.CompressionZstd, strings.Repeat("x", 16<<20)))

	create := func(want errcode.Code, name string, partitions int32, replicas int16) {
		t.Helper()
		got := askKafka[*kmsg.CreateTopicsResponse](w.kafka, &kmsg.CreateTopicsRequest{
			Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}},
		}).Topics[0]
		w.require(want, codec.TypeCreateTopic, asJSON(codec.CreateTopicRequest{Name: name, Partitions: partitions, Replicas: int32(replicas)}), got.ErrorCode, got.ErrorMessage)
	}
	create(errcode.InvalidTopic, naming.OffsetsTopic, 1, 1)
	create(errcode.InvalidTopic, "../up", 1, 1)
	create(errcode.TopicExists, "orders", 1, 1)
	create(errcode.InvalidPartitions, "new", -2, 1)
	create(errcode.InvalidPartitions, "new", 1<<20, 1)
	create(errcode.InvalidReplicas, "new", 1, -2)
	create(errcode.InvalidReplicas, "new", 1, 2)

	for name, want := range map[string]errcode.Code{naming.OffsetsTopic: errcode.InvalidTopic, "missing": errcode.UnknownTopic} {
		deleted := askKafka[*kmsg.DeleteTopicsResponse](w.kafka, &kmsg.DeleteTopicsRequest{Version: 3, TopicNames: []string{name}}).Topics[0]
		w.require(want, codec.TypeDeleteTopic, asJSON(codec.DeleteTopicRequest{Name: name}), deleted.ErrorCode, nil)
		grown := askKafka[*kmsg.CreatePartitionsResponse](w.kafka, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 9}}}).Topics[0]
		w.require(want, codec.TypeAlterTopic, asJSON(codec.AlterTopicRequest{Name: name, Partitions: 9}), grown.ErrorCode, nil)
	}
	trimmed := askKafka[*kmsg.DeleteRecordsResponse](w.kafka, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: naming.OffsetsTopic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}},
	}}}).Topics[0].Partitions[0]
	w.require(errcode.InvalidTopic, codec.TypeTrim, asJSON(codec.TrimRequest{PartitionID: ids[naming.OffsetsTopic]}), trimmed.ErrorCode, nil)

	const tooMany = codec.MaxFetchPartitions + 1
	fetch := fetchOf(0, 1, slices.Repeat([]codec.PartitionID{ids["orders"]}, tooMany)...)
	w.require(errcode.TooLarge, codec.TypeFetch, fetch.Append(nil),
		askKafka[*kmsg.FetchResponse](w.kafka, kafkaFetch("orders", 0, tooMany)).Topics[0].Partitions[0].ErrorCode, nil)
	w.require(errcode.TooLarge, codec.TypeListOffsets, []byte(`{"partitions":[{}`+strings.Repeat(",{}", tooMany-1)+`]}`),
		askKafka[*kmsg.ListOffsetsResponse](w.kafka, kafkaListOffsets("orders", codec.TimeEnd, tooMany)).Topics[0].Partitions[0].ErrorCode, nil)
	w.require(errcode.TooLarge, codec.TypeMetadata, asJSON(codec.MetadataRequest{Topics: make([]string, tooMany)}),
		askKafka[*kmsg.MetadataResponse](w.kafka, &kmsg.MetadataRequest{Version: 1, Topics: make([]kmsg.MetadataRequestTopic, tooMany)}).Topics[0].ErrorCode, nil)

	found := askKafka[*kmsg.FindCoordinatorResponse](w.kafka, &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: " g"})
	w.require(errcode.InvalidGroup, codec.TypeFindCoordinator, asJSON(codec.GroupRequest{Group: " g"}), found.ErrorCode, found.ErrorMessage)
	joined := askKafka[*kmsg.JoinGroupResponse](w.kafka, &kmsg.JoinGroupRequest{Group: "g", SessionTimeoutMillis: 1})
	w.require(errcode.InvalidSessionTimeout, codec.TypeJoinGroup, asJSON(codec.JoinGroupRequest{GroupMember: codec.GroupMember{Group: "g"}, SessionTimeoutMillis: 1}), joined.ErrorCode, nil)
	for want, offset := range map[errcode.Code]codec.GroupOffset{
		errcode.UnknownTopic:           {Topic: "missing"},
		errcode.OffsetMetadataTooLarge: {Topic: "orders", Metadata: strings.Repeat("m", 5000)},
	} {
		got := askKafka[*kmsg.OffsetCommitResponse](w.kafka, &kmsg.OffsetCommitRequest{Version: 7, Group: "g", Generation: codec.NoGeneration, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: offset.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Metadata: &offset.Metadata}},
		}}}).Topics[0].Partitions[0]
		commit := codec.CommitOffsetsRequest{GroupMember: codec.GroupMember{Group: "g", Generation: codec.NoGeneration}, Offsets: []codec.GroupOffset{offset}}
		w.require(want, codec.TypeCommitOffsets, asJSON(commit), got.ErrorCode, nil)
	}
}

func startParts(t *testing.T, disk vfs.FS) server.Parts {
	return server.StartParts(t, disk, slog.New(slog.NewTextHandler(t.Output(), nil)), func(string, errcode.Code, time.Duration) {})
}

func TestANewTopicServesAtOnceThoughItsDiskIsSlow(t *testing.T) {
	var slow atomic.Bool
	parts := startParts(t, hookedDisk{vfs.OS, func() {}, func() {
		if slow.Swap(false) {
			time.Sleep(2 * replica.TickInterval) // Longer than a request waits for a role.
		}
	}})
	w := greet(t, parts.Reactor.Addrs()[0])
	slow.Store(true)
	require.NoError(t, w.fetch(fetchOf(0, 1000, w.createTopic("orders", 1, nil)))[0].Err)
	require.False(t, slow.Load(), "the disk was never slow")
}

func TestIdleConsumersHoldUpNobody(t *testing.T) {
	// Together they are many times the memory for decoded requests.
	const consumers, partitions = 40, 2000
	const waitingBytes = 3 << 19 // Three quarters of the latter.
	parts := startParts(t, vfs.OS)
	address := parts.Reactor.Addrs()[0]
	producer := greet(t, address)
	idle, busy := producer.createTopic("idle", 1, nil), producer.createTopic("busy", 1, nil)
	nativePoll, kafkaPoll := fetchOf(0, 1<<20, slices.Repeat([]codec.PartitionID{idle}, partitions)...), kafkaFetch("idle", 0, partitions)
	nativePoll.MaxWaitMillis, kafkaPoll.MaxWaitMillis = 30_000, 30_000

	// Each fetch is let in, and then either waits or is answered empty.
	var last wire
	for sent := range int64(consumers) {
		if sent%2 == 0 {
			last = connect(t, address)
			last.sendKafka(kafkaPoll)
		} else {
			last = greet(t, address)
			last.send(codec.TypeFetch, nativePoll.Append(nil))
		}
		require.Eventually(t, func() bool {
			frames, core := parts.Reactor.Stats(), parts.Core.Stats()
			return frames.BudgetUsedBytes == 0 && core.DecodedBytes <= waitingBytes && frames.RequestsInFlight+core.PolledFetches == sent+1
		}, patience/4, time.Millisecond, "fetch %d holds the memory of producers, or waits for memory", sent)
	}
	require.Positive(t, parts.Reactor.Stats().RequestsInFlight, "no fetch waits")

	producer.produce(busy, strings.Repeat("x", 1<<20))
	many := codec.MetadataRequest{Topics: slices.Repeat([]string{"busy"}, 5000)}
	require.Len(t, ask[codec.MetadataReply](producer, codec.TypeMetadata, many).Topics, 1)

	// One that could not wait is read again after a pause, and gets what has come.
	require.Empty(t, last.receiveFetched()[0].Batches)
	producer.produce(idle, "news")
	require.True(t, slices.ContainsFunc(last.fetch(nativePoll), func(f codec.Fetched) bool { return len(f.Batches) > 0 }))
}

func TestCostlyBatchesSlowOnlyTheirSenderAndAreAllStored(t *testing.T) {
	const costly = 150
	parts := startParts(t, vfs.OS)
	sender, bystander := greet(t, parts.Reactor.Addrs()[0]), greet(t, parts.Reactor.Addrs()[0])
	id := bystander.createTopic("orders", 1, nil)
	request := goodProduce(id)
	request.Acks, request.Batch = codec.AcksNone, batchOf(codec.CompressionZstd, string(make([]byte, 16<<20-200)))
	var flood []byte
	for range costly {
		frame := append(codec.BeginFrame(nil, codec.TypeProduce, 7), produceBody(request)...)
		codec.EndFrame(frame, 0)
		flood = append(flood, frame...)
	}
	_, err := sender.Write(flood)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return parts.Core.Stats().SlowedBatches > 0 }, patience, time.Millisecond)

	// A bystander's compressed batch, to the same partition, passes those that wait.
	request.Acks, request.Batch = codec.AcksAll, batchOf(codec.CompressionZstd, "a")
	bystander.send(codec.TypeProduce, produceBody(request))
	offset, err := codec.ParseProduceReply(bystander.receive())
	require.NoError(t, err)
	require.Less(t, offset, int64(costly))

	// The sender's own plain batch does not, and its connection is not read meanwhile.
	sender.send(codec.TypeProduce, produceBody(goodProduce(id, "last")))
	require.Eventually(t, func() bool { return parts.Reactor.Stats().ParkedConnections == 1 }, patience, time.Millisecond)
	offset, err = codec.ParseProduceReply(sender.receive())
	require.NoError(t, err)
	require.EqualValues(t, costly+1, offset)
}
