package harness_test

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func TestZooKeeperComesBackAtItsAddress(t *testing.T) {
	z := harness.NewZooKeeper(t, harness.ZooKeeperOptions{Tick: 250 * time.Millisecond})
	config, err := z.Ask(t.Context(), "conf")
	require.NoError(t, err)
	require.Contains(t, config, "tickTime=250\n")

	z.Kill()
	require.False(t, z.Running())
	_, err = z.Ask(t.Context(), "ruok")
	require.Error(t, err)

	require.NoError(t, z.Start(t.Context()))
	answer, err := z.Ask(t.Context(), "ruok")
	require.NoError(t, err)
	require.Equal(t, "imok", answer)

	require.NoError(t, z.Close())
	require.NoDirExists(t, z.DataDir())
}

func TestReservedPortsAreDistinctAndFree(t *testing.T) {
	seen := map[string]bool{}
	for range 300 {
		addr := harness.NewAddr(t)
		require.False(t, seen[addr], "%s was handed out twice", addr)
		seen[addr] = true
		listener, err := net.Listen("tcp", addr)
		require.NoError(t, err)
		listener.Close()
	}
}

func TestProxyFallsSilentWhenCutAndWorksWhenHealed(t *testing.T) {
	target, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer target.Close()
	proxy := harness.NewProxy(t, target.Addr().String())

	connect := func() (near, far net.Conn) {
		near, err := net.Dial("tcp", proxy.Addr())
		require.NoError(t, err)
		far, err = target.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { near.Close(); far.Close() })
		_, err = far.Write([]byte{1})
		require.NoError(t, err)
		_, err = near.Read(make([]byte, 1))
		require.NoError(t, err)
		return near, far
	}

	near, far := connect()
	proxy.Cut()
	_, err = near.Write([]byte("lost"))
	require.NoError(t, err)
	near.Close()
	require.NoError(t, far.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	_, err = far.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	proxy.Heal()
	require.NoError(t, far.SetReadDeadline(time.Time{}))
	_, err = far.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	connect()
}
