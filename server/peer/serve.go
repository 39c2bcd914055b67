package peer

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	// maxConnections is well above the six that each other broker needs.
	maxConnections = 384
	// acceptPause follows a failed accept: descriptors may come back.
	acceptPause = 100 * time.Millisecond
)

// Handler is the broker as its peers see it. Each ctx ends with the connection.
type Handler interface {
	// Lead takes over a follower's connection, whose first Pull has been read.
	Lead(follower *Conn, first codec.Pull) error
	Report(ctx context.Context, reports []codec.Report) ([]codec.Confirmation, error)
	Probe(ctx context.Context, probes []codec.Probe) ([]codec.ProbeResult, error)
	Control(ctx context.Context, request codec.ControlRequest) (codec.ControlReply, error)
	CopyRange(ctx context.Context, query codec.RangeQuery) (codec.RangeCopy, error)
	Usage(ctx context.Context, request codec.UsageRequest) (codec.Usage, error)
	// Call is a CallHandler.
	Call(ctx context.Context, kind codec.Type, request []byte) ([]byte, error)
}

// Serve answers other brokers until ctx ends. It then closes listener, and
// returns once every connection has ended.
func (t *Transport) Serve(ctx context.Context, listener net.Listener, handler Handler) {
	var connections sync.WaitGroup
	defer connections.Wait()
	connections.Go(func() {
		<-ctx.Done()
		listener.Close()
	})
	slots := make(chan struct{}, maxConnections)
	serve := func(c *Conn) {
		select {
		case slots <- struct{}{}:
			t.serve(c, handler)
			<-slots
		default:
			c.Close()
		}
	}
	for ctx.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			select {
			case <-time.After(acceptPause):
			case <-ctx.Done():
			}
			continue
		}
		if t.Trust == nil {
			connections.Go(func() { serve(newConn(ctx, socket, t.Timeout)) })
		} else if attempt := t.Trust.Gate.Enter(ctx, socket); attempt != nil {
			// A caller gets a slot only after its handshake, so strangers cannot use them up.
			connections.Go(func() {
				if c := t.answerHandshake(ctx, attempt); c != nil {
					serve(c)
				}
			})
		}
	}
}

func (t *Transport) serve(c *Conn, handler Handler) {
	defer c.Close()
	err := t.greet(c)
	for err == nil {
		err = serveRequest(c, handler)
	}
	if _, refused := errors.AsType[*errcode.Error](err); refused || errors.Is(err, ErrChecksum) {
		t.Logger.Warn("refused a connection to the peer port", "remote", c.socket.RemoteAddr(), "error", err)
	}
}

// serveRequest answers one request. A Pull gives the connection over to replication,
// and a call of transactions to more of those.
func serveRequest(c *Conn, handler Handler) error {
	kind, body, err := c.read(maxRequestBytes, 0)
	if err != nil {
		return err
	}
	switch kind {
	case codec.TypePull, codec.TypeCopy:
		c.copies = kind == codec.TypeCopy
		first, err := c.parsePull(body)
		if err != nil {
			return err
		}
		return errors.Join(handler.Lead(c, first), net.ErrClosed)
	case codec.TypeReport:
		reports, err := codec.ParseReports(body)
		for i := 0; i < len(reports) && err == nil; i++ {
			err = c.checkSender(reports[i].Leader.ID)
		}
		if err != nil {
			return err
		}
		confirmations, err := handler.Report(c.ctx, reports)
		return c.send(codec.AppendConfirmations(c.beginReply(kind, err), confirmations))
	case codec.TypeProbe:
		return serveJSON(c, kind, body, handler.Probe)
	case codec.TypeControl:
		return serveJSON(c, kind, body, func(ctx context.Context, request codec.ControlRequest) (codec.ControlReply, error) {
			if request.Removed != nil {
				if err := c.checkSender(request.Removed.Broker); err != nil {
					return codec.ControlReply{}, err
				}
			}
			return handler.Control(ctx, request)
		})
	case codec.TypeUsage:
		return serveJSON(c, kind, body, handler.Usage)
	case codec.TypeRange:
		return serveRange(c, body, handler.CopyRange)
	case codec.TypeEnlist, codec.TypeMark, codec.TypeClaim:
		return serveLine(c, kind, body, handler.Call)
	}
	return unexpected(kind)
}

// serveJSON answers one request with what handle makes of it.
func serveJSON[Request, Reply any](c *Conn, kind codec.Type, body []byte, handle func(context.Context, Request) (Reply, error)) error {
	var reply Reply
	request, err := codec.ParseJSON[Request](body)
	if err == nil {
		reply, err = handle(c.ctx, request)
	}
	return c.send(codec.AppendJSON(c.beginReply(kind, err), reply))
}

func unexpected(kind codec.Type) error {
	return errcode.Errorf(errcode.InvalidRequest, "message type %d does not belong here: this is the port between brokers, and clients use the --listen address", kind)
}
