package peer

import (
	"errors"
	"io"
	"syscall"

	"github.com/echolog/echolog/codec"
)

// SendPing asks for a sign of life. It is a Probe of no partition, which every release answers.
func (c *Conn) SendPing() error {
	return c.send(codec.AppendJSON(c.begin(codec.TypeProbe), []codec.Probe{}))
}

// ReceivePong waits for as long as the connection lasts, so it also tells at once when that
// breaks between pings. refusal is the other broker's word that it lives but cannot work.
func (c *Conn) ReceivePong() (refusal, err error) {
	_, body, err := c.read(maxSmallBytes, 0)
	if err != nil {
		return nil, err
	}
	_, refusal = codec.ParseStatus(body)
	return refusal, nil
}

// IsHangUp reports whether the other end closed or reset a connection, as its kernel does when a process ends.
func IsHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// IsRefused reports whether a Dial found nothing listening.
func IsRefused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }
