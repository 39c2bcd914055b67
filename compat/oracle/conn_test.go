package oracle

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience bounds every wait. Only a failing run spends it.
const patience = 45 * time.Second

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("oracle"))

// correlationID is that of every request whose story does not choose another.
const correlationID = 7

// errClosed is the one reply that Kafka has for a request that it cannot understand.
var errClosed = errors.New("closed")

// conn is a connection with no client behind it: nothing is negotiated, routed or retried.
type conn struct{ net.Conn }

func (d *side) dial(node int32) (conn, error) {
	dialer := &net.Dialer{Timeout: patience}
	if d.site != nil {
		socket, err := tls.DialWithDialer(dialer, "tcp", d.addrs[node-1], d.site.TLS("", ""))
		return conn{socket}, err
	}
	socket, err := dialer.Dial("tcp", d.addrs[node-1])
	return conn{socket}, err
}

func frameOf(request kmsg.Request) []byte {
	return formatter.AppendRequest(nil, request, correlationID)
}

// sized corrects the length of a frame that was edited.
func sized(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func (c conn) send(frame []byte) error {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := c.Write(frame)
	if errors.Is(closure(err), errClosed) {
		return nil // The read that follows finds it too.
	}
	return err
}

func (c conn) receiveFrame() ([]byte, error) {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, closure(err)
	}
	if size > 64<<20 {
		return nil, fmt.Errorf("a reply of %d bytes", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	return frame, err
}

// receive reads the next reply into response, and returns its body.
func (c conn) receive(response kmsg.Response, wantID int32) (body []byte, err error) {
	frame, err := c.receiveFrame()
	if err != nil {
		return nil, err
	}
	if len(frame) < 4 {
		return nil, fmt.Errorf("a reply of %d bytes", len(frame))
	}
	if id := int32(binary.BigEndian.Uint32(frame)); id != wantID {
		return nil, fmt.Errorf("a reply has correlation id %d, not %d", id, wantID)
	}
	body = frame[4:]
	if response.IsFlexible() && kmsg.Key(response.Key()) != kmsg.ApiVersions {
		if len(body) == 0 || body[0] != 0 {
			return nil, fmt.Errorf("a reply's header does not end with an empty list of tags: %x", frame)
		}
		body = body[1:]
	}
	return body, response.ReadFrom(body)
}

func closure(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return errClosed
	}
	return err
}

// exchange makes one request on a connection of its own.
func (d *side) exchange(request kmsg.Request) (kmsg.Response, error) {
	c, err := d.dial(1)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := c.send(frameOf(request)); err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	_, err = c.receive(response, correlationID)
	return response, err
}
