package kafka_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

const patience = 30 * time.Second

// testBroker is a real broker in this process, with its log kept.
type testBroker struct {
	*server.Server

	mutex  sync.Mutex
	logged bytes.Buffer
}

func (b *testBroker) Write(line []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.logged.Write(line)
}

func (b *testBroker) log() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.logged.String()
}

func startBroker(t testing.TB, config server.Config) *testBroker {
	t.Helper()
	b := new(testBroker)
	config.DataDir, config.Listen, config.Logger = cmp.Or(config.DataDir, t.TempDir()), []string{"127.0.0.1:0"}, slog.New(slog.NewTextHandler(b, nil))
	var err error
	b.Server, err = server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		require.NoError(t, b.Stop(ctx))
		require.NotContains(t, b.log(), "panic")
	})
	return b
}

// session is a connection that speaks exactly the versions that it is told to.
type session struct {
	*net.TCPConn

	t              testing.TB
	sent, answered int32
}

func (b *testBroker) dial(t testing.TB) *session {
	t.Helper()
	return dialAddress(t, b.Addr())
}

func dialAddress(t testing.TB, address string) *session {
	t.Helper()
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	require.NoError(t, socket.SetDeadline(time.Now().Add(4*patience)))
	t.Cleanup(func() { _ = socket.Close() })
	return &session{TCPConn: socket.(*net.TCPConn), t: t}
}

func (s *session) send(request kmsg.Request) {
	s.t.Helper()
	if produce, ok := request.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		s.sent++
	}
	_, err := s.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("tester")).AppendRequest(nil, request, s.sent))
	require.NoError(s.t, err)
}

// receive also checks the order of replies, and that kmsg would write the same bytes.
func receive[Response kmsg.Response](s *session, request kmsg.Request) Response {
	s.t.Helper()
	var head [8]byte
	_, err := io.ReadFull(s, head[:])
	require.NoError(s.t, err)
	s.answered++
	require.EqualValues(s.t, s.answered, binary.BigEndian.Uint32(head[4:]), "correlation id")
	body := make([]byte, binary.BigEndian.Uint32(head[:])-4)
	_, err = io.ReadFull(s, body)
	require.NoError(s.t, err)
	response := request.ResponseKind()
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		require.Zero(s.t, body[0], "header tags")
		body = body[1:]
	}
	require.NoError(s.t, response.ReadFrom(body))
	require.True(s.t, bytes.Equal(body, response.AppendTo(nil)), "the reply is not in kmsg's encoding")
	return response.(Response)
}

func ask[Response kmsg.Response](s *session, request kmsg.Request) Response {
	s.t.Helper()
	s.send(request)
	return receive[Response](s, request)
}

func (s *session) expectEnd() {
	s.t.Helper()
	_, err := s.Read(make([]byte, 1))
	require.ErrorIs(s.t, err, io.EOF)
}

func (s *session) expectCode(want errcode.Code, got int16) {
	s.t.Helper()
	require.Equal(s.t, want, errcode.Code(got))
}

// until repeats attempt, as a client would while a partition or a coordinator starts.
func (s *session) until(attempt func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !attempt(); time.Sleep(5 * time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "the condition never held")
	}
}

func createRequest(version int16, name string, partitions int32, configs ...string) *kmsg.CreateTopicsRequest {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for i := 0; i < len(configs); i += 2 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: configs[i], Value: &configs[i+1]})
	}
	return &kmsg.CreateTopicsRequest{Version: version, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
}

func (s *session) createTopic(name string, partitions int32, configs ...string) string {
	s.t.Helper()
	s.expectCode(errcode.OK, ask[*kmsg.CreateTopicsResponse](s, createRequest(6, name, partitions, configs...)).Topics[0].ErrorCode)
	for partition := range partitions {
		s.until(func() bool { return s.listOffset(6, name, partition, codec.TimeEnd).ErrorCode == 0 })
	}
	return name
}

const recordMillis = 1_700_000_000_000

func batchOf(values ...string) codec.Batch {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	for i, value := range values {
		builder.Add(recordMillis+int64(i), []byte(value), []byte(value), nil)
	}
	return builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
}

// produceRequest sends the nth batch to partition n.
func produceRequest(version int16, topic string, batches ...codec.Batch) *kmsg.ProduceRequest {
	request := &kmsg.ProduceRequest{Version: version, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic}}}
	for i, batch := range batches {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batch})
	}
	return request
}

func (s *session) produce(topic string, batches ...codec.Batch) {
	s.t.Helper()
	for _, p := range ask[*kmsg.ProduceResponse](s, produceRequest(9, topic, batches...)).Topics[0].Partitions {
		s.expectCode(errcode.OK, p.ErrorCode)
	}
}

// fetchRequest reads partition n from the nth offset.
func fetchRequest(version int16, topic string, offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.Topics = version, 1, []kmsg.FetchRequestTopic{{Topic: topic}}
	for i, offset := range offsets {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = int32(i), offset, 1<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	return request
}

func valuesOf(t testing.TB, batches []byte) (values []string) {
	t.Helper()
	for len(batches) > 0 {
		batch, rest, err := codec.NextBatch(batches)
		require.NoError(t, err)
		require.NoError(t, batch.CheckCRC())
		var records codec.RecordReader
		require.NoError(t, records.Reset(batch, codec.MaxBatchBytes))
		for record := new(codec.Record); records.Next(record); {
			values = append(values, string(record.Value))
		}
		batches = rest
	}
	return values
}

func (s *session) listOffset(version int16, topic string, partition int32, timeMillis int64) kmsg.ListOffsetsResponseTopicPartition {
	s.t.Helper()
	return ask[*kmsg.ListOffsetsResponse](s, &kmsg.ListOffsetsRequest{Version: version, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timeMillis}},
	}}}).Topics[0].Partitions[0]
}

func (s *session) metadata(version int16, topic string, create bool) kmsg.MetadataResponseTopic {
	s.t.Helper()
	request := &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}, AllowAutoTopicCreation: create}
	return ask[*kmsg.MetadataResponse](s, request).Topics[0]
}
