package reactor

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const (
	// sealedReadBytes is the most that one system call reads. It stays in the processor's cache.
	sealedReadBytes = 256 << 10
	// maxBarrenBytes is one record and some key updates. crypto/tls would gather
	// 256 KiB of a handshake message before it finds that none belongs here.
	maxBarrenBytes = recordBytes + 4<<10
	// recordSlackBytes is what a record may have beyond a limited frame: its tag, padding, a key update before it.
	recordSlackBytes = 1 << 10
)

var (
	errBarren     = errors.New("the peer sends TLS records that hold no data")
	errLongRecord = errors.New("the peer sends a long TLS record before it has logged in")
)

// All that is read is decrypted at once. So crypto/tls never holds more than a part of one
// record, and whatever a connection can act on is in its backlog or still in its socket.

// readSealed is read for a connection over TLS.
func (c *Conn) readSealed() (dry bool) {
	l := c.loop
	if l.sealedScratch == nil {
		l.sealedScratch = make([]byte, sealedReadBytes)
	}
	c.endSealed()
	for total := 0; total < turnBytes && c.readable(); {
		room := len(c.in.room())
		sealed := l.sealedScratch[:min(sealedReadBytes, room+c.readAheadBytes(room))]
		n, err := unix.Read(c.fd, sealed)
		if errors.Is(err, unix.EAGAIN) {
			return true
		}
		if n <= 0 {
			c.peerDone = true
			c.closeAfterRequests()
			return false
		}
		total += n
		c.unseal(sealed[:n])
		if n < len(sealed) && c.polled != nil {
			return true
		}
	}
	return false
}

// unseal decrypts into the frame, and admits what goes beyond it. sealed is at most
// scratchBytes longer than the frame's room, and may complete a record begun earlier.
func (c *Conn) unseal(sealed []byte) {
	l, layer := c.loop, c.tls
	if !c.readable() {
		return
	}
	if l.plainScratch == nil {
		l.plainScratch = make([]byte, scratchBytes+recordBytes+1)
	}
	layer.wire.input = sealed
	room := c.in.room()
	filled, beyond := layer.decrypt(room), 0
	if filled == len(room) {
		beyond = layer.decrypt(l.plainScratch)
	}
	layer.wire.input = nil
	// crypto/tls gathers a whole record before the limit on frames can see any of it.
	if limitBytes := int(c.limitBytes.Load()); limitBytes > 0 && layer.ended == nil && layer.barrenBytes+layer.wire.records.Want() > limitBytes+recordSlackBytes {
		layer.ended = errLongRecord
	}
	if filled > 0 {
		c.fill(filled)
	}
	c.admit(l.plainScratch[:beyond])
	if layer.wire.hasStrays() {
		l.touch(c)
	}
	c.endSealed()
}

// decrypt fills into, unless the input runs out or the stream ends.
func (t *tlsLayer) decrypt(into []byte) (filled int) {
	for filled < len(into) && t.ended == nil {
		input := t.wire.input
		t.wire.input = input[:min(len(input), maxBarrenBytes-t.barrenBytes)]
		offered := len(t.wire.input)
		n, err := t.conn.Read(into[filled:])
		taken := offered - len(t.wire.input)
		t.wire.input, t.barrenBytes, filled = input[taken:], t.barrenBytes+taken, filled+n
		if n > 0 {
			t.barrenBytes = 0
		}
		switch {
		case err == nil:
		case !errors.Is(err, errDrained):
			t.ended = err
		case t.barrenBytes >= maxBarrenBytes:
			t.ended = errBarren
		default:
			return filled
		}
	}
	return filled
}

// endSealed acts on the end of the stream, once the frames before it have been admitted.
func (c *Conn) endSealed() {
	if c.tls.ended == nil || !c.readable() {
		return
	}
	if !errors.Is(c.tls.ended, io.EOF) {
		c.loop.reactor.brokenStreams.Add(1)
		c.loop.reactor.config.Logger.Debug("closing a connection whose TLS stream is broken", "client", c.remote, "error", c.tls.ended)
	}
	c.closeAfterRequests()
}
