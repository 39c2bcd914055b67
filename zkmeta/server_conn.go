package zkmeta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// maxHandshakeBytes stops the client from allocating whatever another kind of server's greeting spells.
	maxHandshakeBytes = 256
	// watchEventID stands in the place of a request's id, in a frame that answers none.
	watchEventID = -1
	// setWatchesOp is the request in which a client that resumes a session names its watches.
	setWatchesOp = 101
	// setWatchesPatience is how long replies wait for it. A client with no watches sends none.
	setWatchesPatience = 100 * time.Millisecond
)

var errNoHandshake = errors.New("no ZooKeeper server answered the handshake; a secureClientPort needs --zookeeper-tls-ca, and a certificate that it trusts")

// frameHead is how each frame from a server begins. No frame is shorter.
//
//	the first:  length (4) | protocol version (4) | session timeout in ms (4) | ...
//	all others: length (4) | request id (4)       | ...
type frameHead [12]byte

func (h *frameHead) length() int64    { return int64(binary.BigEndian.Uint32(h[:])) }
func (h *frameHead) requestID() int32 { return int32(binary.BigEndian.Uint32(h[4:])) }

// granted is the session timeout, which the client keeps to itself and the lease
// depends on. It is 0 for a session that has expired.
func (h *frameHead) granted() time.Duration {
	return time.Duration(binary.BigEndian.Uint32(h[8:])) * time.Millisecond
}

func (h *frameHead) readHandshake(from io.Reader) error {
	// The length is judged alone, since another kind of server may send no more.
	if _, err := io.ReadFull(from, h[:4]); err != nil {
		return err
	}
	if h.length() > maxHandshakeBytes {
		return errNoHandshake
	}
	_, err := io.ReadFull(from, h[4:])
	return err
}

// serverConn is the client's connection to one server. It counts requests and replies, and
// hangs up on a server that owes a reply and stays silent. The client would wait seven session
// timeouts for the handshake, and for a later reply as long as the whole lease lasts.
type serverConn struct {
	net.Conn
	link              *link
	handshakePatience time.Duration
	// movable says that there is another server. If not, a late reply is better than none.
	movable bool
	// onRefusal hears that the server hung up in place of a handshake.
	onRefusal func(cause error)
	// watchesSet gets a token at each setWatchesOp.
	watchesSet chan struct{}

	// These belong to the reader.
	head  frameHead
	frame io.LimitedReader
	// resuming holds back the first reply until the client has named its watches, since
	// it reads the number of the last transaction for that with no lock against replies.
	resuming bool
	// loginsDue are the replies that come before even that. The client names no watch until it has them.
	loginsDue int

	mu         sync.Mutex
	greeted    bool // Only the reader changes it.
	unanswered int
	silence    *time.Timer
}

// Write is given one whole request at a time.
func (c *serverConn) Write(request []byte) (int, error) {
	c.mu.Lock()
	if c.unanswered++; c.unanswered == 1 {
		c.restartTimer()
	}
	if c.greeted && len(request) >= 12 && binary.BigEndian.Uint32(request[8:]) == setWatchesOp && len(c.watchesSet) == 0 {
		c.watchesSet <- struct{}{}
	}
	c.mu.Unlock()
	return c.Conn.Write(request)
}

// restartTimer needs the lock.
func (c *serverConn) restartTimer() {
	if c.silence != nil {
		c.silence.Stop()
	}
	switch {
	case c.unanswered == 0:
	case !c.greeted:
		c.silence = time.AfterFunc(c.handshakePatience, func() { _ = c.Conn.Close() })
	case c.movable:
		c.silence = time.AfterFunc(c.link.replyPatience(), func() {
			c.link.noteSilence()
			_ = c.Conn.Close()
		})
	}
}

func (c *serverConn) Read(p []byte) (int, error) {
	if c.frame.N == 0 {
		if err := c.readHead(); err != nil {
			return 0, err
		}
		c.frame = io.LimitedReader{R: io.MultiReader(bytes.NewReader(c.head[:]), c.Conn), N: 4 + c.head.length()}
	}
	return c.frame.Read(p)
}

func (c *serverConn) readHead() error {
	if c.greeted && c.loginsDue > 0 {
		c.loginsDue--
	} else if c.greeted && c.resuming {
		c.resuming = false
		select {
		case <-c.watchesSet:
		case <-time.After(setWatchesPatience):
		}
	}
	if c.greeted {
		if _, err := io.ReadFull(c.Conn, c.head[:]); err != nil || c.head.requestID() == watchEventID {
			return err
		}
	} else if err := c.head.readHandshake(c.Conn); err == nil {
		c.link.noteGranted(c.head.granted())
	} else {
		if !errors.Is(err, net.ErrClosed) {
			c.onRefusal(err)
		}
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.greeted, c.unanswered = true, max(0, c.unanswered-1)
	c.restartTimer()
	return nil
}

func (c *serverConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.silence != nil {
		c.silence.Stop()
	}
	return c.Conn.Close()
}

// grantsSessions reports whether a server gives a new client a session. That takes a write, so
// the server then has a quorum and all that was committed before. The session is left to expire.
func grantsSessions(ctx context.Context, dial func() (net.Conn, error), patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	socket, err := dial()
	if err != nil {
		return false
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()

	// length (4) | protocol version (4) | last transaction seen (8) | timeout in ms (4) | session (8) | password (4 + 16)
	var request [48]byte
	binary.BigEndian.PutUint32(request[:], uint32(len(request)-4))
	binary.BigEndian.PutUint32(request[16:], 1000)
	binary.BigEndian.PutUint32(request[28:], 16)
	if _, err := socket.Write(request[:]); err != nil {
		return false
	}
	var reply frameHead
	return reply.readHandshake(socket) == nil && reply.granted() > 0
}
