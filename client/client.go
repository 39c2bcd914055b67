// Package client produces to, consumes from and administers EchoLog brokers.
//
// [Dial] returns a [Client], which owns the connections. A [Producer] sends to
// one topic, a [Consumer] reads any set of partitions, and admin calls are
// methods of the Client. All of them find leaders from any one broker's address,
// reconnect, and ride through failovers.
//
// A [TransactionalProducer] writes to several partitions as one step, and
// [Client.Process] uses one to turn input into output exactly once.
//
// A call that can block takes a context and returns its error when it ends.
// Cancelling stops the wait; it does not undo what a broker has already been
// asked to do. Errors match this package's Err values under [errors.Is].
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xdg-go/scram"

	"github.com/echolog/echolog/codec"
)

// Config says which cluster to talk to.
type Config struct {
	// Brokers has the HOST:PORT of at least one broker. The rest are discovered.
	Brokers []string
	// ClientID names the program to brokers, and in a group's list of members.
	ClientID string
	// Timeout is how long work may wait without progress before it fails with
	// ErrTimeout and the last cause. Waiting for records to be produced does not
	// count. Zero is for ever.
	Timeout time.Duration
	// OnThrottle, if set, hears how long a quota makes the next produce or fetch wait. That
	// wait does not count towards Timeout. It is called from several goroutines, and must not block.
	OnThrottle func(wait time.Duration)

	// TLS, if set, is used for every broker. Without a ServerName, each must have a certificate
	// for the host that is dialled. A certificate in it logs the client in, unless it has a User or Token.
	TLS *tls.Config
	// User and Password log the client in.
	User, Password string
	// Token logs the client in with a token from the brokers' OIDC issuer. It is called for each connection,
	// and again before the token expires, from several goroutines. It should keep a token while that is fresh.
	Token func(context.Context) (string, error)
	// Mechanism defaults to SCRAMSHA256 with a User, and to OAuthBearer with a Token.
	Mechanism Mechanism
}

// Client is a set of connections to one cluster. It is safe for concurrent use.
type Client struct {
	config Config
	scram  *scram.Client
	// ctx ends at Close, which then waits for tasks.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	directory directory
	// coordinatorsHidden keeps a client that lists often from filling the brokers' audit with one denial.
	coordinatorsHidden atomic.Bool
	// throttles has the latest of each lane.
	throttles [lanes]throttle

	mu        sync.Mutex
	conns     map[route]*conn
	clusterID string
}

// route names a connection. Each lane has its own, so that a broker that slows
// a producer, or a large fetch reply, does not hold up a heartbeat.
type route struct {
	address string
	lane    lane
}

type lane int8

const (
	laneControl lane = iota
	laneProduce
	laneFetch
	lanes
)

// Dial contacts the cluster. If no address in config answers, it fails at once
// with ErrNoBroker, or with ErrTLS or ErrAuthentication. ctx bounds only the dialling.
func Dial(ctx context.Context, config Config) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.Brokers = slices.Clone(config.Brokers)
	config.TLS = config.TLS.Clone()
	prover, err := config.newSCRAM()
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, scram: prover, conns: map[route]*conn{}, directory: newDirectory(config.Brokers)}
	c.ctx, c.cancel = context.WithCancel(context.WithoutCancel(ctx))

	bounded, cancel := c.withTimeout(ctx)
	defer cancel()
	if _, err := c.askMetadata(bounded, codec.MetadataRequest{}); err != nil {
		c.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if isRefusal(err) {
			return nil, err
		}
		if bounded.Err() != nil {
			err = unanswered(err)
		}
		if errors.Is(err, errHungUp) {
			return nil, fmt.Errorf("%w: %w; check the address, and that EchoLog runs there and not Apache Kafka", ErrNoBroker, err)
		}
		return nil, fmt.Errorf("%w: %w; check the address, and that a broker runs there", ErrNoBroker, err)
	}
	c.tasks.Go(c.keepFresh)
	return c, nil
}

func (c *Config) check() error {
	if len(c.Brokers) == 0 {
		return errors.New("no broker address: give at least one HOST:PORT")
	}
	for _, address := range c.Brokers {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
			return fmt.Errorf("broker address %q is not HOST:PORT", address)
		}
	}
	if c.Timeout < 0 {
		return fmt.Errorf("timeout %s is negative: use 0 to wait for ever", c.Timeout)
	}
	return c.checkCredentials()
}

// Close ends the client with its producers and consumers, and waits for their
// goroutines. Work in progress fails with ErrClosed, so flush producers first.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.tasks.Wait()
}

// spawn runs a task that ends with c.ctx, unless the client is closed.
func (c *Client) spawn(task func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return ErrClosed
	}
	c.tasks.Go(task)
	return nil
}

// conn returns a connection that may still be dialling. It does not block.
func (c *Client) conn(address string, lane lane) (*conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, ErrClosed
	}
	key := route{address, lane}
	var redial backoff
	if old := c.conns[key]; old != nil {
		if !old.replaceable() {
			return old, nil
		}
		redial = old.redial
	}
	fresh := newConn(c, key, redial)
	c.conns[key] = fresh
	c.tasks.Go(fresh.run)
	return fresh, nil
}

// checkCluster holds the client to the first cluster that it met. Offsets and
// producer ids mean nothing in another.
func (c *Client) checkCluster(id string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clusterID == "" {
		c.clusterID = id
	}
	if id != c.clusterID {
		return fmt.Errorf("it belongs to cluster %q and this client to %q; dial again, with brokers of one cluster", id, c.clusterID)
	}
	return nil
}

// signal wakes the reader of a channel of capacity 1, without blocking.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
