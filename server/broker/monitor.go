package broker

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/peer"
	"github.com/echolog/echolog/zkmeta"
)

// monitorPeers keeps a monitor on each other registration in the view.
func (b *Broker) monitorPeers(ctx context.Context) {
	monitored := make(map[codec.Member]context.CancelFunc)
	for ctx.Err() == nil {
		cluster := b.Cluster()
		for member, stop := range monitored {
			if cluster.Brokers[member.ID].Member != member {
				stop()
				delete(monitored, member)
			}
		}
		for id, other := range cluster.Brokers {
			if id != cluster.Self.ID && monitored[other.Member] == nil {
				ctx, stop := context.WithCancel(ctx)
				monitored[other.Member] = stop
				m := &monitor{broker: b, node: b.node.Load(), other: other, check: newLifeCheck(), answeredAt: time.Now()}
				b.links.tasks.Go(func() { m.run(ctx) })
			}
		}
		select {
		case <-cluster.Replaced:
		case <-ctx.Done():
		}
	}
}

// monitor pings one registration of another broker. It tells the cluster if that
// one is silent, and if its process has ended: a connection that worked was
// closed from that side, and a new one is refused. A broker that registers again
// behind the same firewall has had no connection that worked, and so is left alone.
type monitor struct {
	broker *Broker
	node   *zkmeta.Node
	other  zkmeta.Broker
	check  *lifeCheck

	answeredAt time.Time
	silent     bool
	// hungUp lasts from the closing of a connection until the next one works, or the cluster is told.
	hungUp bool
}

func (m *monitor) run(ctx context.Context) {
	defer m.node.SetReachable(m.other.Member, true)
	defer m.broker.failover.setHungUp(m.other.Member, false)
	defer m.broker.failover.addCheck(m.check)()
	for retry := (backoff{}); ctx.Err() == nil; retry.wait(ctx, nil, m.node.PingInterval()) {
		connection, hangUp := context.WithCancel(ctx)
		c, err := m.dial(connection, hangUp)
		if err == nil {
			err, retry = m.ping(c), backoff{}
			m.hungUp = peer.IsHangUp(err)
			m.broker.failover.setHungUp(m.other.Member, m.hungUp)
			m.check.disconnect()
		} else if m.hungUp && peer.IsRefused(err) {
			m.hungUp = m.node.ReportDead(ctx, m.other.Member) != nil
		}
		hangUp()
		if ctx.Err() == nil {
			m.noteFailure(err)
		}
	}
}

// dial gives up at the moment when the other broker counts as silent. A broker
// that said so later than the rest would pass for better connected meanwhile.
func (m *monitor) dial(ctx context.Context, giveUp context.CancelFunc) (*peer.Conn, error) {
	transport := m.broker.transport()
	transport.Timeout = m.node.SilenceLimit()
	if !m.silent {
		limit := time.AfterFunc(transport.Timeout-time.Since(m.answeredAt), giveUp)
		defer limit.Stop()
	}
	c, err := transport.Dial(ctx, m.other.ID, peerAddressOf(m.other))
	if err != nil && ctx.Err() != nil {
		err = os.ErrDeadlineExceeded
	}
	return c, err
}

type pong struct{ refusal, err error }

// ping returns the error that ends a connection whose greeting was answered.
func (m *monitor) ping(c *peer.Conn) error {
	pongs := make(chan pong)
	go func() {
		defer close(pongs)
		for p := (pong{}); p.err == nil; pongs <- p {
			p.refusal, p.err = c.ReceivePong()
		}
	}()
	defer func() {
		c.Close()
		for open := true; open; {
			_, open = <-pongs
		}
	}()
	m.broker.failover.setHungUp(m.other.Member, false)
	for {
		m.check.begin()
		if err := c.SendPing(); err != nil {
			return err
		}
		select {
		case p := <-pongs:
			if p.err != nil {
				return p.err
			}
			m.check.end()
			m.notePong(p.refusal)
		case <-time.After(m.node.SilenceLimit()):
			return os.ErrDeadlineExceeded
		}
		select {
		case p := <-pongs:
			return cmp.Or(p.err, errors.New("a reply that no ping asked for"))
		case <-m.check.wanted:
		case <-time.After(m.node.PingInterval()):
		}
	}
}

// notePong counts a broker without a lease as silent. It does no work, and may yet stay registered
// for ever: if only ZooKeeper's replies are lost, each try to reconnect renews its session.
func (m *monitor) notePong(refusal error) {
	switch {
	case refusal == nil:
		m.noteAnswer()
	case m.node.Leased():
		m.noteFailure(refusal)
	default:
		m.answeredAt = time.Now() // This broker has no lease either, so the fault may be ZooKeeper's.
	}
}

func (m *monitor) noteAnswer() {
	if m.answeredAt = time.Now(); m.silent {
		m.silent = false
		m.node.SetReachable(m.other.Member, true)
		m.broker.config.Logger.Info("a broker can be reached again", "peer", m.other.ID)
	}
}

func (m *monitor) noteFailure(err error) {
	if !m.silent && time.Since(m.answeredAt) >= m.node.SilenceLimit() {
		m.silent = true
		m.node.SetReachable(m.other.Member, false)
		m.broker.config.Logger.Warn("a broker is cut off; check its --peer-advertise, and its network", "peer", m.other.ID, "error", err)
	}
}
