package reactor

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxWritePieces is IOV_MAX.
	maxWritePieces = 1024
	// Pieces up to this size are joined, which is cheaper than one vector each.
	maxJoinedBytes = 1 << 10
	// A full socket is tried this often, since it is slow to report a little room.
	looksPerTimeout = 4
)

// outbound is the replies that a connection owes.
type outbound struct {
	inOrder bool
	// ordered holds, if inOrder, the requests from the oldest unfinished one on.
	ordered requestQueue
	ready   requestQueue
	// unsent counts the replies that are finished and not yet written.
	unsent int
	// blocked is the socket of the goroutine that waits for a slow reader.
	blocked *os.File
	// broken says that a write failed. What the peer sent is still read.
	broken bool
	queue  sendQueue
}

// enqueue gives a new request its place among the replies.
func (c *Conn) enqueue(r *Request) {
	if c.out.inOrder && c.phase != closed {
		c.out.ordered.push(r)
	}
}

// retire gives back what a request held while it was unfinished.
func (c *Conn) retire(r *Request) {
	c.inFlight--
	c.loop.inFlight.Add(-1)
	if r.frameDropped {
		c.chargedBytes -= r.chargedBytes
	} else {
		c.charge(-r.chargedBytes)
	}
	if r.overdraws {
		c.loop.reactor.budget.endOverdraft()
	}
}

// collect takes a finished request.
func (c *Conn) collect(r *Request) {
	if !r.abandoned {
		c.retire(r)
	}
	if c.phase == closed {
		r.recycle()
		return
	}
	r.releaseFrame()
	r.collected, r.chargedBytes = true, int64(len(r.Reply))+requestOverheadBytes
	c.charge(r.chargedBytes)
	if bytes := r.replyBytes(); bytes > maxJoinedBytes {
		r.unsentBytes = bytes
		c.loop.reactor.budget.unsentBytes.Add(bytes)
	}
	c.activeAt = c.loop.now
	c.loop.touch(c)
	out := &c.out
	out.unsent++
	if !out.inOrder {
		out.ready.push(r)
	}
	for !out.ordered.empty() && out.ordered.first.collected {
		out.ready.push(out.ordered.pop())
	}
}

// flush writes all ready replies with one system call, if the socket takes them.
func (c *Conn) flush() {
	if c.tls != nil {
		c.flushSealed()
		return
	}
	out := &c.out
	if out.ready.empty() || out.blocked != nil {
		return
	}
	replies := out.ready
	out.ready = requestQueue{}
	if !out.broken {
		pieces := c.loop.gather(replies)
		defer clear(pieces)
		rest, writtenBytes, err := writePieces(c.fd, pieces)
		c.noteWritten(writtenBytes)
		if errors.Is(err, unix.EAGAIN) {
			rest := c.loop.keep(rest)
			c.writeInBackground(replies, func(fd int) (n int, err error) {
				rest, n, err = writePieces(fd, rest)
				return n, err
			}, func() {})
			return
		}
		out.broken = err != nil
	}
	c.sent(replies)
}

// gather lists the bytes of replies. The list lasts until the next call.
func (l *loop) gather(replies requestQueue) [][]byte {
	pieces, joined, run := l.pieces[:0], l.writeScratch, 0
	add := func(piece []byte) {
		switch {
		case len(piece) == 0:
		case len(piece) > maxJoinedBytes || len(joined)+len(piece) > cap(joined):
			pieces, run = append(pieces, piece), 0
		default:
			if run > 0 {
				pieces = pieces[:len(pieces)-1]
			}
			joined, run = append(joined, piece...), run+len(piece)
			pieces = append(pieces, joined[len(joined)-run:])
		}
	}
	for r := replies.first; r != nil; r = r.next {
		add(r.Reply)
		for _, piece := range r.Payload {
			add(piece)
		}
	}
	l.pieces = pieces
	return pieces
}

// writePieces writes until all is written, or fails with EAGAIN or worse.
func writePieces(fd int, pieces [][]byte) (rest [][]byte, writtenBytes int, err error) {
	for len(pieces) > 0 {
		n, err := unix.Writev(fd, pieces[:min(len(pieces), maxWritePieces)])
		if err != nil {
			return pieces, writtenBytes, err
		}
		writtenBytes += n
		for len(pieces) > 0 && n >= len(pieces[0]) {
			n, pieces = n-len(pieces[0]), pieces[1:]
		}
		if n > 0 {
			pieces[0] = pieces[0][n:]
		}
	}
	return nil, writtenBytes, nil
}

// writeFunc writes what is left of some replies, until all is written or it fails with EAGAIN or worse.
type writeFunc func(fd int) (writtenBytes int, err error)

// writeInBackground lets a goroutine wait for a full socket, so that payloads
// stay where they are. Later replies queue up behind it. release follows the last write.
func (c *Conn) writeInBackground(replies requestQueue, write writeFunc, release func()) {
	l := c.loop
	fd, ok := c.duplicate()
	if !ok {
		release()
		c.sent(replies)
		return
	}
	socket := os.NewFile(uintptr(fd), "socket")
	c.out.blocked = socket
	l.reactor.open.Go(func() {
		err := l.reactor.writePatiently(socket, write)
		release()
		_ = socket.Close()
		l.post(func() {
			c.out.blocked, c.out.broken, c.activeAt = nil, err != nil, l.now
			c.noteWritten(minQueueBytes)
			c.sent(replies)
			l.touch(c)
			if errors.Is(err, os.ErrDeadlineExceeded) && c.phase != closed {
				c.stalled("it does not read its replies")
			}
		})
	})
}

// keep copies the list, and those pieces that lie in the scratch space. The loop is about to reuse both.
func (l *loop) keep(pieces [][]byte) [][]byte {
	pieces = append([][]byte(nil), pieces...)
	end := func(b []byte) *byte { return &b[:cap(b)][cap(b)-1] }
	for i, piece := range pieces {
		if end(piece) == end(l.writeScratch) {
			pieces[i] = append([]byte(nil), piece...)
		}
	}
	return pieces
}

// writePatiently gives up when a whole timeout passes with too little progress.
func (r *Reactor) writePatiently(socket *os.File, write writeFunc) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	progressAt, progressBytes := time.Now(), 0
	for finished := false; !finished; {
		if err := socket.SetWriteDeadline(time.Now().Add(min(r.config.StallTimeout, crowdedReplyTimeout) / looksPerTimeout)); err != nil {
			return err
		}
		var writeErr error
		err := raw.Write(func(fd uintptr) (done bool) {
			var n int
			n, writeErr = write(int(fd))
			progressBytes, finished = progressBytes+n, writeErr == nil
			if errors.Is(writeErr, unix.EAGAIN) {
				writeErr = nil
				return progressBytes >= minProgressBytes
			}
			return true
		})
		switch {
		case err == nil && writeErr == nil:
			progressAt, progressBytes = time.Now(), 0
		case !errors.Is(err, os.ErrDeadlineExceeded) || r.replyStalled(time.Since(progressAt)):
			return errors.Join(err, writeErr)
		}
	}
	return nil
}

func (r *Reactor) replyStalled(waited time.Duration) bool {
	return waited >= r.config.StallTimeout || waited >= crowdedReplyTimeout && r.budget.crowdedByReplies()
}

// sent frees replies that were written or dropped.
func (c *Conn) sent(replies requestQueue) {
	var bytes int64
	for !replies.empty() {
		r := replies.pop()
		bytes += r.chargedBytes
		if r.unsentBytes > 0 {
			c.loop.reactor.budget.unsentBytes.Add(-r.unsentBytes)
		}
		c.out.unsent--
		r.recycle()
	}
	c.charge(-bytes)
}

// dropOutput frees the finished replies. collect frees the others as they come.
func (c *Conn) dropOutput() {
	out := &c.out
	for !out.ordered.empty() {
		if r := out.ordered.pop(); r.collected {
			out.ready.push(r)
		}
	}
	c.sent(out.ready)
	out.ready = requestQueue{}
	if out.blocked != nil {
		_ = out.blocked.Close() // Ends its goroutine, which then frees its replies.
	}
}
