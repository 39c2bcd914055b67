package client_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// faultProxy passes native frames between clients and a real broker, and lets a
// test lose, change or answer them. The test fails if one of its faults never fired.
type faultProxy struct {
	listener net.Listener

	mu                sync.Mutex
	requests, replies map[codec.Type]fault
	unfired           map[string]bool // by the line of the test that set the fault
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
	p := &faultProxy{listener: listener, requests: map[codec.Type]fault{}, replies: map[codec.Type]fault{}, unfired: map[string]bool{}}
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
		require.Empty(t, p.unfired, "these faults touched no frame")
	})
	return p
}

func (p *faultProxy) Addr() string { return p.listener.Addr().String() }

// onRequest and onReply replace the fault for one type of frame; nil heals it.
func (p *faultProxy) onRequest(kind codec.Type, f fault) { p.set(p.requests, kind, f) }
func (p *faultProxy) onReply(kind codec.Type, f fault)   { p.set(p.replies, kind, f) }

func (p *faultProxy) set(faults map[codec.Type]fault, kind codec.Type, f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f == nil {
		delete(faults, kind)
		return
	}
	_, file, line, _ := runtime.Caller(2)
	origin := fmt.Sprintf("%s:%d, frame type %d", filepath.Base(file), line, kind)
	p.unfired[origin] = true
	faults[kind] = func(body []byte) verdict {
		before := bytes.Clone(body)
		v := f(body)
		if v.drop || v.cut || v.answer != nil || !bytes.Equal(body, before) {
			delete(p.unfired, origin)
		}
		return v
	}
}

// awaitFaults waits until every fault set so far has fired.
func (p *faultProxy) awaitFaults(t *testing.T) {
	eventually(t, func() (fired bool) {
		p.locked(func() { fired = len(p.unfired) == 0 })
		return fired
	})
}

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
