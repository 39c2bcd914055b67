package zkmeta

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/zkmeta/tree"
)

// behindOneName returns a store whose one host name stands for all the addresses.
func behindOneName(t *testing.T, root string, sessionTimeout time.Duration, addresses ...string) Store {
	store := zooKeeperStore(t, "ensemble.invalid"+root, sessionTimeout)
	store.(*zooKeeper).resolve = func(context.Context, string) ([]string, error) { return append([]string{}, addresses...), nil }
	return store
}

func serverOf(s Session) string {
	l := s.(*zkSession).link
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket == nil || l.connected.IsZero() {
		return ""
	}
	return l.socket.RemoteAddr().String()
}

func TestEachAddressOfEachNameGetsItsTurn(t *testing.T) {
	names := map[string][]string{"many": {"a", "b", "c"}, "one": {"d"}}
	ring := serverRing{hosts: []string{"many", "gone", "one"}, resolve: func(_ context.Context, host string) ([]string, error) {
		if names[host] == nil {
			return nil, errors.New("no such host")
		}
		return append([]string{}, names[host]...), nil
	}}
	lap := func() (addresses []string) {
		for more := true; more; more = !ring.lapped() {
			if address, err := ring.next(t.Context()); err == nil {
				addresses = append(addresses, address)
			}
		}
		return addresses
	}
	require.ElementsMatch(t, []string{"a", "b", "c", "d"}, lap())
	names["one"] = []string{"moved"}
	require.ElementsMatch(t, []string{"a", "b", "c", "moved"}, lap())

	ring.hosts = ring.hosts[:1]
	for range 20 {
		lost, err := ring.next(t.Context())
		require.NoError(t, err)
		ring.connected()
		require.Equal(t, lost, lap()[2], "the server that was lost did not come last")
	}

	addresses, err := resolveHost(t.Context(), "localhost:2181")
	require.NoError(t, err)
	require.Contains(t, addresses, "127.0.0.1:2181")
}

func TestASessionFindsTheOneAddressOfANameThatAnswers(t *testing.T) {
	t.Parallel()
	silent := harness.NewProxy(t, sharedZooKeeper.Addr())
	silent.Cut()
	store := openStore(t, func() Store {
		return behindOneName(t, newRoot(), shortSession, silent.Addr(), harness.NewAddr(t), sharedZooKeeper.Addr())
	})
	s := openSession(t, store)
	eventually(t, "the server that answers", func() bool { return serverOf(s) == sharedZooKeeper.Addr() })
}

// requestFilter is a proxy that shows a test each request's type. It passes on those that the test allows.
type requestFilter struct {
	net.Listener
	client atomic.Pointer[net.Conn] // the latest
}

func newRequestFilter(t *testing.T, target string, allow func(requestType int32) bool) *requestFilter {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	f := &requestFilter{Listener: listener}
	var tasks sync.WaitGroup
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		tasks.Wait()
	})
	tasks.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			f.client.Store(&client)
			tasks.Go(func() {
				defer client.Close()
				_, _ = io.Copy(client, server)
			})
			tasks.Go(func() { passRequests(server, client, allow) })
		}
	})
	return f
}

func passRequests(server, client net.Conn, allow func(requestType int32) bool) {
	defer server.Close()
	for greeted := false; ; greeted = true {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(client, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(client, frame[4:]); err != nil {
			return
		}
		if !greeted || allow(int32(binary.BigEndian.Uint32(frame[8:]))) {
			_, _ = server.Write(frame)
		}
	}
}

func (f *requestFilter) cut() { (*f.client.Load()).Close() }

func TestTwoQuickCutsLoseNoChange(t *testing.T) {
	t.Parallel()
	const setWatches = 101
	var dropped atomic.Bool
	filter := newRequestFilter(t, sharedZooKeeper.Addr(), func(requestType int32) bool { return requestType != setWatches || dropped.Swap(true) })
	root := newRoot()
	s := openSession(t, openStore(t, func() Store { return zooKeeperStore(t, filter.Addr().String()+root, longSession) }))
	require.NoError(t, commit(s, tree.Create, "/node", "old"))
	changed, err := s.Watch(Watched{Path: "/node"})
	require.NoError(t, err)

	// The change comes while the server has no watch, and its reply overtakes the request to set that again.
	filter.cut()
	eventually(t, "the request to set the watches again", dropped.Load)
	require.NoError(t, commit(s, tree.Set, "/node", "new"))
	filter.cut()
	eventually(t, "the watch", func() bool { return isClosed(changed) })
}

func TestSlowServersStillGetWritesDone(t *testing.T) {
	t.Parallel()
	const multi, sessionTimeout = 14, 3 * time.Second
	var writes atomic.Int32
	slow := func(requestType int32) bool {
		if requestType == multi {
			writes.Add(1)
			time.Sleep(sessionTimeout / 4)
		}
		return true
	}
	first, second := newRequestFilter(t, sharedZooKeeper.Addr(), slow), newRequestFilter(t, sharedZooKeeper.Addr(), slow)
	s := openSession(t, openStore(t, func() Store {
		return behindOneName(t, newRoot(), sessionTimeout, first.Addr().String(), second.Addr().String())
	}))
	eventually(t, "a write that is answered", func() bool { return errors.Is(commit(s, tree.Set, "/none", ""), tree.ErrConflict) })
	require.Greater(t, writes.Load(), int32(1), "no server was left for its silence")
}

// Whoever is given a watch reads next, and would miss a change between that read and the setting of the watch.
func TestASharedWatchIsGivenOutOnlyOnceTheServerHasIt(t *testing.T) {
	t.Parallel()
	const getChildren2 = 12
	var arrived, passed atomic.Bool
	filter := newRequestFilter(t, sharedZooKeeper.Addr(), func(requestType int32) bool {
		if requestType == getChildren2 {
			arrived.Store(true)
			time.Sleep(500 * time.Millisecond)
			passed.Store(true)
		}
		return true
	})
	s := openSession(t, openStore(t, func() Store { return zooKeeperStore(t, filter.Addr().String()+newRoot(), longSession) }))
	require.NoError(t, commit(s, tree.Create, "/dir", ""))
	watch := func() error {
		_, err := s.Watch(Watched{Path: "/dir", Children: true})
		return err
	}
	first := make(chan error, 1)
	go func() { first <- watch() }()
	eventually(t, "the first request", arrived.Load)
	require.NoError(t, watch())
	require.True(t, passed.Load(), "the server had no watch yet")
	require.NoError(t, <-first)
}
