package reactor

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/server/handshake"
)

func TestTLSCarriesFramesOfEverySize(t *testing.T) {
	listeners, client := bothEnds(t)
	r := start(t, Config{TLS: listeners}, echo)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		client.MaxVersion = version
		p := dialTLS(t, r, client.Clone())
		require.Equal(t, version, p.ConnectionState().Version)
		for n, size := range []int{4, peekBytes - 26, peekBytes, recordBytes - 4, recordBytes, scratchBytes + 1, sealBytes - 4, sealBytes, 2*turnBytes + 7, 5} {
			p.write(frame(numbered(n, size)))
			p.expect(numbered(n, size))
		}
	}
	require.EqualValues(t, 2, r.Stats().Handshakes.Ended[handshake.Completed])
}

// However the records are cut by the network, and the frames by the records, the frames arrive.
func FuzzSealedStream(f *testing.F) {
	listeners, client := bothEnds(f)
	r := start(f, Config{TLS: listeners, Accept: func(c *Conn) Handler {
		c.ReplyInOrder()
		return handlerFunc(echo)
	}}, nil)
	f.Add(uint16(0), uint16(0), uint16(0))
	f.Add(uint16(700), uint16(9), uint16(peekBytes-1))
	f.Add(uint16(30_000), uint16(recordBytes), uint16(3001))
	f.Fuzz(func(t *testing.T, frameBytes, writeBytes, packetBytes uint16) {
		const frames = 5
		p, size := dialTLS(t, r, client), int(frameBytes)+4
		var plain []byte
		for n := range frames {
			plain = append(plain, frame(numbered(n, size))...)
		}
		records := p.records(func() {
			for piece := range slices.Chunk(plain, int(writeBytes)+1+size/1000) {
				p.write(piece)
			}
		})
		go func() {
			for packet := range slices.Chunk(records, int(packetBytes)+1+size/1000) {
				_, _ = p.tap.Conn.Write(packet) // A failure shows in the replies.
			}
		}()
		for n := range frames {
			p.expect(numbered(n, size))
		}
	})
}

func TestFramesBeforeCloseNotifySurviveParking(t *testing.T) {
	for _, size := range []int{8, 50_000} {
		const count = 100
		listeners, client := bothEnds(t)
		var intact atomic.Int64
		held := &gate{then: func(r *Request) {
			if bytes.Equal(r.Frame.B, numbered(int(intact.Load()), size)) {
				intact.Add(1)
			}
			r.Finish()
		}}
		r := start(t, Config{TLS: listeners, BudgetBytes: 64 << 10}, held.handle)
		p := dialTLS(t, r, client)
		records := p.records(func() {
			for n := range count {
				p.write(frame(numbered(n, size)))
			}
			require.NoError(t, p.CloseWrite())
		})
		require.NoError(t, p.SetDeadline(time.Now().Add(patience)))
		go func() { _, _ = p.tap.Conn.Write(records) }()
		await(t, r, func(s Stats) bool { return s.ParkedConnections == 1 })
		held.open()

		before := p.tap.readBytes
		_, err := p.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		require.Greater(t, p.tap.readBytes, before, "the end came without a close_notify")
		require.EqualValues(t, count, intact.Load())
	}
}

func TestASlowReaderOverTLSGetsEveryPiece(t *testing.T) {
	var pieces [][]byte
	for n := range 1500 {
		pieces = append(pieces, numbered(n, []int{5, 900, 3000, recordBytes, 20_001}[n%5]))
	}
	whole := slices.Concat(pieces...)
	listeners, client := bothEnds(t)
	var sent atomic.Bool
	r := start(t, Config{TLS: listeners}, func(r *Request) {
		if string(r.Frame.B) == "ping" {
			echo(r)
			return
		}
		r.Reply, r.Payload = binary.BigEndian.AppendUint32(r.Reply, uint32(len(whole))), pieces
		r.OnSent = func() { sent.Store(true) }
		r.Finish()
	})
	p := dialTLS(t, r, client)
	p.write(frame([]byte("much")))
	await(t, r, func(s Stats) bool { return s.QueuedBytes > 0 })
	// Both loops serve others meanwhile, through the scratch space that the reply began in.
	dialTLS(t, r, client).ping()
	dialTLS(t, r, client).ping()
	require.False(t, sent.Load(), "the socket took the whole reply, so nothing was proved")
	p.write(frame([]byte("ping")))
	p.expect(whole)
	p.expect([]byte("ping"))
}

func TestAConnectionTellsItsCertificate(t *testing.T) {
	listeners, client := bothEnds(t)
	r := start(t, Config{Listen: []string{"127.0.0.1:0", "127.0.0.1:0"}, TLS: listeners}, func(r *Request) {
		name := "nobody"
		if certificate := r.Conn.Certificate(); certificate != nil {
			name = certificate.Subject.CommonName
		}
		r.Reply = append(r.Reply, frame(fmt.Append(nil, name, " ", r.Conn.Encrypted()))...)
		r.Finish()
	})
	ask := func(config *tls.Config) sealedPeer {
		p := dialTLS(t, r, config)
		p.write(frame([]byte("who")))
		return p
	}
	ask(client).expect([]byte("alice true"))
	ask(&tls.Config{RootCAs: client.RootCAs, ServerName: client.ServerName}).expect([]byte("nobody true"))

	_, stranger := bothEnds(t)
	stranger.RootCAs = client.RootCAs
	_, err := ask(stranger).Read(make([]byte, 1))
	require.ErrorContains(t, err, "unknown certificate authority")

	socket, err := net.Dial("tcp", r.Addrs()[1])
	require.NoError(t, err)
	defer socket.Close()
	plain := peer{socket.(*net.TCPConn), t}
	plain.write(frame([]byte("who")))
	plain.expect([]byte("nobody false"))
}

func TestPlainTextOnATLSListenerIsRefused(t *testing.T) {
	listeners, _ := bothEnds(t)
	r := start(t, Config{TLS: listeners, RefusePlain: frame}, echo)
	p, request := dial(t, r), frame([]byte("some request in plain text"))
	p.write(request)
	p.expect(request[:refusedPrefixBytes])
	p.expectEnd()
	require.EqualValues(t, 1, r.Stats().Handshakes.Ended[handshake.Plain])
}

func TestADamagedRecordEndsItsConnection(t *testing.T) {
	listeners, client := bothEnds(t)
	r := start(t, Config{TLS: listeners}, echo)
	p := dialTLS(t, r, client)
	p.ping()
	records := p.records(func() { p.write(frame([]byte("damaged"))) })
	records[len(records)/2] ^= 1
	_, err := p.tap.Write(records)
	require.NoError(t, err)
	_, err = p.Read(make([]byte, 1))
	require.ErrorContains(t, err, "bad record MAC")
	await(t, r, func(s Stats) bool { return s.BrokenStreams == 1 && s.Connections == 0 })
}

func TestHalfOpenHandshakesMakeRoomForOthers(t *testing.T) {
	const connections, crowd = 16, 24
	listeners, client := bothEnds(t)
	r := start(t, Config{TLS: listeners, MaxConnections: connections, HandshakeTimeout: time.Hour}, echo)
	for i := range crowd {
		dial(t, r).write([]byte{22, 3, 1, 0x10}[:i%5])
	}
	dialTLS(t, r, client).ping()
	stats := r.Stats()
	require.LessOrEqual(t, stats.Handshakes.Pending, int64(connections/connectionsPerHandshake))
	require.GreaterOrEqual(t, stats.Handshakes.Ended[handshake.Displaced], int64(crowd-connections/connectionsPerHandshake))
	require.Zero(t, stats.RefusedConnections)

	// Those that are left do not hold up a stop.
	require.Positive(t, stats.Handshakes.Pending)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, r.Stop(ctx))
}

func TestAHandshakeEndsInTime(t *testing.T) {
	listeners, _ := bothEnds(t)
	r := start(t, Config{TLS: listeners, HandshakeTimeout: 50 * time.Millisecond}, echo)
	dial(t, r).expectEnd()
	await(t, r, func(s Stats) bool { return s.Handshakes.Ended[handshake.TimedOut] == 1 && s.Connections == 0 })
}

func TestALimitedConnectionHoldsOneSmallRequest(t *testing.T) {
	const limitBytes, count = 100, 300
	held := &gate{then: func(r *Request) {
		if string(r.Frame.B) == "lift" {
			r.Conn.LimitFrames(0)
		}
		echo(r)
	}}
	r := start(t, Config{Accept: func(c *Conn) Handler {
		c.LimitFrames(limitBytes)
		return handlerFunc(held.handle)
	}}, nil)
	p := dial(t, r)
	require.NoError(t, <-p.stream(count, limitBytes))
	await(t, r, func(s Stats) bool { return s.ParkedConnections == 1 })
	require.EqualValues(t, 1, r.Stats().RequestsInFlight)
	require.Less(t, r.Stats().BudgetUsedBytes, int64(6<<10))
	held.open()
	for n := range count {
		p.expect(numbered(n, limitBytes))
	}
	for _, body := range [][]byte{[]byte("lift"), numbered(1, 50_000)} {
		p.write(frame(body))
		p.expect(body)
	}

	greedy := dial(t, r)
	greedy.write(frame(make([]byte, limitBytes+1)))
	require.Contains(t, string(greedy.next()), ErrLimited.Error())
	greedy.expectEnd()
}
