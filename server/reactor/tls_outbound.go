package reactor

import (
	"errors"
	"math"

	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/internal/buffer"
)

const (
	// sealBytes of replies are encrypted for one system call. A slow reader holds that much more.
	sealBytes = 256 << 10
	// recordOverheadBytes covers a record's header, nonce and tag.
	recordOverheadBytes = 32
)

// sealer encrypts replies piece by piece, no faster than the socket takes them.
type sealer struct {
	layer *tlsLayer
	// plain is still to be encrypted, and sealed, which lies in buffer, to be written.
	plain  [][]byte
	sealed []byte
	buffer *buffer.Buffer
}

// flushSealed is flush for a connection over TLS. It gives a reply one turn on the loop.
func (c *Conn) flushSealed() {
	out := &c.out
	if out.blocked != nil || c.phase == closed || out.ready.empty() && !c.tls.wire.hasStrays() {
		return
	}
	replies := out.ready
	out.ready = requestQueue{}
	if !out.broken {
		pieces := c.loop.gather(replies)
		defer clear(pieces)
		s := sealer{layer: c.tls, plain: pieces}
		writtenBytes, err := s.write(c.fd, turnBytes)
		c.noteWritten(writtenBytes)
		if errors.Is(err, unix.EAGAIN) {
			rest := s
			rest.plain = c.loop.keep(s.plain)
			c.writeInBackground(replies, func(fd int) (int, error) { return rest.write(fd, math.MaxInt) }, rest.release)
			return
		}
		s.release()
		out.broken = err != nil
	}
	c.sent(replies)
}

// write goes on until all is written. It fails with EAGAIN if the socket is full, or after limitBytes.
func (s *sealer) write(fd, limitBytes int) (writtenBytes int, err error) {
	for len(s.sealed) > 0 || len(s.plain) > 0 || s.layer.wire.hasStrays() {
		if len(s.sealed) == 0 {
			if writtenBytes >= limitBytes {
				return writtenBytes, unix.EAGAIN
			}
			if err := s.seal(); err != nil {
				return writtenBytes, err
			}
		}
		n, err := unix.Write(fd, s.sealed)
		if err != nil {
			return writtenBytes, err
		}
		writtenBytes, s.sealed = writtenBytes+n, s.sealed[n:]
	}
	return writtenBytes, nil
}

// seal encrypts up to sealBytes, in records that are full but for the last.
func (s *sealer) seal() (err error) {
	leftBytes := 0
	for _, piece := range s.plain {
		if leftBytes = min(sealBytes, leftBytes+len(piece)); leftBytes == sealBytes {
			break
		}
	}
	joinBytes := min(leftBytes, recordBytes)
	if sizeBytes := joinBytes + leftBytes + (leftBytes/recordBytes+1)*recordOverheadBytes; s.buffer == nil || len(s.buffer.B) < sizeBytes {
		s.release()
		s.buffer = buffer.Get(sizeBytes)
	}
	s.layer.wire.lend(s.buffer.B[joinBytes:])
	for leftBytes > 0 && err == nil {
		record := s.nextRecord(s.buffer.B[:min(leftBytes, recordBytes)])
		leftBytes -= len(record)
		_, err = s.layer.conn.Write(record)
	}
	s.sealed = s.layer.wire.reclaim()
	return err
}

// nextRecord takes len(space) bytes of plain. It joins them in space unless they lie in one piece.
func (s *sealer) nextRecord(space []byte) []byte {
	if len(s.plain[0]) >= len(space) {
		return s.take(len(space))
	}
	for filled := 0; filled < len(space); {
		filled += copy(space[filled:], s.take(len(space)-filled))
	}
	return space
}

// take cuts up to n bytes off the first piece.
func (s *sealer) take(n int) []byte {
	first := s.plain[0]
	if n < len(first) {
		s.plain[0] = first[n:]
		return first[:n]
	}
	s.plain = s.plain[1:]
	return first
}

func (s *sealer) release() {
	if s.buffer != nil {
		s.buffer.Release()
		s.buffer = nil
	}
}

// notifyClose tells the peer that nothing was cut off, if its socket has room for that.
func (c *Conn) notifyClose() {
	if c.out.blocked == nil && !c.out.broken && c.out.unsent == 0 && c.fd != noDescriptor {
		_ = c.tls.conn.CloseWrite()
		_, _ = unix.Write(c.fd, c.tls.wire.reclaim())
	}
}
