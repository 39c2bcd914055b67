package reactor

import (
	"context"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAPortInUseIsNamedAndFreeAgainAfterStop(t *testing.T) {
	first := start(t, Config{}, echo)
	_, err := Listen(Config{Listen: append([]string{"127.0.0.1:0"}, first.Addrs()...)})
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	require.ErrorContains(t, err, first.Addrs()[0])

	p := dial(t, first)
	p.ping()
	require.NoError(t, first.Stop(t.Context()))
	p.expectEnd()
	dial(t, start(t, Config{Listen: first.Addrs()}, echo)).ping()
}

func TestAConnectionKnowsItsListenerAndPeer(t *testing.T) {
	accepted := make(chan *Conn, 1)
	r := start(t, Config{Listen: []string{"127.0.0.1:0", "127.0.0.1:0"}, Accept: func(c *Conn) Handler {
		accepted <- c
		return handlerFunc(echo)
	}}, nil)
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.Addrs()[1])
	require.NoError(t, err)
	c := <-accepted
	require.Equal(t, 1, c.Listener())
	require.Equal(t, socket.LocalAddr().String(), c.RemoteAddr().String())
	require.NoError(t, c.Context().Err())
	require.NoError(t, socket.Close())
	<-c.Context().Done()
}

func TestConnectionsPastTheCapAreRefused(t *testing.T) {
	r := start(t, Config{MaxConnections: 2}, echo)
	first, second := dial(t, r), dial(t, r)
	dial(t, r).expectEnd()
	require.EqualValues(t, 1, r.Stats().RefusedConnections)
	second.ping()

	require.NoError(t, first.Close())
	await(t, r, func(s Stats) bool { return s.Connections == 1 })
	dial(t, r).ping()
}

func TestRunningOutOfDescriptorsIsSurvived(t *testing.T) {
	r := start(t, Config{}, echo)
	earlier := dial(t, r)
	earlier.ping()

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 256, Max: limit.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	var hoard []*os.File
	for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
		hoard = append(hoard, file)
	}
	require.NoError(t, hoard[0].Close())
	dial(t, r) // Takes the last descriptor, so that accepting it fails.
	for range 100 {
		earlier.ping()
	}

	for _, file := range hoard[1:] {
		require.NoError(t, file.Close())
	}
	dial(t, r).ping()
}

func TestIdleConnectionsAreCheap(t *testing.T) {
	const count = 5000
	memoryBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc + stats.StackInuse)
	}
	r := start(t, Config{}, echo)
	before := memoryBytes()
	for range count {
		dial(t, r).ping()
	}
	await(t, r, func(s Stats) bool { return s.BudgetUsedBytes == 0 })
	require.Less(t, (memoryBytes()-before)/count, int64(3<<10), "bytes for each connection, the client's included")
}

func TestAPanicClosesOnlyItsConnection(t *testing.T) {
	r := start(t, Config{}, func(r *Request) {
		r.Conn.ReplyInOrder()
		switch string(r.Frame.B) {
		case "before Finish":
			panic("bug")
		case "after Finish":
			r.Finish()
			panic("bug")
		}
		echo(r)
	})
	bystanders := []peer{dial(t, r), dial(t, r)}
	for _, body := range []string{"before Finish", "after Finish"} {
		p := dial(t, r)
		p.write(frame([]byte(body)))
		p.expectEnd()
	}
	for _, p := range bystanders {
		p.ping()
	}
	await(t, r, func(s Stats) bool { return s == Stats{Connections: 2} })
}

func TestAPanicInAcceptClosesOnlyItsConnection(t *testing.T) {
	var accepted atomic.Int64
	r := start(t, Config{Accept: func(*Conn) Handler {
		if accepted.Add(1) == 1 {
			panic("bug")
		}
		return handlerFunc(echo)
	}}, nil)
	dial(t, r).expectEnd()
	dial(t, r).ping()
	dial(t, r).ping()
}

func TestStopLetsRequestsFinishAndFlush(t *testing.T) {
	r := start(t, Config{}, func(r *Request) {
		context.AfterFunc(r.Conn.Context(), func() { echo(r) })
	})
	p := dial(t, r)
	p.stream(1, 8<<20)
	await(t, r, func(s Stats) bool { return s.RequestsInFlight == 1 })
	stopped := make(chan error)
	go func() { stopped <- r.Stop(t.Context()) }()
	p.expect(numbered(0, 8<<20))
	p.expectEnd()
	require.NoError(t, <-stopped)
}

func TestStopGivesUpWithItsContextAndLateRequestsAreFreed(t *testing.T) {
	var sent atomic.Int64
	late := make(chan *Request, 1)
	r := start(t, Config{}, func(r *Request) {
		r.OnSent = func() { sent.Add(1) }
		if string(r.Frame.B) == "late" {
			late <- r
			return
		}
		r.Payload = append(r.Payload, make([]byte, 32<<20))
		r.Finish()
	})
	deaf, waiting := dial(t, r), dial(t, r)
	deaf.write(frame([]byte("large")))
	_, err := deaf.Read(make([]byte, 1))
	require.NoError(t, err)
	waiting.write(frame([]byte("late")))
	request := <-late

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, r.Stop(ctx), context.DeadlineExceeded)
	waiting.expectEnd()
	require.EqualValues(t, 1, sent.Load())
	echo(request)
	require.EqualValues(t, 2, sent.Load())
}

func TestALoopThatEndsUnaskedIsReported(t *testing.T) {
	r, err := Listen(Config{Loops: 1})
	require.NoError(t, err)
	// gnet closes the waker with all other sockets when its loop dies.
	require.NoError(t, syscall.Shutdown(int(r.loops[0].waker.Fd()), syscall.SHUT_WR))
	require.ErrorContains(t, <-r.Failed(), "ended unasked")
	require.NoError(t, r.Stop(t.Context()))
}
