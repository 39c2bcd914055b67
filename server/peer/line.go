package peer

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// The calls of transactions may wait at the other broker, so many share one
// connection and are answered in any order.
//
//	request | call id 4 | JSON |
//	reply   | call id 4 | status | JSON |
const (
	callIDBytes = 4
	// maxCallBytes has room for the participants of the largest transaction.
	maxCallBytes = 1 << 20
	// maxLineCalls bounds the calls that one connection has in progress.
	maxLineCalls = 4096
)

// CallHandler serves a call that came over a Line. It must return well within the Transport's Timeout.
type CallHandler func(ctx context.Context, kind codec.Type, request []byte) (reply []byte, err error)

// A Line is a connection that carries many calls at once. Its methods are for any goroutine.
type Line struct {
	conn    *Conn
	writing turn

	mutex   sync.Mutex
	lastID  uint32
	waiting map[uint32]chan []byte
}

// NewLine takes over c. The caller runs Receive.
func NewLine(c *Conn) *Line {
	return &Line{conn: c, writing: make(turn, 1), waiting: make(map[uint32]chan []byte)}
}

// Broken reports whether the Line is of no more use.
func (l *Line) Broken() bool { return l.conn.ctx.Err() != nil }

// Receive hands replies to their callers, until the connection ends.
func (l *Line) Receive() {
	defer l.conn.Close()
	for {
		_, body, err := l.conn.read(maxCallBytes, 0)
		if err != nil || len(body) < callIDBytes {
			return
		}
		if caller := l.take(binary.BigEndian.Uint32(body)); caller != nil {
			caller <- append([]byte(nil), body[callIDBytes:]...)
		}
	}
}

func (l *Line) take(id uint32) chan []byte {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	caller := l.waiting[id]
	delete(l.waiting, id)
	return caller
}

// Call returns the reply after its status. An error with a code is the other
// broker's answer; after any other, the outcome is unknown.
func (l *Line) Call(ctx context.Context, kind codec.Type, request []byte) ([]byte, error) {
	replied := make(chan []byte, 1)
	l.mutex.Lock()
	l.lastID++
	id := l.lastID
	l.waiting[id] = replied
	l.mutex.Unlock()

	// The watchdog outlasts a caller that leaves, or a dead connection would never be noticed.
	watchdog := time.AfterFunc(l.conn.timeout, func() {
		if l.take(id) != nil {
			l.conn.Close()
		}
	})
	l.writing.send(l.conn, kind, id, request)
	select {
	case reply := <-replied:
		watchdog.Stop()
		return codec.ParseStatus(reply)
	case <-l.conn.ctx.Done():
		watchdog.Stop()
		return nil, fmt.Errorf("the connection to broker %d: %w", l.conn.broker, net.ErrClosed)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// turn lets one goroutine at a time write to a connection.
type turn chan struct{}

// send closes the connection if it fails.
func (t turn) send(c *Conn, kind codec.Type, id uint32, message []byte) {
	t <- struct{}{}
	defer func() { <-t }()
	if c.send(append(binary.BigEndian.AppendUint32(c.begin(kind), id), message...)) != nil {
		c.Close()
	}
}

// serveLine gives the connection over to calls, of which the first has been read.
func serveLine(c *Conn, kind codec.Type, body []byte, handle CallHandler) (err error) {
	var calls sync.WaitGroup
	defer calls.Wait()
	defer c.Close()
	writing, slots := make(turn, 1), make(chan struct{}, maxLineCalls)
	for ; err == nil; kind, body, err = c.read(maxCallBytes, 0) {
		if len(body) < callIDBytes {
			return unexpected(kind)
		}
		kind, id, request := kind, binary.BigEndian.Uint32(body), append([]byte(nil), body[callIDBytes:]...)
		select {
		case slots <- struct{}{}:
			calls.Go(func() {
				defer func() { <-slots }()
				reply, err := handle(c.ctx, kind, request)
				writing.send(c, kind, id, append(codec.AppendStatus(nil, err), reply...))
			})
		default:
			writing.send(c, kind, id, codec.AppendStatus(nil, errcode.Errorf(errcode.CoordinatorNotAvailable, "the broker has %d calls in progress from this one; try again", maxLineCalls)))
		}
	}
	return err
}
