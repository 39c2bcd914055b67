package harness_test

import (
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// proxied returns a proxy, and a function that makes a connection through it.
func proxied(t *testing.T) (*harness.Proxy, func() (near, far net.Conn)) {
	target, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { target.Close() })
	proxy := harness.NewProxy(t, target.Addr().String())
	return proxy, func() (near, far net.Conn) {
		near, err := net.Dial("tcp", proxy.Addr())
		require.NoError(t, err)
		far, err = target.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { near.Close(); far.Close() })
		return near, far
	}
}

func carry(t *testing.T, from, to net.Conn, text string) string {
	_, err := io.WriteString(from, text)
	require.NoError(t, err)
	arrived := make([]byte, len(text))
	_, err = io.ReadFull(to, arrived)
	require.NoError(t, err)
	return string(arrived)
}

func TestOneWayCutDropsOnlyItsDirection(t *testing.T) {
	for _, direction := range []harness.Direction{harness.ToTarget, harness.FromTarget} {
		proxy, connect := proxied(t)
		unheard, heard := connect()
		if direction == harness.FromTarget {
			unheard, heard = heard, unheard
		}
		proxy.CutOneWay(direction)
		_, err := io.WriteString(unheard, "lost")
		require.NoError(t, err)
		require.Eventually(t, func() bool { return proxy.Hits() == 1 }, time.Minute, time.Millisecond)
		require.Equal(t, "passes", carry(t, heard, unheard, "passes"))

		proxy.Heal()
		arrived, err := io.ReadAll(heard)
		require.NoError(t, err)
		require.Empty(t, arrived)
	}
}

func TestCorruptChangesBytesUntilHeal(t *testing.T) {
	proxy, connect := proxied(t)
	near, far := connect()
	proxy.Corrupt(1)
	require.NotEqual(t, "x", carry(t, near, far, "x"))
	require.NotEqual(t, "x", carry(t, far, near, "x"))
	proxy.Heal()
	require.Equal(t, "x", carry(t, near, far, "x"))
	require.EqualValues(t, 2, proxy.Hits())
}

func TestRefuseLooksLikeADeadTarget(t *testing.T) {
	proxy, connect := proxied(t)
	near, _ := connect()
	proxy.Refuse()
	_, err := near.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	_, err = net.Dial("tcp", proxy.Addr())
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	require.EqualValues(t, 1, proxy.Hits())

	require.NoError(t, proxy.Listen())
	near, far := connect()
	require.Equal(t, "x", carry(t, near, far, "x"))
}
