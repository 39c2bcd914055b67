// Package tlsburst sends many pieces over TLS in full records and few system calls.
// By itself, crypto/tls makes a record of each piece and a system call for each record.
//
//	pieces -> Writer -> tls.Conn -> Socket -> the network
package tlsburst

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"sync"
)

// RecordBytes is the most plain text in one TLS record.
const RecordBytes = 16 << 10

// Socket is the net.Conn under a tls.Conn.
type Socket struct {
	net.Conn
	// In is read in place of Conn, and may buffer it.
	In io.Reader

	// mu is needed because a tls.Conn also writes while it reads, to send an alert.
	mu sync.Mutex
	// Records are held back until they add up to burstBytes, which is 0 outside of a Writer's call.
	burstBytes int
	held       []byte
}

func (s *Socket) Read(into []byte) (int, error) { return s.In.Read(into) }

func (s *Socket) Write(record []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, record...)
	return len(record), s.flushIfDue()
}

func (s *Socket) holdUpTo(burstBytes int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.burstBytes = burstBytes
	return s.flushIfDue()
}

func (s *Socket) flushIfDue() (err error) {
	if len(s.held) >= max(1, s.burstBytes) {
		_, err = s.Conn.Write(s.held)
		s.held = s.held[:0]
	}
	return err
}

// Writer is for one goroutine at a time.
type Writer struct {
	socket     *Socket
	joiner     *bufio.Writer
	burstBytes int
}

// NewWriter writes to conn, which lies on socket, with a system call for each burstBytes.
func NewWriter(conn *tls.Conn, socket *Socket, burstBytes int) *Writer {
	return &Writer{socket: socket, joiner: bufio.NewWriterSize(conn, RecordBytes), burstBytes: burstBytes}
}

// WritePieces counts the bytes that may have left, which after an error can be more than did.
func (w *Writer) WritePieces(pieces net.Buffers) (writtenBytes int64, err error) {
	if err := w.socket.holdUpTo(w.burstBytes); err != nil {
		return 0, err
	}
	if writtenBytes, err = pieces.WriteTo(w.joiner); err != nil {
		return writtenBytes, err
	}
	if err := w.joiner.Flush(); err != nil {
		return writtenBytes, err
	}
	return writtenBytes, w.socket.holdUpTo(0)
}
