package peer

import (
	"bufio"
	"bytes"
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

// tape is a socket that plays back a stream, and records what is written.
type tape struct {
	net.Conn
	written bytes.Buffer
}

func (s *tape) Write(data []byte) (int, error) { return s.written.Write(data) }
func (*tape) SetReadDeadline(time.Time) error  { return nil }
func (*tape) SetWriteDeadline(time.Time) error { return nil }

func playBack(version uint8, stream []byte) *Conn {
	return &Conn{socket: new(tape), version: version, ctx: context.Background(), in: bufio.NewReader(iotest.HalfReader(bytes.NewReader(stream)))}
}

func record(version uint8, queue func(*Conn)) []byte {
	c := playBack(version, nil)
	queue(c)
	_ = c.Flush() // A tape takes everything.
	return c.socket.(*tape).written.Bytes()
}

// uncheckedFrame is a frame as a broker of version 1 writes it.
func uncheckedFrame(kind codec.Type, body []byte) []byte {
	frame := append(codec.BeginFrame(nil, kind, 0), body...)
	codec.EndFrame(frame, 0)
	return frame
}

func batchAt(offset int64, value string) []byte {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(0, nil, []byte(value), nil)
	batch := codec.Batch(builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1))
	batch.Stamp(offset, 3)
	return batch
}

// The follower checks each batch's own CRC, and the frame's checksum covers the rest.
func TestNoBitOfAnAnswerChangesUnnoticed(t *testing.T) {
	batches := [][]byte{slices.Concat(batchAt(0, "a"), batchAt(1, "b")), batchAt(2, "c")}
	sent := codec.Pulled{LeaderEpoch: 3, Committed: codec.Checkpoint{Offset: 1}}
	stream := record(codec.PeerVersionLatest, func(c *Conn) { c.QueueAnswer(&sent, batches) })
	budget := buffer.NewBudget(codec.MaxFrameBytes)
	receive := func(stream []byte) error {
		answer, release, err := playBack(codec.PeerVersionLatest, stream).ReceiveAnswer(budget)
		if err != nil {
			return err
		}
		defer release()
		for rest := answer.Batches; len(rest) > 0 && err == nil; {
			var batch codec.Batch
			if batch, rest, err = codec.NextBatch(rest); err == nil {
				err = batch.CheckCRC()
			}
		}
		return err
	}
	require.NoError(t, receive(stream))
	for bit := range 8 * len(stream) {
		changed := slices.Clone(stream)
		changed[bit/8] ^= 1 << (bit % 8)
		require.Error(t, receive(changed), "byte %d, bit %d", bit/8, bit%8)
	}
	flippedOffset := slices.Clone(stream)
	flippedOffset[len(stream)-len(batches[1])+7] ^= 2
	require.ErrorIs(t, receive(flippedOffset), ErrChecksum)
	require.Zero(t, budget.UsedBytes())
}

func TestQueuedFramesArriveInOrderAndUnchanged(t *testing.T) {
	const count = 300 // enough for the queue to grow several times
	batch := batchAt(0, "a")
	stream := record(codec.PeerVersionLatest, func(c *Conn) {
		for i := range count {
			c.QueueAnswer(&codec.Pulled{PurgedOffset: int64(i)}, slices.Repeat([][]byte{batch}, i%5/3))
		}
	})
	c, budget := playBack(codec.PeerVersionLatest, stream), buffer.NewBudget(1<<20)
	for i := range count {
		answer, release, err := c.ReceiveAnswer(budget)
		require.NoError(t, err)
		require.EqualValues(t, i, answer.PurgedOffset)
		require.Len(t, answer.Batches, i%5/3*len(batch))
		release()
	}
}

func TestOnlyVersionOneMayOmitTheChecksum(t *testing.T) {
	frame := uncheckedFrame(codec.TypePull, new(codec.Pull).Append(nil))
	_, err := playBack(codec.PeerVersionFirst, frame).ReceivePull()
	require.NoError(t, err)
	frame[versionAt] = codec.PeerVersionChecked
	_, err = playBack(codec.PeerVersionChecked, frame).ReceivePull()
	require.ErrorIs(t, err, ErrChecksum)
}

type prober struct{ Handler }

func (prober) Probe(_ context.Context, probes []codec.Probe) ([]codec.ProbeResult, error) {
	return make([]codec.ProbeResult, len(probes)), nil
}

func TestBrokersAgreeOnTheHighestCommonVersion(t *testing.T) {
	transport := Transport{ClusterID: "c", BrokerID: 2, DialFunc: new(net.Dialer).DialContext, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { transport.Serve(t.Context(), listener, prober{}) })

	greet := func(minVersion, maxVersion uint8) (uint8, error) {
		socket, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		hello := codec.PeerHello{ClusterID: "c", From: 1, To: 2, MinVersion: minVersion, MaxVersion: maxVersion}
		welcome, err := callJSON[codec.PeerWelcome](newConn(t.Context(), socket, time.Minute), codec.TypePeerHello, hello, time.Minute)
		return welcome.Version, err
	}
	for maxVersion, want := range map[uint8]uint8{0: 1, 1: 1, 2: 2, 3: 3, 200: codec.PeerVersionLatest} {
		version, err := greet(0, maxVersion)
		require.NoError(t, err)
		require.Equal(t, want, version)
	}
	_, err = greet(200, 200)
	require.ErrorIs(t, err, errcode.UnsupportedVersion)
	require.ErrorContains(t, err, "upgrade this broker")

	_, err = transport.Dial(t.Context(), 3, listener.Addr().String())
	require.ErrorContains(t, err, "check --peer-advertise")
	c, err := transport.Dial(t.Context(), 2, listener.Addr().String())
	require.NoError(t, err)
	require.Equal(t, codec.PeerVersionLatest, c.Version())
	results, err := c.Probe(make([]codec.Probe, 3))
	require.NoError(t, err)
	require.Len(t, results, 3)
}

func TestAPullHasOnlyTheFieldsOfItsVersion(t *testing.T) {
	for version, want := range map[uint8]codec.Pull{1: {}, 2: {HasReaders: true}, 3: {HasReaders: true, CleanedOffset: 7}} {
		stream := record(version, func(c *Conn) { c.QueuePull(&codec.Pull{HasReaders: true, CleanedOffset: 7}) })
		pull, err := playBack(version, stream).ReceivePull()
		require.NoError(t, err)
		require.Equal(t, want, pull)
	}
}

// Whatever is read is the next frame of the stream, whole and within the limit.
func FuzzFrameReader(f *testing.F) {
	hello := uncheckedFrame(codec.TypePeerHello, []byte(`{"from":1}`))
	checked := record(codec.PeerVersionFirst, func(c *Conn) { c.QueuePull(new(codec.Pull)) })
	f.Add(slices.Concat(hello, checked, uncheckedFrame(codec.TypeReport, make([]byte, maxSmallBytes)), hello))
	f.Add(hello[:len(hello)-1])
	f.Add(uncheckedFrame(codec.TypeProbe, make([]byte, maxSmallBytes+1)))
	for _, length := range []string{"\x00\x00\x00\x00", "\xff\xff\xff\xff"} {
		f.Add(append([]byte(length), hello[codec.LengthBytes:]...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		c := playBack(codec.PeerVersionFirst, stream)
		for {
			kind, body, err := c.read(maxSmallBytes, 0)
			require.LessOrEqual(t, cap(c.body), maxSmallBytes)
			if err != nil {
				return
			}
			header, _, err := codec.ParseHeader(stream[codec.LengthBytes:])
			require.NoError(t, err)
			frame := append(codec.BeginFrame(nil, kind, header.CorrelationID), body...)
			codec.EndFrame(frame, 0)
			require.True(t, bytes.HasPrefix(stream, frame))
			stream = stream[len(frame):]
		}
	})
}
