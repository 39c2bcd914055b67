package client_test

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// faultProxy passes native frames between clients and a real broker, and lets a
// test lose, change or answer them.
type faultProxy struct {
	listener net.Listener

	mu                sync.Mutex
	requests, replies map[codec.Type]fault
}

// fault is called for one frame at a time. It may change body in place.
type fault func(body []byte) verdict

// verdict's zero value passes the frame on.
type verdict struct {
	drop, cut bool
	// answer is the body of a reply that goes back in place of the request.
	answer []byte
}

func refuseProduce(code errcode.Code) verdict {
	return verdict{answer: codec.AppendProduceReply(nil, 0, errcode.Errorf(code, "injected"))}
}

// onNth applies a verdict to the nth frame, counted from 1.
func onNth(n int, v verdict) fault {
	return func([]byte) verdict {
		if n--; n == 0 {
			return v
		}
		return verdict{}
	}
}

func always(v verdict) fault { return func([]byte) verdict { return v } }

func startFaultProxy(t *testing.T, target string) *faultProxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &faultProxy{listener: listener, requests: map[codec.Type]fault{}, replies: map[codec.Type]fault{}}
	ctx, cancel := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			tasks.Go(func() { p.serve(ctx, near, target) })
		}
	})
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		tasks.Wait()
	})
	return p
}

func (p *faultProxy) Addr() string { return p.listener.Addr().String() }

// onRequest and onReply replace the fault for one type of frame; nil heals it.
func (p *faultProxy) onRequest(kind codec.Type, f fault) { p.locked(func() { p.requests[kind] = f }) }
func (p *faultProxy) onReply(kind codec.Type, f fault)   { p.locked(func() { p.replies[kind] = f }) }

// locked runs f while no fault does.
func (p *faultProxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *faultProxy) serve(ctx context.Context, near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var pumps sync.WaitGroup
	pumps.Go(func() { p.pump(near, far, p.requests); cancel() })
	pumps.Go(func() { p.pump(far, near, p.replies); cancel() })
	<-ctx.Done()
	_, _ = near.Close(), far.Close()
	pumps.Wait()
}

func (p *faultProxy) pump(from, to net.Conn, faults map[codec.Type]fault) {
	for {
		frame := make([]byte, codec.LengthBytes)
		if _, err := io.ReadFull(from, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(from, frame[codec.LengthBytes:]); err != nil {
			return
		}
		header, body, err := codec.ParseHeader(frame[codec.LengthBytes:])
		var v verdict
		p.locked(func() {
			if f := faults[header.Type]; f != nil {
				v = f(body)
			}
		})
		switch {
		case v.cut:
			return
		case v.answer != nil:
			reply := append(codec.BeginFrame(nil, header.Type, header.CorrelationID), v.answer...)
			codec.EndFrame(reply, 0)
			_, err = from.Write(reply)
		case !v.drop:
			_, err = to.Write(frame)
		}
		if err != nil {
			return
		}
	}
}
