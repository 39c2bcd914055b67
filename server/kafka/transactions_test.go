package kafka_test

import (
	"archive/zip"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

var transactionScenarios = map[kmsg.Key]scenario{
	kmsg.AddPartitionsToTxn: addPartitionsScenario, kmsg.AddOffsetsToTxn: addOffsetsScenario, kmsg.EndTxn: endScenario,
	kmsg.TxnOffsetCommit: holdScenario, kmsg.WriteTxnMarkers: markersScenario, kmsg.DescribeProducers: describeProducersScenario,
	kmsg.DescribeTransactions: describeTransactionsScenario, kmsg.ListTransactions: listTransactionsScenario,
}

const notAttempted, transactionsDenied errcode.Code = 55, 53

func addPartitionsScenario(s *session, version int16, name string) {
	x := s.transactor(name)
	require.Equal(s.t, []errcode.Code{notAttempted, errcode.UnknownTopic}, x.add(version, 0, 2))
	s.expectCode(errcode.MustAbort, x.write(11, "early"))
	require.Equal(s.t, []errcode.Code{errcode.OK, errcode.OK}, x.add(version, 0, 1))
	s.expectCode(errcode.OK, x.write(11, "a"))
	x.successor()
	require.Equal(s.t, []errcode.Code{from(2, version, errcode.FencedProducer, errcode.StaleProducerEpoch)}, x.add(version, 0))
}

func addOffsetsScenario(s *session, version int16, name string) {
	x := s.transactor(name)
	s.expectCode(errcode.OK, x.addGroup(version))
	s.expectCode(errcode.OK, x.hold(4, 7))
	x.successor()
	s.expectCode(from(2, version, errcode.FencedProducer, errcode.StaleProducerEpoch), x.addGroup(version))
}

func endScenario(s *session, version int16, name string) {
	x := s.transactor(name)
	first := *x
	x.add(3, 0)
	s.expectCode(errcode.OK, x.write(11, "a"))
	x.finish(version, true)
	require.Equal(s.t, version >= 5, x.Epoch > first.Epoch)
	require.EqualValues(s.t, 2, x.read(12, 1).LastStableOffset)
	s.expectCode(errcode.InvalidTransactionState, first.end(version, false))
	s.expectCode(errcode.OK, first.end(version, true))
	x.successor().successor()
	s.expectCode(from(2, version, errcode.FencedProducer, errcode.StaleProducerEpoch), x.end(version, true))
}

func holdScenario(s *session, version int16, name string) {
	x := s.transactor(name)
	if version < 5 {
		s.expectCode(from(4, version, errcode.MustAbort, errcode.InvalidTransactionState), x.hold(version, 7))
		s.expectCode(errcode.OK, x.addGroup(4))
	}
	s.expectCode(errcode.OK, x.hold(version, 7))
	fetchVersion := 7 + version%4
	offset, code := x.stableOffset(fetchVersion)
	require.Equal(s.t, errcode.UnstableOffsets, code)
	require.Equal(s.t, codec.NoOffset, offset)
	x.finish(5, true)
	offset, _ = x.stableOffset(fetchVersion)
	require.EqualValues(s.t, 7, offset)
	x.successor()
	s.expectCode(errcode.StaleProducerEpoch, x.hold(version, 8))
}

func markersScenario(s *session, version int16, name string) {
	x := s.transactor(name)
	s.expectCode(errcode.OK, x.write(12, "a"))
	force := func(commit bool) []kmsg.WriteTxnMarkersResponseMarkerTopicPartition {
		return ask[*kmsg.WriteTxnMarkersResponse](s, &kmsg.WriteTxnMarkersRequest{Version: version, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: x.ID, ProducerEpoch: x.Epoch, Committed: commit, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: name, Partitions: []int32{0, 2}}},
		}}}).Markers[0].Topics[0].Partitions
	}
	s.expectCode(errcode.InvalidRequest, force(true)[0].ErrorCode)
	aborted := force(false)
	s.expectCode(errcode.InvalidTransactionState, aborted[0].ErrorCode)
	s.expectCode(errcode.UnknownTopic, aborted[1].ErrorCode)
	require.EqualValues(s.t, 1, x.read(12, 0).HighWatermark, "a transaction that its coordinator knows got a marker")
}

func describeProducersScenario(s *session, version int16, name string) {
	x := s.transactor(name)
	s.produce(name, batchOf("plain"))
	s.expectCode(errcode.OK, x.write(12, "a"))
	results := ask[*kmsg.DescribeProducersResponse](s, &kmsg.DescribeProducersRequest{
		Version: version, Topics: []kmsg.DescribeProducersRequestTopic{{Topic: name, Partitions: []int32{0, 2}}},
	}).Topics[0].Partitions
	producer := results[0].ActiveProducers[0]
	require.Equal(s.t, []int64{x.ID, 1}, []int64{producer.ProducerID, producer.CurrentTxnStartOffset})
	s.expectCode(errcode.UnknownTopic, results[1].ErrorCode)
}

func describeTransactionsScenario(s *session, _ int16, name string) {
	x := s.transactor(name)
	x.add(3, 1, 0)
	require.Equal(s.t, "Ongoing", x.described().State)
	require.Equal(s.t, []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: name, Partitions: []int32{0, 1}}}, x.described().Topics)
	x.name = "unknown"
	s.expectCode(errcode.UnknownTransaction, x.described().ErrorCode)
}

func listTransactionsScenario(s *session, version int16, name string) {
	open, idle := s.transactor(name+"-open"), s.transactor(name+"-idle")
	open.add(3, 0)
	list := func(edit func(*kmsg.ListTransactionsRequest)) (ids []string) {
		request := &kmsg.ListTransactionsRequest{Version: version, ProducerIDFilters: []int64{open.ID, idle.ID}, DurationFilterMillis: -1}
		edit(request)
		for _, listed := range ask[*kmsg.ListTransactionsResponse](s, request).TransactionStates {
			ids = append(ids, listed.TransactionalID)
		}
		return ids
	}
	s.until(func() bool { return len(list(func(*kmsg.ListTransactionsRequest) {})) == 2 })
	require.Equal(s.t, []string{open.name}, list(func(r *kmsg.ListTransactionsRequest) { r.StateFilters = []string{"Ongoing", "Asleep"} }))
	if version >= 1 {
		require.NotContains(s.t, list(func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = 600_000 }), open.name)
	}
	if version >= 2 {
		require.Equal(s.t, []string{idle.name}, list(func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = new(".*idle|List") }))
	}
}

func TestTransactionalWritesAndInitsAtEveryVersion(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	for version := int16(3); version <= 13; version++ {
		x := s.transactor(fmt.Sprint("v", version))
		if version < 12 {
			s.expectCode(from(11, version, errcode.MustAbort, errcode.InvalidTransactionState), x.write(version, "early"))
			x.add(3, 0)
		}
		s.expectCode(errcode.OK, x.write(version, "a"))
		x.successor().successor()
		s.expectCode(errcode.StaleProducerEpoch, x.write(version, "late"))
		if version <= 5 {
			s.expectCode(from(4, version, errcode.FencedProducer, errcode.StaleProducerEpoch), x.init(version, x.Producer).ErrorCode)
		}
	}
}

func TestEveryVersionReadsByItsIsolationLevel(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	x := s.transactor("t")
	s.produce("t", batchOf("plain"))
	s.expectCode(errcode.OK, x.write(12, "aborted"))
	x.finish(5, false)
	s.expectCode(errcode.OK, x.write(12, "open"))
	for version := int16(4); version <= 18; version++ {
		committed, all := x.read(version, 1), x.read(version, 0)
		require.Equal(t, []int64{3, 4, 3, 4}, []int64{committed.LastStableOffset, committed.HighWatermark, all.LastStableOffset, all.HighWatermark})
		require.Equal(t, []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: x.ID, FirstOffset: 1}}, committed.AbortedTransactions)
		require.Len(t, valuesOf(t, committed.RecordBatches), 3, "the marker is a record too")
		require.Len(t, valuesOf(t, all.RecordBatches), 4)
		require.Nil(t, all.AbortedTransactions)
	}
	for version := int16(2); version <= 11; version++ {
		for isolation, want := range []int64{4, 3} {
			end := ask[*kmsg.ListOffsetsResponse](s, &kmsg.ListOffsetsRequest{Version: version, IsolationLevel: int8(isolation), Topics: []kmsg.ListOffsetsRequestTopic{{
				Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: codec.TimeEnd}},
			}}}).Topics[0].Partitions[0]
			require.Equal(t, want, end.Offset)
		}
	}
}

func TestFeatureLevelOneRefusesTransactionsAndNamesTheRemedy(t *testing.T) {
	released, err := zip.OpenReader("../testdata/version1-data.zip")
	require.NoError(t, err)
	defer released.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, released))
	b := startBroker(t, server.Config{DataDir: dir})
	s := b.dial(t)
	require.Empty(t, ask[*kmsg.ApiVersionsResponse](s, &kmsg.ApiVersionsRequest{Version: 4}).FinalizedFeatures)
	found := ask[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: "x"})
	require.Contains(t, *found.ErrorMessage, "echolog cluster upgrade")
	x := &transactor{session: s, name: s.createTopic("x", 1)}
	for _, code := range []int16{found.ErrorCode, x.init(5, x.Producer).ErrorCode, int16(x.add(3, 0)[0]), x.addGroup(4), x.write(12, "a"), x.hold(5, 1), x.end(5, true)} {
		s.expectCode(transactionsDenied, code)
	}
	require.Zero(t, x.read(12, 0).HighWatermark)
	require.Contains(t, b.log(), "echolog cluster upgrade")
}
