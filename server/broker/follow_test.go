package broker

import (
	"context"
	"encoding/binary"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

// pullCounter counts the writes that begin with a Pull, and the connections that carry any.
type pullCounter struct{ writes, links atomic.Int32 }

type countedConn struct {
	net.Conn
	counter *pullCounter
	pulled  bool
}

func (c *countedConn) Write(data []byte) (int, error) {
	const typeAt = 6
	if len(data) >= typeAt+2 && codec.Type(binary.BigEndian.Uint16(data[typeAt:])) == codec.TypePull {
		if c.counter.writes.Add(1); !c.pulled {
			c.pulled = true
			c.counter.links.Add(1)
		}
	}
	return c.Conn.Write(data)
}

func (p *pullCounter) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &countedConn{Conn: conn, counter: p}, nil
}

func TestALinkOfQuiescedFollowersStaysUp(t *testing.T) {
	t.Parallel()
	const maxLag = 3 * time.Second
	zooKeeper, counter := harness.NewZooKeeper(t, harness.ZooKeeperOptions{}), new(pullCounter)
	leader := startMember(t, zooKeeper, 1, maxLag)
	defer leader.close()
	config := memberConfig(t, zooKeeper, 2, maxLag)
	config.DialPeer = counter.dial
	follower := startOnFaultyDisk(t, config, 2)
	defer follower.close()
	id := leader.createLed("idle", 2, "2")
	require.NoError(t, <-leader.write(id, codec.AcksAll, 1))

	writes, links := counter.writes.Load(), counter.links.Load()
	follower.await("more pulls", func() bool { return counter.writes.Load() >= writes+4 })
	require.Equal(t, links, counter.links.Load())
	require.NoError(t, <-leader.write(id, codec.AcksAll, 1))
}
