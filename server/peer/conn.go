package peer

import (
	"bufio"
	"context"
	"io"
	"net"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	// maxSmallBytes bounds a greeting and a Pull.
	maxSmallBytes = 1 << 10
	// maxRequestBytes has room for a report or probe of every partition at once.
	maxRequestBytes = 16 << 20
)

// Conn is a connection between brokers. It has one reader and one writer at a time.
type Conn struct {
	socket net.Conn
	// sealed is nil without TLS.
	sealed  *sealed
	timeout time.Duration
	broker  int32
	version uint8
	// copies says that the pulls are those of a move.
	copies bool
	// Close ends ctx, and the end of ctx closes the socket.
	ctx   context.Context
	Close context.CancelFunc

	// The reader's.
	in   *bufio.Reader
	head [headBytes]byte // of the frame being read
	body []byte          // what read last returned

	// The writer's: frames that wait for Flush, and the pieces that they go out as.
	frames []byte
	pieces [][]byte
	// joinable says that the last piece is the end of frames, so that small frames go out as one.
	joinable bool
}

func newConn(ctx context.Context, socket net.Conn, timeout time.Duration) *Conn {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { socket.Close() })
	return &Conn{
		socket: socket, timeout: timeout, version: codec.PeerVersionFirst,
		ctx: ctx, Close: cancel, in: bufio.NewReaderSize(socket, 32<<10),
	}
}

// Context ends when the connection is closed.
func (c *Conn) Context() context.Context { return c.ctx }

// Broker is the id of the broker at the other end.
func (c *Conn) Broker() int32 { return c.broker }

// Version is the version of the peer protocol that both ends speak.
func (c *Conn) Version() uint8 { return c.version }

// readHead waits up to timeout, or for ever if that is 0, for a frame to begin.
// The caller then reads its body with readFull, and checks it with verify.
func (c *Conn) readHead(maxBodyBytes int, timeout time.Duration) (kind codec.Type, bodyBytes int, err error) {
	if err := c.readFull(c.head[:], timeout); err != nil {
		return 0, 0, err
	}
	header, _, err := codec.ParseHeader(c.head[codec.LengthBytes:])
	if err != nil {
		return 0, 0, err
	}
	if header.Version != c.version {
		return 0, 0, errcode.Errorf(errcode.UnsupportedVersion, "a peer's frame has version %d, where version %d belongs", header.Version, c.version)
	}
	bodyBytes = frameLength(c.head[:]) - codec.HeaderBytes
	if bodyBytes < 0 || bodyBytes > maxBodyBytes {
		return 0, 0, errcode.Errorf(errcode.TooLarge, "a peer's frame claims %d bytes and the limit is %d", bodyBytes, maxBodyBytes)
	}
	return header.Type, bodyBytes, nil
}

func (c *Conn) readFull(into []byte, timeout time.Duration) error {
	if c.in.Buffered() < len(into) {
		if err := c.socket.SetReadDeadline(deadline(timeout)); err != nil {
			return err
		}
	}
	_, err := io.ReadFull(c.in, into)
	return err
}

// read returns the next frame, whose body lasts until the next call.
func (c *Conn) read(maxBodyBytes int, timeout time.Duration) (codec.Type, []byte, error) {
	kind, bodyBytes, err := c.readHead(maxBodyBytes, timeout)
	if err != nil {
		return 0, nil, err
	}
	if cap(c.body) < bodyBytes {
		c.body = make([]byte, bodyBytes)
	}
	body := c.body[:bodyBytes]
	if err := c.readFull(body, c.timeout); err != nil {
		return 0, nil, err
	}
	return kind, body, c.verify(body, nil)
}

// begin starts a frame, after those that wait for Flush. The caller appends the
// body to the result, and gives that to queue or send.
func (c *Conn) begin(kind codec.Type) []byte {
	frame := codec.BeginFrame(c.frames[len(c.frames):], kind, 0)
	frame[versionAt] = c.version
	return frame
}

func (c *Conn) beginReply(kind codec.Type, status error) []byte {
	return codec.AppendStatus(c.begin(kind), status)
}

// queue ends a frame. Its batches follow it from where they lie, and must stay until Flush.
func (c *Conn) queue(frame []byte, batches [][]byte) {
	seal(frame, batches)
	start := len(c.frames)
	c.frames = append(c.frames, frame...) // A frame that had room is in place already.
	if len(batches) == 0 && c.joinable {
		last := &c.pieces[len(c.pieces)-1]
		*last = c.frames[start-len(*last):]
		return
	}
	c.pieces, c.joinable = append(append(c.pieces, c.frames[start:]), batches...), len(batches) == 0
}

// Flush writes the frames that were queued.
func (c *Conn) Flush() error {
	if len(c.pieces) == 0 {
		return nil
	}
	pieces := net.Buffers(c.pieces)
	c.frames, c.pieces, c.joinable = c.frames[:0], c.pieces[:0], false
	if err := c.socket.SetWriteDeadline(deadline(c.timeout)); err != nil {
		return err
	}
	if c.sealed != nil {
		_, err := c.sealed.writer.WritePieces(pieces)
		return err
	}
	_, err := pieces.WriteTo(c.socket)
	return err
}

func (c *Conn) send(frame []byte) error {
	c.queue(frame, nil)
	return c.Flush()
}

func deadline(timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(timeout)
}
