// Package zkmeta is a broker's part in the cluster: its registration and lease,
// its view of brokers and topics, and its turn as the controller. The state is
// in a Store, laid out as package tree says and changed by the rules of package
// controller. It is not a public API.
package zkmeta

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/controller"
)

// Config says how a broker joins its cluster.
type Config struct {
	// Store belongs to the Node, and is closed if Join fails.
	Store Store
	// Broker is this broker. Its epoch and levels are ignored.
	Broker Broker
	// DefaultReplicas is the replica count of a topic that asks for none.
	DefaultReplicas int32
	Logger          *slog.Logger
	// ClusterID is the data directory's, or empty. A store with another, or with none, is refused.
	ClusterID string
	// DirLevel is the data directory's feature level. A rebuilt cluster is never below it.
	DirLevel feature.Level
	// AdoptClusterID is called before registering, if ClusterID is empty.
	AdoptClusterID func(string) error
	// Rebuild, unless nil, lists the logs on this broker's disk. It lets an empty
	// store take ClusterID, and has those logs registered that the store lacks.
	Rebuild []StoredPartition
	// PolicyCopy, if set, returns the latest users, ACLs and quotas that this broker has known. It must return quickly.
	PolicyCopy func() PolicyCopy
	// OnView is called from one goroutine, in order, first before Join returns. It must return quickly.
	OnView func(*View)
	// Probe asks a broker, maybe this one, about its logs, and returns when ctx ends.
	// It may leave out partitions that the broker does not know yet. Calls are concurrent.
	Probe func(ctx context.Context, to Broker, probes []codec.Probe) ([]codec.ProbeResult, error)
	// OnWrite, if set, is told of each write that this broker makes as the controller.
	OnWrite func(took time.Duration, bytes int)
}

// Node is a broker's membership of the cluster. It registers again, with a new
// epoch, whenever its session expires. All methods are safe for concurrent use.
type Node struct {
	config Config
	stop   context.CancelFunc
	joined chan struct{}
	failed chan error
	done   chan struct{}
	closed func() error

	lease      lease
	health     healthState
	membership atomic.Pointer[membership]       // nil between sessions
	controller atomic.Pointer[activeController] // nil unless this is the controller

	// policyTurn has a token while this broker changes the policy.
	policyTurn chan struct{}

	syncMu     sync.Mutex
	nextSync   chan struct{} // closed once a read that begins later is published; nil if nobody waits
	syncWanted chan struct{}
	unsynced   []chan struct{} // taken from nextSync by reads that failed; only run uses it
}

var errLeft = errcode.Errorf(errcode.NotController, "this broker has left the cluster")

// Join registers the broker, and returns once OnView has seen the cluster. It
// waits for a store that is down, and for the session of the broker's previous
// run to expire. ctx bounds only that.
func Join(ctx context.Context, config Config) (*Node, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	n := &Node{
		config: config, stop: stop, lease: lease{origin: time.Now()},
		joined: make(chan struct{}), failed: make(chan error, 1), done: make(chan struct{}), syncWanted: make(chan struct{}, 1),
		policyTurn: make(chan struct{}, 1),
	}
	n.health.init()
	n.closed = sync.OnceValue(config.Store.Close)
	var lastErr error
	go func() {
		defer close(n.done)
		if lastErr = n.run(life); life.Err() == nil {
			n.failed <- lastErr
		}
	}()
	select {
	case <-n.joined:
		return n, nil
	case err := <-n.failed:
		return nil, errors.Join(err, n.Close())
	case <-ctx.Done():
		closeErr := n.Close()
		return nil, errors.Join(fmt.Errorf("gave up joining the cluster: %w", ctx.Err()), lastErr, closeErr)
	}
}

// run holds one session after another, until ctx ends or the cluster refuses this broker.
func (n *Node) run(ctx context.Context) error {
	m := newTopicCache()
	var retry backoff
	var previous int64
	for {
		s, err := n.config.Store.Open(ctx)
		if err == nil {
			member := &membership{node: n, session: s, sessionID: s.ID(), previousID: previous, topicCache: m}
			err = member.run(ctx)
			if member.self != (codec.Member{}) {
				previous, retry = member.sessionID, backoff{}
			}
		}
		if ctx.Err() != nil || n.isFatal(err) {
			return err
		}
		n.config.Logger.Warn("no session with the metadata store; opening a new one", "error", err)
		if !retry.wait(ctx.Done()) {
			return err
		}
	}
}

// Leased reports whether the registration in the last View is certain to be
// alive, so that the broker may act as a leader. It is cheap.
func (n *Node) Leased() bool { return n.lease.held() }

// Connected reports whether there is a connection to the store.
func (n *Node) Connected() bool {
	m := n.membership.Load()
	return m != nil && !m.session.ConnectedSince().IsZero()
}

// Sync returns once OnView has seen all that the store held at the call.
// Concurrent calls share round trips. While the store is down, it waits.
func (n *Node) Sync(ctx context.Context) error {
	n.syncMu.Lock()
	if n.nextSync == nil {
		n.nextSync = make(chan struct{})
	}
	synced := n.nextSync
	n.syncMu.Unlock()
	signal(n.syncWanted)
	select {
	case <-synced:
		return nil
	case <-n.done:
		return errLeft
	case <-ctx.Done():
		return ctx.Err()
	}
}

// withSync calls refresh, and if that succeeds releases the calls of Sync that came before.
func (n *Node) withSync(s Session, refresh func() error) error {
	n.syncMu.Lock()
	synced := n.nextSync
	n.nextSync = nil
	n.syncMu.Unlock()
	if synced != nil {
		n.unsynced = append(n.unsynced, synced)
	}
	if len(n.unsynced) > 0 {
		if err := s.Sync(); err != nil {
			return err
		}
	}
	if err := refresh(); err != nil {
		return err
	}
	for _, synced := range n.unsynced {
		close(synced)
	}
	n.unsynced = nil
	return nil
}

// Report hands leaders' reports to the controller, and fails with
// errcode.NotController on any other broker. It does not block, and keeps
// nothing of reports. confirm is called once, maybe before Report returns, with
// a Confirmation for each report in order; it must not block or change an ISR.
func (n *Node) Report(reports []codec.Report, confirm func([]codec.Confirmation, error)) {
	active := n.controller.Load()
	if active == nil {
		confirm(nil, n.errNotController())
		return
	}
	id := active.lastID.Add(1)
	active.ask(id, controller.Reported{ID: id, Reports: reports}, waiter{confirm: confirm})
}

// Control carries out a request on the controller, and fails with
// errcode.NotController on any other broker. It returns once the store has the
// outcome; Sync then brings it into the View. If ctx ends first, the request
// may still take effect.
func (n *Node) Control(ctx context.Context, request codec.ControlRequest) (codec.ControlReply, error) {
	active := n.controller.Load()
	if active == nil {
		return codec.ControlReply{}, n.errNotController()
	}
	if request.CreateTopic != nil && request.CreateTopic.ID == (codec.TopicID{}) {
		create := *request.CreateTopic
		create.ID = codec.NewTopicID()
		request.CreateTopic = &create
	}
	id, answered := active.lastID.Add(1), make(chan controller.Answer, 1)
	active.ask(id, controller.Requested{ID: id, Request: request}, waiter{answered: answered})
	select {
	case answer := <-answered:
		return answer.Reply, answer.Err
	case <-ctx.Done():
		return codec.ControlReply{}, ctx.Err()
	}
}

func (n *Node) errNotController() error {
	return errcode.Errorf(errcode.NotController, "broker %d is not the controller now", n.config.Broker.ID)
}

// Failed delivers the error that put the broker out of the cluster for good:
// the store lost the cluster or has another, or the broker's id was taken.
func (n *Node) Failed() <-chan error { return n.failed }

// Close ends the session at once, so that other brokers need not wait for it
// to expire, and closes the Store. No callback runs after it returns.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.closed()
}

// backoff paces attempts: the second comes at once, and later ones ever more slowly.
type backoff struct{ pause time.Duration }

func (b *backoff) wait(stop <-chan struct{}) bool {
	pause := b.pause
	b.pause = min(max(2*pause, 25*time.Millisecond), time.Second)
	select {
	case <-time.After(pause):
		return !isClosed(stop)
	case <-stop:
		return false
	}
}
