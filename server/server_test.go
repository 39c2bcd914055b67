package server_test

import (
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/harness"
)

const patience = time.Minute

func configFor(t testing.TB) server.Config {
	return server.Config{
		DataDir: t.TempDir(), Listen: []string{"127.0.0.1:0"}, MetricsListen: "127.0.0.1:0", PeerListen: "127.0.0.1:0",
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

func start(t testing.TB, config server.Config) *server.Server {
	t.Helper()
	s, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Stop(context.Background())) })
	return s
}

// wire is a client that sends whatever frames a test makes.
type wire struct {
	t testing.TB
	net.Conn
}

func connect(t testing.TB, address string) wire {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { conn.Close() })
	return wire{t, conn}
}

func greet(t testing.TB, address string) wire {
	t.Helper()
	w := connect(t, address)
	ask[codec.HelloReply](w, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 9})
	return w
}

func (w wire) send(kind codec.Type, body []byte) {
	frame := append(codec.BeginFrame(nil, kind, 7), body...)
	codec.EndFrame(frame, 0)
	_, err := w.Write(frame)
	require.NoError(w.t, err)
}

func (w wire) receive() []byte {
	var length uint32
	require.NoError(w.t, binary.Read(w, binary.BigEndian, &length))
	frame := make([]byte, length)
	_, err := io.ReadFull(w, frame)
	require.NoError(w.t, err)
	_, body, err := codec.ParseHeader(frame)
	require.NoError(w.t, err)
	return body
}

func (w wire) call(kind codec.Type, body []byte) ([]byte, error) {
	w.send(kind, body)
	return codec.ParseStatus(w.receive())
}

func (w wire) requireClosed() {
	_, err := w.Read(make([]byte, 1))
	require.Error(w.t, err)
	require.NotContains(w.t, err.Error(), "timeout")
}

func ask[Reply any](w wire, kind codec.Type, request any) Reply {
	w.t.Helper()
	body, err := w.call(kind, codec.AppendJSON(nil, request))
	require.NoError(w.t, err)
	reply, err := codec.ParseJSON[Reply](body)
	require.NoError(w.t, err)
	return reply
}

func (w wire) createTopic(name string, partitions int32, settings map[string]string) codec.PartitionID {
	request := codec.CreateTopicRequest{Name: name, Partitions: partitions, Settings: settings}
	return codec.PartitionID{Topic: ask[codec.TopicMetadata](w, codec.TypeCreateTopic, request).ID}
}

func batchOf(compression codec.Compression, values ...string) codec.Batch {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	for _, value := range values {
		builder.Add(1, nil, []byte(value), nil)
	}
	return builder.Finish(compression, codec.NoProducer, -1, -1)
}

func produceBody(request codec.ProduceRequest) []byte {
	return append(request.AppendHead(nil), request.Batch...)
}

func goodProduce(id codec.PartitionID, values ...string) codec.ProduceRequest {
	return codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll, Batch: batchOf(codec.CompressionNone, values...)}
}

func (w wire) produce(id codec.PartitionID, values ...string) int64 {
	w.t.Helper()
	w.send(codec.TypeProduce, produceBody(goodProduce(id, values...)))
	offset, err := codec.ParseProduceReply(w.receive())
	require.NoError(w.t, err)
	return offset
}

func fetchOf(offset int64, maxBytes int32, ids ...codec.PartitionID) codec.FetchRequest {
	request := codec.FetchRequest{MinBytes: 1, MaxBytes: maxBytes}
	for _, id := range ids {
		request.Partitions = append(request.Partitions, codec.FetchPartition{Partition: id, LeaderEpoch: codec.NoEpoch, Offset: offset, MaxBytes: maxBytes})
	}
	return request
}

func (w wire) receiveFetched() []codec.Fetched {
	body, err := codec.ParseStatus(w.receive())
	require.NoError(w.t, err)
	fetched, err := codec.ParseFetchReply(body)
	require.NoError(w.t, err)
	return fetched
}

func (w wire) fetch(request codec.FetchRequest) []codec.Fetched {
	w.send(codec.TypeFetch, request.Append(nil))
	return w.receiveFetched()
}

func TestRestartOnTheSamePortServesAtOnceInANewEpoch(t *testing.T) {
	config := configFor(t)
	config.Listen = []string{harness.NewAddr(t)}
	first := start(t, config)
	w := greet(t, first.Addr())
	id := w.createTopic("orders", 1, nil)
	require.EqualValues(t, 0, w.produce(id, "a", "b"))
	require.NoError(t, first.Stop(t.Context()))

	w = greet(t, start(t, config).Addr())
	require.EqualValues(t, 2, w.produce(id, "c"))
	stale := goodProduce(id, "d")
	stale.LeaderEpoch = 0
	_, err := w.call(codec.TypeProduce, produceBody(stale))
	require.ErrorIs(t, err, errcode.StaleLeaderEpoch)
}

func TestStopAnswersWhatIsInFlight(t *testing.T) {
	s := start(t, configFor(t))
	w := greet(t, s.Addr())
	id := w.createTopic("orders", 1, nil)
	poll := fetchOf(0, 1000, id)
	poll.MaxWaitMillis = 30_000
	w.send(codec.TypeFetch, poll.Append(nil))
	ask[codec.MetadataReply](w, codec.TypeMetadata, codec.MetadataRequest{}) // The fetch has been read.

	require.NoError(t, s.Stop(t.Context()))
	require.NoError(t, w.receiveFetched()[0].Err)
	w.requireClosed()
}

func TestStartNamesWhatIsWrongAndLeavesNothingBehind(t *testing.T) {
	running := configFor(t)
	taken := start(t, running)
	for remedy, spoil := range map[string]func(*server.Config){
		"in use":           func(c *server.Config) { c.Listen = []string{taken.Addr()} },
		"metrics-listen":   func(c *server.Config) { c.MetricsListen = taken.MetricsAddr() },
		running.DataDir:    func(c *server.Config) { c.DataDir = running.DataDir },
		"wildcard":         func(c *server.Config) { c.Advertise = []string{"0.0.0.0:9092"} },
		"HOST:PORT":        func(c *server.Config) { c.Advertise = []string{"broker"} },
		"for each listen":  func(c *server.Config) { c.Advertise = []string{"a:1", "b:1"} },
		"give at least 12": func(c *server.Config) { c.MemoryBytes = 1000 },
	} {
		good := configFor(t)
		bad := good
		spoil(&bad)
		_, err := server.Start(t.Context(), bad)
		require.ErrorContains(t, err, remedy)
		start(t, good)
	}
}

func TestClientsGetTheAddressOfTheListenerThatTheyDialled(t *testing.T) {
	config := configFor(t)
	config.Listen, config.Advertise = []string{harness.NewAddr(t), harness.NewAddr(t)}, []string{"inside:1", "outside:2"}
	start(t, config)
	for i, address := range config.Listen {
		reply := ask[codec.MetadataReply](greet(t, address), codec.TypeMetadata, codec.MetadataRequest{})
		require.Equal(t, []codec.BrokerAddress{{ID: 1, Address: config.Advertise[i]}}, reply.Brokers)
	}
}

func TestWebRoutes(t *testing.T) {
	s := start(t, configFor(t))
	w := greet(t, s.Addr())
	id := w.createTopic("orders", 1, nil)
	w.produce(id, "a", "b", "c")
	w.fetch(fetchOf(0, 1000, id))
	get := func(route string) (string, error) { return harness.Get(t.Context(), "http://"+s.MetricsAddr()+route) }

	for _, route := range []string{"/healthz", "/readyz"} {
		_, err := get(route)
		require.NoError(t, err)
	}
	_, err := get("/debug/pprof/")
	require.Error(t, err, "pprof is behind a flag")
	page, err := get("/metrics")
	require.NoError(t, err)
	require.Contains(t, page, `echolog_records_in_total{topic="orders"} 3`)
	require.Contains(t, page, `echolog_records_out_total{topic="orders"} 3`)
	require.Contains(t, page, `echolog_partition_high_watermark{partition="0",topic="orders"} 3`)
}
