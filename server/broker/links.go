package broker

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/peer"
	"github.com/echolog/echolog/zkmeta"
)

// The pause between tries to reach a broker doubles from firstRetryPause to retryPause.
const firstRetryPause, retryPause = 2 * time.Millisecond, 100 * time.Millisecond

// links is the replica.Network: it queues the partitions that have a message
// for another broker, and owns the goroutines that carry those.
type links struct {
	broker  *Broker
	reports readyQueue
	// started is closed once the broker has joined. Messages collect until then.
	started chan struct{}

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	byRoute map[route]*link
	lines   map[int32]*keptLine

	handleCall atomic.Pointer[peer.CallHandler]
}

// route is one of two ways to a broker. A move's copies have their own, so that live replication never queues behind them.
type route struct {
	broker int32
	copies bool
}

// link is what this broker has ready for another.
type link struct {
	pulls, answers readyQueue
	// stopAnswering ends the connection that takes the answers. links.mu guards it.
	stopAnswering context.CancelFunc
}

func newLinks(b *Broker) *links {
	l := &links{broker: b, started: make(chan struct{}), byRoute: make(map[route]*link), lines: make(map[int32]*keptLine)}
	l.reports.init()
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

// start begins to send, and to serve if there is a listener.
func (l *links) start(listener net.Listener) {
	b := l.broker
	close(l.started)
	l.tasks.Go(func() { b.sendReports(l.ctx, &l.reports) })
	if listener != nil {
		l.tasks.Go(func() { b.transport().Serve(l.ctx, listener, peerHandler{b}) })
		l.tasks.Go(func() { b.monitorPeers(l.ctx) })
	}
}

// close ends every connection, and waits for their goroutines.
func (l *links) close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.tasks.Wait()
}

func (l *links) ReportReady(p *replica.Partition) { l.reports.add(p) }
func (l *links) PullReady(p *replica.Partition, leader int32) {
	l.to(route{leader, false}).pulls.add(p)
}
func (l *links) AnswerReady(p *replica.Partition, follower int32) {
	l.to(route{follower, false}).answers.add(p)
}

// copyLinks is the replica.Network of the copies.
type copyLinks struct{ *links }

func (l copyLinks) PullReady(p *replica.Partition, leader int32) {
	l.to(route{leader, true}).pulls.add(p)
}
func (l copyLinks) AnswerReady(p *replica.Partition, follower int32) {
	l.to(route{follower, true}).answers.add(p)
}

func (l *links) to(way route) *link {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := l.byRoute[way]
	if found == nil {
		found = new(link)
		found.pulls.init()
		found.answers.init()
		l.byRoute[way] = found
		if l.ctx.Err() == nil {
			l.tasks.Go(func() {
				select {
				case <-l.started:
					l.broker.follow(l.ctx, way, &found.pulls)
				case <-l.ctx.Done():
				}
			})
		}
	}
	return found
}

// answerOver makes c the connection that takes a follower's answers.
func (l *links) answerOver(c *peer.Conn) *readyQueue {
	follower := l.to(route{c.Broker(), c.CarriesCopies()})
	l.mu.Lock()
	defer l.mu.Unlock()
	if follower.stopAnswering != nil {
		follower.stopAnswering() // The follower has given up on its earlier connection.
	}
	follower.stopAnswering = c.Close
	return &follower.answers
}

// peerHandler serves what other brokers ask of this one.
type peerHandler struct{ broker *Broker }

// transport is for after the first view, which has the cluster's id.
func (b *Broker) transport() *peer.Transport {
	return &peer.Transport{
		ClusterID: b.View().ClusterID, BrokerID: b.config.Self.ID, DialFunc: b.config.DialPeer,
		Timeout: max(b.config.MaxLag, minLinkTimeout), Logger: b.config.Logger,
		Trust: b.config.PeerTrust, SyncView: b.SyncView, PeerAddress: func(id int32) string { return b.View().Brokers[id].PeerAddress },
	}
}

// dial returns a connection that lasts no longer than ctx or the registration of to.
// A paused or cut-off broker closes no socket, so only the view tells of it.
func (b *Broker) dial(ctx context.Context, to zkmeta.Broker) (*peer.Conn, error) {
	return b.dialWhile(ctx, to, func(cluster *Cluster) bool { return cluster.Brokers[to.ID].Member == to.Member })
}

// dialWhile returns a connection that ends with ctx, or with the first view in which it is not wanted.
func (b *Broker) dialWhile(ctx context.Context, to zkmeta.Broker, wanted func(*Cluster) bool) (*peer.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for cluster := b.Cluster(); wanted(cluster); cluster = b.Cluster() {
			select {
			case <-cluster.Replaced:
			case <-ctx.Done():
				return
			}
		}
	}()
	c, err := b.transport().Dial(ctx, to.ID, peerAddressOf(to))
	if err != nil {
		cancel()
		return nil, err
	}
	context.AfterFunc(c.Context(), cancel)
	return c, nil
}

// backoff spaces tries. The first pauses are short, since a failover waits for them.
type backoff struct{ pause time.Duration }

// wait pauses for at most longest. It ends early if cutShort closes, as a new view does.
func (b *backoff) wait(ctx context.Context, cutShort <-chan struct{}, longest time.Duration) {
	b.pause = min(max(2*b.pause, firstRetryPause), longest)
	select {
	case <-cutShort:
	case <-time.After(b.pause):
	case <-ctx.Done():
	}
}
