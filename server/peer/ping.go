package peer

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/echolog/echolog/codec"
)

// Ping waits for a sign of life. It is a Probe of no partition, which every release answers.
// refusal is the other broker's word that it lives but cannot work.
func (c *Conn) Ping() (refusal, err error) {
	if err := c.send(codec.AppendJSON(c.begin(codec.TypeProbe), []codec.Probe{})); err != nil {
		return nil, err
	}
	_, body, err := c.read(maxSmallBytes, c.timeout)
	if err != nil {
		return nil, err
	}
	_, refusal = codec.ParseStatus(body)
	return refusal, nil
}

// Idle lets time pass on a connection on which nothing is due, and fails as soon as it breaks.
func (c *Conn) Idle(duration time.Duration) error {
	if err := c.socket.SetReadDeadline(deadline(duration)); err != nil {
		return err
	}
	if _, err := c.in.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}

// IsHangUp reports whether the other end closed or reset a connection, as its kernel does when a process ends.
func IsHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// IsRefused reports whether a Dial found nothing listening.
func IsRefused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }
