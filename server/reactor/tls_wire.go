package reactor

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/echolog/echolog/internal/tlsburst"
	"github.com/echolog/echolog/server/handshake"
)

// After the handshake crypto/tls never touches the socket. It turns bytes in memory into
// bytes in memory, and the reactor reads and writes as it does for a plain connection.
//
//	socket -> loop's scratch -> wire.Read -> tls.Conn -> frame
//	reply -> tls.Conn -> wire.Write -> pooled buffer -> socket

const (
	// recordBytes is the most plain text in one record.
	recordBytes = tlsburst.RecordBytes
	// maxStrayBytes bounds the answers to key updates that wait behind a blocked reply.
	maxStrayBytes = 1 << 10
)

// tlsLayer is a connection's TLS state. It is part of Conn, so it outlives parking.
type tlsLayer struct {
	conn        *tls.Conn
	wire        wire
	certificate *x509.Certificate

	// These belong to the loop. ended is why nothing more can be decrypted.
	ended error
	// barrenBytes were decrypted since the last plain text.
	barrenBytes int
}

// wire is the net.Conn under a tls.Conn.
type wire struct {
	// attempt is the socket during the handshake, and nil afterwards.
	attempt *handshake.Attempt

	// These belong to the loop.
	input   []byte
	records handshake.Records

	// One goroutine at a time encrypts replies. But the loop may write meanwhile, since
	// reading answers key updates and sends alerts. The order of Write is that of the records.
	mutex sync.Mutex
	// output is the encrypter's buffer while lent, and otherwise has those stray records.
	output []byte
	lent   bool
}

// drainedError is what Read returns for want of input. crypto/tls resumes after a temporary error.
type drainedError struct{}

func (drainedError) Error() string   { return "no more input for now" }
func (drainedError) Timeout() bool   { return false }
func (drainedError) Temporary() bool { return true }

var (
	errDrained    error = drainedError{}
	errStrayFlood       = errors.New("the peer asks for key updates and does not read them")
)

func (w *wire) Read(into []byte) (int, error) {
	if w.attempt != nil {
		return w.attempt.Read(into)
	}
	if len(w.input) == 0 {
		return 0, errDrained
	}
	n := copy(into[:min(len(into), w.records.Want())], w.input)
	w.records.Advance(into[:n])
	w.input = w.input[n:]
	return n, nil
}

func (w *wire) Write(record []byte) (int, error) {
	if w.attempt != nil {
		return w.attempt.Write(record)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !w.lent && len(w.output) > maxStrayBytes {
		return 0, errStrayFlood
	}
	w.output = append(w.output, record...)
	return len(record), nil
}

// lend has records go to buffer, beginning with the stray ones, until reclaim.
func (w *wire) lend(buffer []byte) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.output, w.lent = append(buffer[:0], w.output...), true
}

// reclaim takes the records that were written.
func (w *wire) reclaim() (records []byte) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	records, w.output, w.lent = w.output, nil, false
	return records
}

func (w *wire) hasStrays() bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return !w.lent && len(w.output) > 0
}

// The socket and its deadlines are the reactor's.

func (*wire) Close() error                     { return nil }
func (*wire) LocalAddr() net.Addr              { return nil }
func (*wire) RemoteAddr() net.Addr             { return nil }
func (*wire) SetDeadline(time.Time) error      { return nil }
func (*wire) SetReadDeadline(time.Time) error  { return nil }
func (*wire) SetWriteDeadline(time.Time) error { return nil }
