package harness

import "testing"

// NewZooKeeper starts a ZooKeeper server for the length of a test.
func NewZooKeeper(tb testing.TB, options ZooKeeperOptions) *ZooKeeper {
	tb.Helper()
	z, err := StartZooKeeper(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	closeAfter(tb, z.LogTail, z.Close)
	return z
}

// NewEnsemble starts three ZooKeeper servers for the length of a test.
func NewEnsemble(tb testing.TB, options ZooKeeperOptions) *Ensemble {
	tb.Helper()
	e, err := StartEnsemble(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	closeAfter(tb, e.LogTails, e.Close)
	return e
}

// NewBroker starts a broker for the length of a test, which fails if the broker crashes.
func NewBroker(tb testing.TB, options BrokerOptions) *Broker {
	tb.Helper()
	b, err := StartBroker(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	closeAfter(tb, b.LogTail, b.Close)
	checkAfter(tb, b.Crashes)
	return b
}

// NewCluster starts a cluster for the length of a test, which fails if a broker crashes.
func NewCluster(tb testing.TB, options ClusterOptions) *Cluster {
	tb.Helper()
	c, err := StartCluster(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	closeAfter(tb, c.LogTails, c.Close)
	checkAfter(tb, c.Crashes)
	return c
}

// NewProxy starts a proxy to target for the length of a test.
func NewProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	p, err := startProxy(target)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(p.Close)
	return p
}

// NewAddr returns a loopback HOST:PORT that is free, and reserved for the length of a test.
func NewAddr(tb testing.TB) string {
	tb.Helper()
	port, err := ReservePort()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(port.Release)
	return port.Addr()
}

func closeAfter(tb testing.TB, logs func() string, closeServer func() error) {
	checkAfter(tb, func() error {
		if tb.Failed() {
			tb.Log(logs())
		}
		return closeServer()
	})
}

func checkAfter(tb testing.TB, check func() error) {
	tb.Cleanup(func() {
		if err := check(); err != nil {
			tb.Error(err)
		}
	})
}
