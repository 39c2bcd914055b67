package client

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
)

const (
	frameHeadBytes  = codec.LengthBytes + codec.HeaderBytes
	readBufferBytes = 16 << 10

	// A broker that owes a reply and sends nothing is pinged, and in the end
	// given up. It may slow a producer by not reading, so that lane waits longer.
	pingInterval        = time.Second
	silenceLimit        = 3 * time.Second
	produceSilenceLimit = 15 * time.Second
)

var (
	errNotNative = errors.New("it does not speak EchoLog's native protocol")
	errHungUp    = errors.New("it closed the connection")
)

// greet agrees on a version, and checks that the broker is of our cluster.
func (k *conn) greet(socket net.Conn) error {
	request := codec.HelloRequest{MinVersion: codec.Version, MaxVersion: codec.Version, ClientID: k.client.config.ClientID, ProducerErrors: true, ThrottleTimes: true}
	hello, err := ask[codec.HelloReply](socket, codec.TypeHello, request, dialTimeout)
	if err != nil {
		return explainAlert(err)
	}
	return k.client.checkCluster(hello.ClusterID)
}

// ask makes a JSON request on a connection that is still being opened.
func ask[Reply, Request any](socket net.Conn, kind codec.Type, request Request, timeout time.Duration) (none Reply, err error) {
	if err := socket.SetDeadline(time.Now().Add(timeout)); err != nil {
		return none, err
	}
	frame := codec.AppendJSON(codec.BeginFrame(nil, kind, 0), request)
	codec.EndFrame(frame, 0)
	if _, err := socket.Write(frame); err != nil {
		return none, err
	}
	_, answer, err := readFrame(socket)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return none, fmt.Errorf("%w to the handshake in %s", errNoAnswer, timeout)
	}
	if err != nil {
		return none, err
	}
	defer answer.Release()
	body, err := codec.ParseStatus(answer.B)
	if err != nil {
		return none, err
	}
	reply, err := codec.ParseJSON[Reply](body)
	if err != nil {
		return none, errNotNative
	}
	return reply, nil
}

// readFrame returns the next frame's header and body.
func readFrame(in io.Reader) (codec.Header, *buffer.Buffer, error) {
	var head [frameHeadBytes]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return codec.Header{}, nil, explainEOF(err)
	}
	length := binary.BigEndian.Uint32(head[:])
	header, _, err := codec.ParseHeader(head[codec.LengthBytes:])
	if err != nil || length < codec.HeaderBytes || length > codec.MaxFrameBytes {
		return header, nil, errNotNative
	}
	body := buffer.Get(int(length) - codec.HeaderBytes)
	if _, err := io.ReadFull(in, body.B); err != nil {
		body.Release()
		return header, nil, explainEOF(err)
	}
	return header, body, nil
}

func explainEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	return err
}

func (k *conn) readReplies(socket net.Conn) error {
	if err := socket.SetReadDeadline(time.Now().Add(pingInterval)); err != nil {
		return err
	}
	in := bufio.NewReaderSize(&watchedReader{conn: k, socket: socket}, readBufferBytes)
	for {
		header, reply, err := readFrame(in)
		if err != nil {
			return err
		}
		if header.Type == codec.TypeThrottled {
			if err := k.noteThrottled(reply); err != nil {
				return err
			}
			continue
		}
		k.mu.Lock()
		done := k.waiting[header.CorrelationID]
		delete(k.waiting, header.CorrelationID)
		k.mu.Unlock()
		if done != nil {
			done(reply, nil)
			continue
		}
		// A produce with AcksNone was refused, most likely by a former leader.
		reply.Release()
		k.client.directory.suspect()
	}
}

// watchedReader tells a broker that is slow to answer from one that is paused
// or cut off. The read deadline is its ticker, so reading costs no clock.
type watchedReader struct {
	conn   *conn
	socket net.Conn
	silent time.Duration
}

func (r *watchedReader) Read(into []byte) (int, error) {
	for {
		n, err := r.socket.Read(into)
		if n > 0 {
			r.conn.alive.Store(true)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if err := r.checkSilence(); err != nil {
			return n, err
		}
		if err := r.socket.SetReadDeadline(time.Now().Add(pingInterval)); err != nil {
			return n, err
		}
	}
}

func (r *watchedReader) checkSilence() error {
	k := r.conn
	k.mu.Lock()
	owed := len(k.waiting) > 0 || k.writing
	k.mu.Unlock()
	if k.alive.Swap(false) || !owed || k.throttle.holds(time.Now()) {
		r.silent = 0
		return nil
	}
	limit := silenceLimit
	if k.route.lane == laneProduce {
		limit = produceSilenceLimit
	}
	if r.silent >= limit {
		return fmt.Errorf("%w for %s", errNoAnswer, limit)
	}
	r.silent += pingInterval
	if r.silent > pingInterval {
		return nil
	}
	return k.send(request{kind: codec.TypeMetadata, body: []byte("{}"), done: discardReply})
}

func discardReply(reply *buffer.Buffer, err error) {
	if err == nil {
		reply.Release()
	}
}
