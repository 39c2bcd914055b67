package zkmeta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// An eviction removes the registration of a broker whose process has ended, so
// that nobody waits for its session to expire.
//
// A witness can be wrong: a firewall that rejects looks like a dead process. So
// it only adds its id to the broker's Health, and the registration goes once most
// brokers have done so. One broker that is cut off thus evicts nobody. Where too
// few brokers could be witnesses, one is enough, unless the accused removes that
// id in time, as every live broker does.

// answersPerSession sets that time, as a part of the session timeout.
const answersPerSession = 20

// ReportDead makes this broker a witness that another's process has ended, and
// evicts that one if the evidence is enough. A call that fails can be repeated.
func (n *Node) ReportDead(ctx context.Context, accused codec.Member) error {
	m := n.membership.Load()
	if m == nil || !n.Leased() {
		return fmt.Errorf("%w: this broker has no session", ErrUnavailable)
	}
	said, unreported, err := readHealth(m.session)
	if err != nil {
		return err
	}
	quorum := len(said)/2 + 1
	var answerTime time.Duration
	if possibleWitnesses := len(said) - len(unreported) - 1; possibleWitnesses < quorum {
		answerTime = m.session.Timeout() / answersPerSession
	}
	return m.accuse(ctx.Done(), accused, quorum, answerTime)
}

// evictPredecessor is for a broker that finds its id registered. If that
// registration has the peer address on which this process listens, its own has ended.
// Two machines may have been given the same settings, though, so it has time to answer.
func (m *membership) evictPredecessor(holder tree.Registration, node Entry) error {
	if holder.PeerAddress == "" || holder.PeerAddress != m.node.config.Broker.PeerAddress {
		return nil
	}
	answerTime := time.Duration(holder.SessionMillis) * time.Millisecond / answersPerSession
	return m.accuse(nil, codec.Member{ID: holder.ID, Epoch: node.Created}, noQuorum, answerTime)
}

const noQuorum = 0

// accuse evicts a registration that has a quorum of witnesses with this one, or
// that leaves this one unanswered for answerTime. Zero turns either way off.
func (m *membership) accuse(stop <-chan struct{}, accused codec.Member, quorum int, answerTime time.Duration) error {
	self, path := m.node.config.Broker.ID, tree.HealthPath(accused)
	for waited := false; !isClosed(stop); {
		health, node, err := read[tree.Health](m.session, path)
		if errors.Is(err, ErrNoNode) || errors.Is(err, tree.ErrUnreadable) {
			return nil // It is gone already, or of a release that this one cannot evict.
		} else if err != nil {
			return err
		}
		listed := slices.Contains(health.Witnesses, self)
		if !listed {
			health.Witnesses = append(health.Witnesses, self)
		}
		switch {
		case waited && !listed:
			return nil
		case waited || quorum != noQuorum && len(health.Witnesses) >= quorum:
			if err := m.evict(accused, node.Version); !errors.Is(err, tree.ErrConflict) {
				return err
			}
			// Repeating the read would not help if an operator has deleted the registration.
			if gone, err := m.isGone(accused); gone || err != nil {
				return err
			}
			continue
		}
		err = m.session.Commit([]tree.Op{
			{Kind: tree.SetIfVersion, Path: path, Data: tree.Encode(health), Version: node.Version}, {Kind: tree.Set, Path: tree.HealthDir},
		})
		if errors.Is(err, tree.ErrConflict) {
			continue
		} else if err != nil || answerTime == 0 {
			return err
		}
		select {
		case <-time.After(answerTime):
			waited = true
		case <-stop:
		case <-m.session.Ended():
		}
	}
	return nil
}

// evict fails with tree.ErrConflict if the Health has changed since it had that version.
func (m *membership) evict(accused codec.Member, healthVersion int32) error {
	fence, err := m.session.Get(tree.FencePath)
	if err != nil {
		return err
	}
	holder, err := readController(m.session)
	if err != nil {
		return err
	}
	ops := []tree.Op{
		{Kind: tree.CheckVersion, Path: tree.HealthPath(accused), Version: healthVersion},
		{Kind: tree.Delete, Path: tree.HealthPath(accused)},
		{Kind: tree.Delete, Path: tree.BrokerPath(accused.ID)},
	}
	// Every claim raises the fence, so its version says that the holder is still the same.
	if holder == accused {
		ops = append(ops, tree.Op{Kind: tree.SetIfVersion, Path: tree.FencePath, Version: fence.Version}, tree.Op{Kind: tree.Delete, Path: tree.ControllerPath})
	} else {
		ops = append(ops, tree.Op{Kind: tree.CheckVersion, Path: tree.FencePath, Version: fence.Version})
	}
	if err := m.session.Commit(ops); err != nil {
		return err
	}
	m.node.config.Logger.Warn("evicted a broker whose process has ended", "evicted", accused.ID, "epoch", accused.Epoch, "was_controller", holder == accused)
	return nil
}

func (m *membership) isGone(member codec.Member) (bool, error) {
	node, err := m.session.Get(tree.BrokerPath(member.ID))
	if errors.Is(err, ErrNoNode) {
		return true, nil
	}
	return err == nil && node.Created != member.Epoch, err
}

// confirmRegistration is the round trip that renews the lease. A session that lives
// is not enough, since the lease must also end within its time after an eviction.
// It syncs, since a plain read could be answered by a server that is cut off from its ensemble.
func (m *membership) confirmRegistration() error {
	if err := m.session.Sync(); err != nil {
		return err
	}
	if gone, err := m.isGone(m.self); !gone {
		return err
	}
	return m.evicted()
}

// evicted ends the session, so that the broker registers again in a new one.
func (m *membership) evicted() error {
	m.node.lease.drop()
	if !isClosed(m.session.Ended()) {
		m.node.config.Logger.Warn("this broker's registration was removed; if other brokers took it for dead, check what lies between them and its --peer-advertise")
	}
	m.session.Close()
	return fmt.Errorf("%w: this broker's registration was deleted", ErrUnavailable)
}
