package peer

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/server/handshake"
)

// registered has broker 1 serve. Brokers 2 and 3 only call, so their hosts are never dialled.
var registered = map[int32]string{1: "127.0.0.1:1", 2: "two.invalid:1", 3: "three.invalid:1"}

// issue makes broker.pem for the host of broker 2 alone, and ZooKeeper's for all.
func issue(t *testing.T) (dir string) {
	dir = t.TempDir()
	_, err := certs.Write(dir, certs.Order{
		Hosts: []string{"two.invalid"}, Brokers: map[int32][]string{1: {"127.0.0.1"}, 2: {"127.0.0.1"}},
		ZooKeeper: []string{"127.0.0.1", "two.invalid"}, Users: []string{"two.invalid"},
	})
	require.NoError(t, err)
	return dir
}

// transportOf has no TLS if files are empty.
func transportOf(t *testing.T, id int32, files certs.Files) *Transport {
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	transport := &Transport{
		ClusterID: "c", BrokerID: id, DialFunc: new(net.Dialer).DialContext, Timeout: time.Minute, Logger: logger,
		PeerAddress: func(id int32) string { return registered[id] }, SyncView: func(context.Context) error { return nil },
	}
	if files.Cert != "" {
		source, err := certs.Open(files, nil)
		require.NoError(t, err)
		transport.Trust = &Trust{Source: source, Gate: handshake.NewGate(4, time.Hour, logger)}
	}
	return transport
}

// leader answers each first pull with batches, and confirms each report.
type leader struct {
	Handler
	batches [][]byte
}

func (l leader) Lead(c *Conn, _ codec.Pull) error {
	c.QueueAnswer(&codec.Pulled{}, l.batches)
	return c.Flush()
}

func (leader) Report(_ context.Context, reports []codec.Report) ([]codec.Confirmation, error) {
	return make([]codec.Confirmation, len(reports)), nil
}

func listen(t *testing.T, transport *Transport, handler Handler) (address string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { transport.Serve(ctx, listener, handler) })
	stop = func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(stop)
	return listener.Addr().String(), stop
}

func TestACallerMustProveItsID(t *testing.T) {
	dir := issue(t)
	foreign := certs.In(issue(t), "broker-2")
	foreign.CA = certs.In(dir, "ca").Cert
	address, _ := listen(t, transportOf(t, 1, certs.In(dir, "broker-1")), leader{})
	for name, test := range map[string]struct {
		id      int32
		files   certs.Files
		refusal string
	}{
		"its role":          {2, certs.In(dir, "broker-2"), ""},
		"its host":          {2, certs.In(dir, "broker"), ""},
		"another's role":    {3, certs.In(dir, "broker-2"), "not of broker 3"},
		"another's host":    {3, certs.In(dir, "broker"), "not three.invalid"},
		"an unknown id":     {4, certs.In(dir, "broker"), "not registered"},
		"ZooKeeper's":       {2, certs.In(dir, "zookeeper"), "echolog://zookeeper"},
		"a client's":        {2, certs.In(dir, "client-two.invalid"), "bad certificate"},
		"another CA's":      {2, foreign, "bad certificate"},
		"nothing, in plain": {2, certs.Files{}, "requires TLS"},
	} {
		c, err := transportOf(t, test.id, test.files).Dial(t.Context(), 1, Scheme+address)
		if test.refusal == "" {
			require.NoError(t, err, name)
			c.Close()
			continue
		}
		require.ErrorContains(t, err, test.refusal, name)
		require.False(t, IsRefused(err) || IsHangUp(err), "%s looks like a dead broker", name)
	}
}

func TestTheCalledMustProveItsID(t *testing.T) {
	dir := issue(t)
	for _, test := range []struct {
		files   certs.Files
		refusal string
	}{
		{certs.In(dir, "broker-2"), "not of broker 1"},
		{certs.In(dir, "zookeeper"), "not of broker 1"},
		{certs.In(dir, "broker"), "127.0.0.1"},
		{certs.In(issue(t), "broker-1"), "unknown authority"},
		{certs.Files{}, "both brokers need --peer-listen tls://"},
	} {
		address, _ := listen(t, transportOf(t, 1, test.files), leader{})
		// A registration that says "no TLS" changes nothing.
		_, err := transportOf(t, 2, certs.In(dir, "broker-2")).Dial(t.Context(), 1, address)
		require.ErrorContains(t, err, test.refusal)
		require.False(t, IsRefused(err) || IsHangUp(err))
	}
}

func TestAProvenBrokerSpeaksOnlyForItself(t *testing.T) {
	dir := issue(t)
	batches := [][]byte{batchAt(0, "a"), batchAt(1, string(make([]byte, 3*sealedWriteBytes))), batchAt(2, "c")}
	address, _ := listen(t, transportOf(t, 1, certs.In(dir, "broker-1")), leader{batches: batches})
	dial := func() *Conn {
		c, err := transportOf(t, 2, certs.In(dir, "broker-2")).Dial(t.Context(), 1, address)
		require.NoError(t, err)
		return c
	}
	for _, id := range []int32{2, 3} {
		_, err := dial().Report([]codec.Report{{Leader: codec.Member{ID: 2}}, {Leader: codec.Member{ID: id}}})
		require.Equal(t, id == 2, err == nil, "a report of broker %d: %v", id, err)

		c := dial()
		c.QueuePull(&codec.Pull{Follower: codec.Member{ID: id}})
		require.NoError(t, c.Flush())
		answer, _, err := c.ReceiveAnswer(buffer.NewBudget(codec.MaxFrameBytes))
		require.Equal(t, id == 2, err == nil, "a pull of broker %d: %v", id, err)
		require.Equal(t, id == 2, bytes.Equal(bytes.Join(batches, nil), answer.Batches))
	}
}

func TestAllowPlainWorksWithBothKinds(t *testing.T) {
	dir := issue(t)
	for _, test := range []struct {
		caller, called string
		sealed         bool
	}{{"plain", "either", false}, {"either", "plain", false}, {"either", "either", true}, {"either", "tls", true}, {"tls", "either", true}} {
		of := func(kind string, id int32, name string) *Transport {
			if kind == "plain" {
				return transportOf(t, id, certs.Files{})
			}
			transport := transportOf(t, id, certs.In(dir, name))
			transport.Trust.AllowPlain = kind == "either"
			return transport
		}
		address, _ := listen(t, of(test.called, 1, "broker-1"), leader{})
		if test.called != "plain" {
			address = Scheme + address
		}
		c, err := of(test.caller, 2, "broker-2").Dial(t.Context(), 1, address)
		require.NoError(t, err, "%v", test)
		require.Equal(t, test.sealed, c.sealed != nil, "%v", test)
	}
}

func TestOverTLSOnlyAnEndedBrokerLooksDead(t *testing.T) {
	dir := issue(t)
	called, caller := transportOf(t, 1, certs.In(dir, "broker-1")), transportOf(t, 2, certs.In(dir, "broker-2"))
	address, stop := listen(t, called, leader{})
	for range 6 {
		silent, err := net.Dial("tcp", address)
		require.NoError(t, err)
		defer silent.Close()
	}
	c, err := caller.Dial(t.Context(), 1, address)
	require.NoError(t, err)
	require.Positive(t, called.Trust.Gate.Stats().Ended[handshake.Displaced])

	stop()
	_, err = c.ReceivePong()
	require.True(t, IsHangUp(err), "%v", err)
	_, err = caller.Dial(t.Context(), 1, address)
	require.True(t, IsRefused(err), "%v", err)
}
