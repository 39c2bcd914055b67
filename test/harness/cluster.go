package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Shorter than the product's own defaults, so that failovers are quick.
const (
	DefaultSessionTimeout = 3 * time.Second
	defaultReplicaLag     = 3 * time.Second
)

// ClusterOptions configures a cluster. The zero value is three brokers and their own ZooKeeper.
type ClusterOptions struct {
	Brokers        int           // 3 if 0; their ids count from 1
	SessionTimeout time.Duration // DefaultSessionTimeout if 0
	ReplicaLag     time.Duration // defaultReplicaLag if 0
	Dir            string        // kept after Close; a temporary directory if empty
	// ZooKeeper is a running server to share, under a fresh path. If it is nil, the
	// cluster starts its own with ZooKeeperOptions.
	ZooKeeper        *ZooKeeper
	ZooKeeperOptions ZooKeeperOptions
	// Ensemble is a running ensemble to use, under a fresh path, in place of a single server.
	Ensemble *Ensemble
	// Ports and MetricsPorts fix those of the first brokers.
	Ports, MetricsPorts []int
	// Racks are those of the first brokers.
	Racks []string
	// The rest apply to each broker, as in BrokerOptions.
	Flags, Environment []string
	Binary             string
	Proxied, Race      bool
}

// Cluster is ZooKeeper and its brokers.
type Cluster struct {
	ZooKeeper *ZooKeeper // nil with an Ensemble
	Ensemble  *Ensemble
	Brokers   []*Broker // broker n is at index n-1

	options ClusterOptions
	dir     workDir
	path    string
}

var sharedPaths atomic.Int64

// StartCluster starts a cluster and returns once every broker is ready.
func StartCluster(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	options.Brokers = cmp.Or(options.Brokers, 3)
	options.SessionTimeout = cmp.Or(options.SessionTimeout, DefaultSessionTimeout)
	options.ReplicaLag = cmp.Or(options.ReplicaLag, defaultReplicaLag)
	dir, err := newWorkDir(options.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{ZooKeeper: options.ZooKeeper, Ensemble: options.Ensemble, options: options, dir: dir, path: "/echolog"}
	if err := c.populate(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) populate(ctx context.Context) (err error) {
	if c.ZooKeeper != nil || c.Ensemble != nil {
		c.path = fmt.Sprintf("/echolog-%d", sharedPaths.Add(1))
	} else {
		own := c.options.ZooKeeperOptions
		own.Dir = cmp.Or(own.Dir, c.dir.path)
		if c.ZooKeeper, err = StartZooKeeper(ctx, own); err != nil {
			return err
		}
	}
	for i := range c.options.Brokers {
		options := c.BrokerOptions(int32(i + 1))
		options.Dir = c.dir.path
		if i < len(c.options.Ports) {
			options.Port = c.options.Ports[i]
		}
		if i < len(c.options.MetricsPorts) {
			options.MetricsPort = c.options.MetricsPorts[i]
		}
		if i < len(c.options.Racks) {
			options.Flags = append(options.Flags, "--rack", c.options.Racks[i])
		}
		broker, err := PrepareBroker(options)
		if err != nil {
			return err
		}
		c.Brokers = append(c.Brokers, broker)
	}
	return c.StartBrokers(ctx)
}

// BrokerOptions returns the options with which a further broker would join this cluster.
func (c *Cluster) BrokerOptions(id int32) BrokerOptions {
	timing := []string{"--session-timeout", c.options.SessionTimeout.String(), "--replica-lag", c.options.ReplicaLag.String()}
	return BrokerOptions{
		ID:          id,
		ZooKeeper:   c.zooKeeperAddr() + c.path,
		Flags:       slices.Concat(timing, c.options.Flags),
		Environment: c.options.Environment,
		Proxied:     c.options.Proxied,
		Binary:      c.options.Binary,
		Race:        c.options.Race,
	}
}

func (c *Cluster) zooKeeperAddr() string {
	if c.Ensemble != nil {
		return c.Ensemble.Addr()
	}
	return c.ZooKeeper.Addr()
}

// StartBrokers starts all stopped brokers at once, and waits until every broker is ready.
func (c *Cluster) StartBrokers(ctx context.Context) error {
	for _, broker := range c.Brokers {
		if broker.Running() {
			continue
		}
		if err := broker.Launch(); err != nil {
			return err
		}
	}
	for _, broker := range c.Brokers {
		if err := broker.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// StopBrokers terminates the running brokers, one after the other.
func (c *Cluster) StopBrokers(ctx context.Context) error {
	var errs []error
	for _, broker := range c.Brokers {
		if broker.Running() {
			errs = append(errs, broker.Terminate(ctx))
		}
	}
	return errors.Join(errs...)
}

// Broker returns the broker with that id.
func (c *Cluster) Broker(id int32) *Broker { return c.Brokers[id-1] }

// Addrs returns the brokers' client addresses.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Brokers))
	for i, broker := range c.Brokers {
		addrs[i] = broker.Addr()
	}
	return addrs
}

// BrokerList returns the client addresses as --brokers takes them.
func (c *Cluster) BrokerList() string { return strings.Join(c.Addrs(), ",") }

// SessionTimeout returns the brokers' ZooKeeper session timeout.
func (c *Cluster) SessionTimeout() time.Duration { return c.options.SessionTimeout }

// LogTails returns the end of each broker's log.
func (c *Cluster) LogTails() string {
	var tails strings.Builder
	for _, broker := range c.Brokers {
		tails.WriteString(broker.LogTail())
	}
	return tails.String()
}

// Crashes returns an error if any broker panicked or the race detector spoke.
func (c *Cluster) Crashes() error {
	var errs []error
	for _, broker := range c.Brokers {
		errs = append(errs, broker.Crashes())
	}
	return errors.Join(errs...)
}

// Close kills all that the cluster started and removes its directory, if that was temporary.
func (c *Cluster) Close() error {
	var errs []error
	for _, broker := range c.Brokers {
		errs = append(errs, broker.Close())
	}
	if c.ZooKeeper != c.options.ZooKeeper {
		errs = append(errs, c.ZooKeeper.Close())
	}
	return errors.Join(append(errs, c.dir.remove())...)
}
