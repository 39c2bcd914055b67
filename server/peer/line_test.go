package peer

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// echo holds each Enlist until it is released, refuses a Claim, and else repeats the request.
type echo struct {
	Handler
	holding, release chan struct{}
}

func (e echo) Call(ctx context.Context, kind codec.Type, request []byte) ([]byte, error) {
	switch kind {
	case codec.TypeEnlist:
		e.holding <- struct{}{}
		select {
		case <-e.release:
		case <-ctx.Done():
		}
	case codec.TypeClaim:
		return nil, errcode.Errorf(errcode.NotCoordinator, "not here")
	}
	return request, nil
}

func dialLine(t *testing.T, timeout time.Duration) (*Line, echo) {
	transport := Transport{ClusterID: "c", BrokerID: 2, DialFunc: new(net.Dialer).DialContext, Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var tasks sync.WaitGroup
	t.Cleanup(tasks.Wait)
	handler := echo{holding: make(chan struct{}, 1), release: make(chan struct{})}
	tasks.Go(func() { transport.Serve(t.Context(), listener, handler) })
	c, err := transport.Dial(t.Context(), 2, listener.Addr().String())
	require.NoError(t, err)
	c.timeout = timeout
	line := NewLine(c)
	tasks.Go(line.Receive)
	return line, handler
}

func TestACallThatWaitsHoldsUpNoOther(t *testing.T) {
	line, handler := dialLine(t, time.Minute)
	slow := make(chan string)
	go func() {
		reply, _ := line.Call(t.Context(), codec.TypeEnlist, []byte("slow"))
		slow <- string(reply)
	}()
	<-handler.holding
	reply, err := line.Call(t.Context(), codec.TypeMark, []byte("quick"))
	require.NoError(t, err)
	require.Equal(t, "quick", string(reply))
	_, err = line.Call(t.Context(), codec.TypeClaim, nil)
	require.ErrorIs(t, err, errcode.NotCoordinator)
	close(handler.release)
	require.Equal(t, "slow", <-slow)
}

func TestAnUnansweredCallBreaksTheLineThoughItsCallerLeft(t *testing.T) {
	line, _ := dialLine(t, 50*time.Millisecond)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := line.Call(ctx, codec.TypeEnlist, nil)
	require.Error(t, err)
	require.Eventually(t, line.Broken, time.Minute, time.Millisecond)
}
