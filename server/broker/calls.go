package broker

import (
	"context"
	"sync/atomic"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/peer"
)

// keptLine is the connection for the calls of transactions to one broker.
type keptLine struct {
	line atomic.Pointer[peer.Line]
	// dialing has a token while a caller dials.
	dialing chan struct{}
}

// ServeCalls has handle answer the calls that other brokers make with CallPeer.
func (b *Broker) ServeCalls(handle peer.CallHandler) { b.links.handleCall.Store(&handle) }

// Call serves what another broker's CallPeer sent.
func (h peerHandler) Call(ctx context.Context, kind codec.Type, request []byte) ([]byte, error) {
	handle := h.broker.links.handleCall.Load()
	if handle == nil {
		return nil, errcode.Errorf(errcode.CoordinatorNotAvailable, "broker %d is starting; try again", h.broker.config.Self.ID)
	}
	return (*handle)(ctx, kind, request)
}

// CallPeer makes a call to another broker, on a kept connection. An error with
// a code is an answer; after any other, the outcome is unknown.
func (b *Broker) CallPeer(ctx context.Context, to int32, kind codec.Type, request []byte) ([]byte, error) {
	line, err := b.lineTo(ctx, to)
	if err != nil {
		return nil, err
	}
	return line.Call(ctx, kind, request)
}

func (b *Broker) lineTo(ctx context.Context, id int32) (*peer.Line, error) {
	kept := b.links.keptLine(id)
	if line := kept.line.Load(); line != nil && !line.Broken() {
		return line, nil
	}
	select {
	case kept.dialing <- struct{}{}:
		defer func() { <-kept.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if line := kept.line.Load(); line != nil && !line.Broken() {
		return line, nil
	}
	to, live := b.View().Brokers[id]
	if !live {
		return nil, errcode.Errorf(errcode.CoordinatorNotAvailable, "broker %d is down", id)
	}
	c, err := b.dial(b.links.ctx, to)
	if err != nil {
		return nil, err
	}
	line := peer.NewLine(c)
	b.links.mu.Lock()
	defer b.links.mu.Unlock()
	if b.links.ctx.Err() == nil {
		b.links.tasks.Go(line.Receive)
	}
	kept.line.Store(line)
	return line, nil
}

func (l *links) keptLine(broker int32) *keptLine {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines[broker] == nil {
		l.lines[broker] = &keptLine{dialing: make(chan struct{}, 1)}
	}
	return l.lines[broker]
}
