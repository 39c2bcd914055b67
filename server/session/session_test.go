package session_test

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/session"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/zkmeta"
)

// noSocket is a connection with nothing behind it.
type noSocket struct{ ctx context.Context }

func (c noSocket) Context() context.Context        { return c.ctx }
func (noSocket) RemoteAddr() net.Addr              { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 5} }
func (noSocket) Listener() int                     { return 0 }
func (noSocket) Encrypted() bool                   { return false }
func (noSocket) Certificate() *x509.Certificate    { return nil }
func (noSocket) LimitFrames(int32)                 {}
func (noSocket) PauseReading()                     {}
func (noSocket) ResumeReading()                    {}
func (noSocket) Crowded() bool                     { return false }
func (noSocket) QueuedBytes(context.Context) int64 { return 0 }
func (noSocket) Close()                            {}

func startCore(t testing.TB) (*session.Core, *broker.Broker) {
	path, logger := t.TempDir(), slog.New(slog.DiscardHandler)
	dir, err := storage.OpenDir(vfs.OS, path, 1)
	require.NoError(t, err)
	store, err := zkmeta.OpenEmbedded(filepath.Join(path, "metadata.db"))
	require.NoError(t, err)
	b, err := broker.Start(t.Context(), broker.Config{
		Dir: dir, Store: store, Self: zkmeta.Broker{Member: codec.Member{ID: 1}, Addresses: []string{"broker:1"}},
		JoinTimeout: time.Minute, MaxLag: time.Minute, Memory: broker.Memory{FetchBytes: 1 << 20}, Logger: logger,
		OnSync: func(time.Duration, int) {}, OnCommit: func(time.Duration) {}, OnStoreWrite: func(time.Duration, int) {},
	})
	require.NoError(t, err)
	core := session.NewCore(session.Config{Broker: b, DecodedBytes: 1 << 20, Logger: logger})
	t.Cleanup(func() {
		core.Close()
		require.NoError(t, b.Close())
		require.NoError(t, dir.Close())
	})
	return core, b
}

func open(t testing.TB, core *session.Core) *session.Session {
	return core.Open(noSocket{t.Context()}, session.Protocol{Name: "test", Observe: func(string, errcode.Code, time.Duration) {}})
}

func TestSmallCallsPassAFullBrokerAndOthersAreRefused(t *testing.T) {
	core, _ := startCore(t)
	admit := func(s *session.Session, decodedBytes int) (*session.Call, error) {
		call := s.NewCall("test", time.Now())
		return call, call.TryAdmit(decodedBytes)
	}
	large, err := admit(open(t, core), 2<<20)
	require.NoError(t, err)

	s := open(t, core)
	_, err = admit(s, 1<<20)
	require.ErrorContains(t, err, "--memory")
	count := func() (admitted int, refusal error) {
		for _, refusal = admit(s, 1); refusal == nil; _, refusal = admit(s, 1) {
			admitted++
		}
		return admitted, refusal
	}
	admitted, err := count()
	require.Equal(t, 4, admitted)
	require.True(t, errcode.Of(err).Retriable())

	require.True(t, large.Serve(func() int { return 0 }))
	admitted, err = count()
	require.Equal(t, 60, admitted)
	require.ErrorContains(t, err, "64 requests in flight")
}

func TestAClientIDIsBoundedAndRepeatsForFree(t *testing.T) {
	core, _ := startCore(t)
	s, id := open(t, core), []byte(strings.Repeat("x", 30_000))
	require.Zero(t, testing.AllocsPerRun(100, func() { s.SetClientID(id) }))
	require.Len(t, s.Caller().ClientID, 255)
}

type outcomes chan error

func (o outcomes) Acknowledge(_ int64, err error) { o <- err }

// BenchmarkProduce shows what a session adds to the broker's own work: compare the allocations.
func BenchmarkProduce(b *testing.B) {
	core, direct := startCore(b)
	topic, err := direct.CreateTopic(b.Context(), codec.CreateTopicRequest{Name: "orders"})
	require.NoError(b, err)
	s := open(b, core)
	for name, compression := range map[string]codec.Compression{"plain": codec.CompressionNone, "zstd": codec.CompressionZstd} {
		var builder codec.BatchBuilder
		builder.Reset(nil)
		builder.Add(1, nil, make([]byte, 1000), nil)
		request := codec.ProduceRequest{
			Partition: codec.PartitionID{Topic: topic.ID}, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll,
			Batch: builder.Finish(compression, codec.NoProducer, -1, -1),
		}
		owner, acks := buffer.Get(1), make(outcomes, 1)
		for way, produce := range map[string]func(){
			"broker":  func() { direct.Produce(request, owner, acks) },
			"session": func() { s.Produce(request, owner, acks) },
		} {
			b.Run(name+"/"+way, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					produce()
					if err := <-acks; err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
