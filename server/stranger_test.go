package server_test

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/test/secured"
)

func (g *guarded) connectOverTLS() wire { return g.connectWith(g.TLS("", "")) }

func (g *guarded) connectWith(config *tls.Config) wire {
	config.ServerName = "localhost"
	conn := tls.Client(connect(g.t, g.tlsAddr).Conn, config)
	require.NoError(g.t, conn.HandshakeContext(g.t.Context()))
	return wire{g.t, conn}
}

func (g *guarded) greetOverTLS() wire {
	w := g.connectOverTLS()
	ask[codec.HelloReply](w, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 1})
	return w
}

// createOrders returns its one partition, and a way to count its records.
func (g *guarded) createOrders() (id codec.PartitionID, stored func() int64) {
	admin := g.admin()
	topic, err := admin.CreateTopic(g.t.Context(), client.TopicSpec{Name: "orders", Partitions: 1})
	require.NoError(g.t, err)
	require.NoError(g.t, id.Topic.UnmarshalText([]byte(topic.ID)))
	ctx := g.t.Context()
	stored = func() int64 {
		ends, err := admin.TopicOffsets(ctx, "orders", client.End())
		if err != nil {
			return -1
		}
		return ends[0]
	}
	require.Zero(g.t, stored())
	return id, stored
}

func nativeBytes(kind codec.Type, body string) []byte {
	frame := append(codec.BeginFrame(nil, kind, 1), body...)
	codec.EndFrame(frame, 0)
	return frame
}

func kafkaBytes(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)
}

func bareBytes(message string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)
}

// intrusions are what a stranger sends all at once. Each ends in a produce.
func intrusions(id codec.PartitionID) map[string][]byte {
	hello := nativeBytes(codec.TypeHello, `{"min_version":1,"max_version":1}`)
	native := nativeBytes(codec.TypeProduce, string(produceBody(goodProduce(id, "planted"))))
	kafka := kafkaBytes(kafkaProduce("orders", -1, batchOf(codec.CompressionNone, "planted")))
	handshake := kafkaBytes(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"})
	first := kafkaBytes(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("n,,n=admin,r=x")})
	login := nativeBytes(codec.TypeLogin, `{"mechanism":"SCRAM-SHA-256","message":"n,,n=admin,r=x"}`)
	return map[string][]byte{
		"native":                   slices.Concat(hello, native),
		"native, half logged in":   slices.Concat(hello, login, native),
		"native, refused":          slices.Concat(hello, login, nativeBytes(codec.TypeLogin, `{"message":"c=biws,r=x,p=AA=="}`), native),
		"Kafka":                    slices.Concat(kafkaBytes(&kmsg.ApiVersionsRequest{Version: 3}), kafka),
		"Kafka, after a handshake": slices.Concat(handshake, kafka),
		"Kafka, half logged in":    slices.Concat(handshake, first, kafka),
		"Kafka, refused":           slices.Concat(handshake, first, first, kafka),
		"Kafka, a bad mechanism":   slices.Concat(kafkaBytes(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}), kafka),
		"Kafka, bare messages":     slices.Concat(kafkaBytes(&kmsg.SASLHandshakeRequest{Mechanism: "SCRAM-SHA-512"}), bareBytes("n,,n=admin,r=x"), kafka),
	}
}

func TestAStrangerStoresNothing(t *testing.T) {
	t.Parallel()
	for _, required := range []bool{true, false} {
		g := startGuarded(t, func(c *server.Config) { c.RequireAuth = required })
		id, stored := g.createOrders()
		for name, bytes := range intrusions(id) {
			// Where no login is required, one that was begun must still succeed.
			if !required && (name == "native" || name == "Kafka") {
				continue
			}
			w := connect(t, g.Addr())
			_, err := w.Write(bytes)
			require.NoError(t, err)
			_, _ = io.ReadAll(w)
			require.Zero(t, stored(), name)
		}
		require.Zero(t, g.metric(`echolog_sessions_ended_total{reason="login_timeout"}`), "a connection was not closed at once")
		require.NotContains(t, g.log(), "audit: denied", "a stranger's request reached access control")
	}
}

func TestAStrangerHoldsLittleAndMakesRoomForOthers(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, func(c *server.Config) { c.MaxConnections = 40 })
	w := greet(t, g.Addr())
	claim := codec.BeginFrame(nil, codec.TypeProduce, 1)
	codec.EndFrame(claim, 5<<10)
	_, err := w.Write(claim)
	require.NoError(t, err)
	_, err = codec.ParseStatus(w.receive())
	require.ErrorIs(t, err, errcode.TooLarge)

	w, err = greet(t, g.Addr()), error(nil)
	for greetings := 1; err == nil; greetings++ {
		require.Less(t, greetings, 20)
		_, err = w.call(codec.TypeHello, []byte(`{"min_version":1,"max_version":1}`))
	}

	var silent []wire
	for range 30 {
		silent = append(silent, greet(t, g.Addr()))
	}
	silent[0].requireClosed()
	require.LessOrEqual(t, g.metric("echolog_connections_awaiting_login"), 20)
	id, stored := g.createOrders()

	// A login lifts the limit on frames.
	w = g.greetOverTLS()
	ask[codec.LoginReply](w, codec.TypeLogin, codec.LoginRequest{Mechanism: "PLAIN", Message: "\x00admin\x00" + secured.AdminPassword})
	w.produce(id, string(make([]byte, 100<<10)))
	require.EqualValues(t, 1, stored())

	silent[len(silent)-1].requireClosed()
	require.Positive(t, g.metric(`echolog_sessions_ended_total{reason="login_timeout"}`))
	w.produce(id, "those who have logged in stay")
}

func TestAStrangerCannotPileUpRefusalsOfItsLogins(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, nil)
	w := greet(t, g.Addr())
	var err error
	for tries := 0; !errors.Is(err, errcode.AuthenticationFailed); tries++ {
		require.Less(t, tries, 20)
		_, err = w.call(codec.TypeLogin, []byte("not JSON"))
	}
	w.requireClosed()
}

func TestAStrangerCannotHoldALongTLSRecord(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, func(c *server.Config) { c.OIDCIssuer, c.OIDCAudience = "", "" })
	w := g.greetOverTLS()
	_, err := w.Conn.(*tls.Conn).NetConn().Write([]byte{23, 3, 3, 0x40, 0}) // The header of 16 KiB of data.
	require.NoError(t, err)
	_, _ = io.ReadAll(w)
	require.Contains(t, g.log(), "a long TLS record before it has logged in")
}

// FuzzStranger sends any bytes to a broker that requires a login.
func FuzzStranger(f *testing.F) {
	g := startGuarded(f, nil)
	id, stored := g.createOrders()
	for _, bytes := range intrusions(id) {
		f.Add(bytes)
	}
	f.Fuzz(func(t *testing.T, bytes []byte) {
		w := connect(t, g.Addr())
		_, _ = w.Write(bytes)
		// The broker would take the end of the stream as a reason to stop, so it gets a moment first.
		require.NoError(t, w.SetReadDeadline(time.Now().Add(5*time.Millisecond)))
		_, _ = io.ReadAll(w)
		_ = w.Conn.(*net.TCPConn).SetLinger(0)
		require.Zero(t, stored())
		g.mutex.Lock()
		defer g.mutex.Unlock()
		require.NotContains(t, g.logged.String(), "panic")
		require.NotContains(t, g.logged.String(), "audit: denied")
		g.logged.Reset()
	})
}
