package server_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/harness"
)

func TestBadProduceIsRefusedWholeAndTheConnectionGoesOn(t *testing.T) {
	w := greet(t, start(t, configFor(t)).Addr())
	id := w.createTopic("orders", 1, map[string]string{"max-batch-bytes": "64KiB"})
	for name, bad := range map[string]struct {
		spoil func(*codec.ProduceRequest)
		want  errcode.Code
	}{
		"wrong CRC":         {func(r *codec.ProduceRequest) { r.Batch[len(r.Batch)-2] ^= 1 }, errcode.CorruptBatch},
		"cut short":         {func(r *codec.ProduceRequest) { r.Batch = r.Batch[:len(r.Batch)-1] }, errcode.CorruptBatch},
		"two batches":       {func(r *codec.ProduceRequest) { r.Batch = append(r.Batch, r.Batch...) }, errcode.InvalidRecord},
		"too large":         {func(r *codec.ProduceRequest) { r.Batch = batchOf(codec.CompressionNone, strings.Repeat("x", 70_000)) }, errcode.TooLarge},
		"inflates":          {func(r *codec.ProduceRequest) { r.Batch = batchOf(codec.CompressionZstd, strings.Repeat("x", 16<<20)) }, errcode.TooLarge},
		"unknown acks":      {func(r *codec.ProduceRequest) { r.Acks = 2 }, errcode.InvalidAcks},
		"unknown topic":     {func(r *codec.ProduceRequest) { r.Partition.Topic = codec.NewTopicID() }, errcode.UnknownTopic},
		"unknown partition": {func(r *codec.ProduceRequest) { r.Partition.Index = 1 }, errcode.UnknownPartition},
		"later epoch":       {func(r *codec.ProduceRequest) { r.LeaderEpoch = 9 }, errcode.UnknownLeaderEpoch},
		"acks=0, no batch":  {func(r *codec.ProduceRequest) { r.Acks, r.Batch = codec.AcksNone, nil }, errcode.CorruptBatch},
		"count lies": {func(r *codec.ProduceRequest) {
			binary.BigEndian.PutUint32(r.Batch[codec.BatchHeaderBytes-4:], 1<<30)
			codec.Batch(r.Batch).SetProducer(codec.NoProducer, -1, -1) // For its new CRC.
		}, errcode.InvalidRecord},
	} {
		request := goodProduce(id, "a", "b")
		bad.spoil(&request)
		offset, err := w.call(codec.TypeProduce, produceBody(request))
		require.ErrorIs(t, err, bad.want, name)
		require.EqualValues(t, codec.NoOffset, int64(binary.BigEndian.Uint64(offset)), name)
	}
	require.EqualValues(t, 0, w.produce(id, "first"))
}

func TestBadFramesEndOnlyTheirOwnConnection(t *testing.T) {
	address := start(t, configFor(t)).Addr()
	bystander := greet(t, address)
	id := bystander.createTopic("orders", 1, nil)

	w := connect(t, address)
	_, err := w.call(codec.TypeMetadata, []byte("{}"))
	require.ErrorContains(t, err, "must be a hello")
	w.requireClosed()

	w = connect(t, address)
	_, err = w.call(codec.TypeHello, []byte(`{"min_version": 2, "max_version": 3}`))
	require.ErrorIs(t, err, errcode.UnsupportedVersion)
	w.requireClosed()

	w = greet(t, address)
	claim := codec.BeginFrame(nil, codec.TypeProduce, 1)
	codec.EndFrame(claim, 2_000_000_000)
	_, err = w.Write(claim)
	require.NoError(t, err)
	_, err = codec.ParseStatus(w.receive())
	require.ErrorIs(t, err, errcode.TooLarge)
	w.requireClosed()

	for kind, body := range map[codec.Type]string{codec.TypeFetch: "short", codec.TypeMetadata: "[", codec.TypeProduce: "short", 999: ""} {
		_, err = bystander.call(kind, []byte(body))
		require.ErrorIs(t, err, errcode.InvalidRequest)
	}
	require.EqualValues(t, 0, bystander.produce(id, "a"))
}

func TestPeerAndClientMessagesStayOnTheirOwnPorts(t *testing.T) {
	config := configFor(t)
	config.ZooKeeper, config.PeerListen = harness.NewZooKeeper(t, harness.ZooKeeperOptions{}).Addr(), harness.NewAddr(t)
	w := greet(t, start(t, config).Addr())
	for kind := codec.TypePeerHello; kind <= codec.TypeControl; kind++ {
		_, err := w.call(kind, []byte("{}"))
		require.ErrorContains(t, err, "not served on the client port")
	}

	_, err := connect(t, config.PeerListen).call(codec.TypeHello, []byte("{}"))
	require.ErrorContains(t, err, "the port between brokers")
	_, err = connect(t, config.PeerListen).call(codec.TypePeerHello, codec.AppendJSON(nil, codec.PeerHello{ClusterID: "other", From: 2, To: 1}))
	require.ErrorContains(t, err, "peer-advertise")
}

func TestFetchWaitsForData(t *testing.T) {
	address := start(t, configFor(t)).Addr()
	reader, writer := greet(t, address), greet(t, address)
	id := writer.createTopic("orders", 1, nil)
	poll := fetchOf(0, 1<<20, id)
	poll.MaxWaitMillis, poll.MinBytes = 30_000, 1000
	reader.send(codec.TypeFetch, poll.Append(nil))
	writer.produce(id, "too little")
	writer.produce(id, strings.Repeat("x", 1000))

	fetched := reader.receiveFetched()[0]
	require.EqualValues(t, 2, fetched.HighWatermark)
	require.Greater(t, fetched.BatchBytes(), 1000)
}

func TestFetchOutOfRangeGivesTheRange(t *testing.T) {
	w := greet(t, start(t, configFor(t)).Addr())
	id := w.createTopic("orders", 1, nil)
	w.produce(id, "a", "b", "c")
	require.EqualValues(t, 1, ask[codec.TrimReply](w, codec.TypeTrim, codec.TrimRequest{PartitionID: id, BeforeOffset: 1}).StartOffset)
	for _, offset := range []int64{-5, 0, 4} {
		fetched := w.fetch(fetchOf(offset, 1000, id))[0]
		require.ErrorIs(t, fetched.Err, errcode.OffsetOutOfRange)
		require.EqualValues(t, 1, fetched.StartOffset)
		require.EqualValues(t, 3, fetched.HighWatermark)
	}
}

func TestBatchLargerThanTheFetchComesWholeAndStarvesNoPartition(t *testing.T) {
	w := greet(t, start(t, configFor(t)).Addr())
	first := w.createTopic("orders", 2, nil)
	second := codec.PartitionID{Topic: first.Topic, Index: 1}
	large := strings.Repeat("x", 9<<20)
	w.produce(first, large)
	w.produce(second, "small")

	served := make(map[codec.PartitionID]int)
	for try := 0; len(served) < 2; try++ {
		require.Less(t, try, 100)
		for _, fetched := range w.fetch(fetchOf(0, 10, first, second)) {
			if fetched.BatchBytes() > 0 {
				served[fetched.Partition] = fetched.BatchBytes()
			}
		}
	}
	require.Greater(t, served[first], len(large))
}

func TestFloodWithoutAcksIsSlowedAndLosesNothing(t *testing.T) {
	config := configFor(t)
	config.MemoryBytes = 12 << 20
	w := greet(t, start(t, config).Addr())
	id := w.createTopic("orders", 1, nil)
	request := goodProduce(id, strings.Repeat("x", 100_000))
	request.Acks = codec.AcksNone
	const batches = 600
	for range batches {
		w.send(codec.TypeProduce, produceBody(request))
	}
	require.EqualValues(t, batches, w.produce(id, "last"))
}

// panicLog keeps the latest log line that tells of a panic.
type panicLog struct{ line atomic.Value }

func (l *panicLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("panic")) {
		l.line.Store(string(line))
	}
	return len(line), nil
}

func FuzzNativeRequest(f *testing.F) {
	// The id is fixed so that an input means the same to every fuzzing process.
	id := codec.PartitionID{Topic: codec.TopicID{1}}
	fetch := fetchOf(0, 1<<10, id)
	f.Add(uint16(codec.TypeProduce), produceBody(goodProduce(id, "a", "b")))
	f.Add(uint16(codec.TypeFetch), fetch.Append(nil))
	f.Add(uint16(codec.TypeMirrorAppend), (&codec.MirrorSpan{Source: "elsewhere", From: 1, Until: 9}).AppendHead(nil, id, codec.NoEpoch))
	for kind, request := range map[codec.Type]any{
		codec.TypeHello:           codec.HelloRequest{MinVersion: 1, MaxVersion: 1},
		codec.TypeMetadata:        codec.MetadataRequest{Topics: []string{"orders"}},
		codec.TypeListOffsets:     codec.ListOffsetsRequest{Partitions: []codec.OffsetQuery{{PartitionID: id, TimeMillis: 1}}},
		codec.TypeInitProducer:    codec.Empty{},
		codec.TypePartitionStatus: codec.PartitionStatusRequest{Partitions: []codec.PartitionID{id}},
		codec.TypeCreateTopic:     codec.CreateTopicRequest{Name: "other", Partitions: 1, Replicas: 1},
		codec.TypeAlterTopic:      codec.AlterTopicRequest{Name: "other", Partitions: 2, Settings: map[string]string{"retention-time": "1h"}},
		codec.TypeDeleteTopic:     codec.DeleteTopicRequest{Name: "other"},
		codec.TypeTrim:            codec.TrimRequest{PartitionID: id, BeforeOffset: 1},
		codec.TypeDescribeGroups:  codec.DescribeGroupsRequest{After: "a"},
		codec.TypeUpgrade:         codec.UpgradeRequest{DryRun: true},
		codec.TypeLoads:           codec.Empty{},
		codec.TypePlan:            codec.PlanRequest{Moves: []codec.PartitionMove{{Topic: "orders", To: []int32{1}}}},
		codec.TypeAlterMoves:      codec.AlterMovesRequest{Cancel: true},
		codec.TypeUndrain:         codec.UndrainRequest{Broker: 1},
		codec.TypeForget:          codec.ForgetRequest{Broker: 2},
		codec.TypeMirrorOffsets:   codec.MirrorOffsetsRequest{Group: "copied", Offsets: []codec.GroupOffset{{Topic: "orders", Offset: 1}}},
		codec.TypeReportMirror:    codec.MirrorReport{Topics: []codec.MirrorTopic{{Name: "orders"}}},
		codec.TypeListMirrors:     codec.Empty{},
		codec.TypeRecover:         codec.RecoverRequest{Topic: "orders"},
		codec.TypeListACLs:        codec.ACLFilter{Pattern: codec.PatternMatch},
		codec.TypeAddACLs:         codec.ACLs{ACLs: []codec.ACL{{Permission: codec.Allow}}},
		codec.TypeRemoveACLs:      codec.RemoveACLsRequest{Filters: []codec.ACLFilter{{Host: "*"}}},
	} {
		f.Add(uint16(kind), codec.AppendJSON(nil, request))
	}
	for kind := codec.TypeFindTransactionCoordinator; kind <= codec.TypeAbortTransaction; kind++ {
		f.Add(uint16(kind), []byte(`{"transactional_id":"x","timeout_ms":1000,"transaction":{"transactional_id":"x"}}`))
	}
	// Each group request takes the fields that it knows.
	for kind := codec.TypeFindCoordinator; kind <= codec.TypeDeleteGroup; kind++ {
		f.Add(uint16(kind), []byte(`{"group":"billing","generation":-1,"session_timeout_ms":6000,"rebalance_timeout_ms":10,`+
			`"protocol_type":"consumer","protocols":[{"name":"range"}],"offsets":[{"topic":"orders","offset":1}]}`))
	}

	var panics panicLog
	config := configFor(f)
	config.Logger = slog.New(slog.NewTextHandler(&panics, nil))
	address := start(f, config).Addr()
	setUp := greet(f, address)
	ask[codec.TopicMetadata](setUp, codec.TypeCreateTopic, codec.CreateTopicRequest{Name: "orders", ID: id.Topic})
	setUp.produce(id, "first")
	// The connection's deadline bounds the wait for the group's coordinator.
	for err := error(errcode.TimedOut); err != nil; time.Sleep(10 * time.Millisecond) {
		_, _ = setUp.call(codec.TypeFindCoordinator, []byte(`{"group":"billing"}`))
		_, err = setUp.call(codec.TypeFetchOffsets, []byte(`{"group":"billing"}`))
	}
	f.Fuzz(func(t *testing.T, kind uint16, body []byte) {
		w := greet(t, address)
		w.send(codec.Type(kind), body)
		require.NoError(t, w.Conn.(*net.TCPConn).CloseWrite())
		_, err := io.ReadAll(w)
		require.NoError(t, err)
		ask[codec.MetadataReply](greet(t, address), codec.TypeMetadata, codec.MetadataRequest{})
		require.Nil(t, panics.line.Load())
	})
}
