package zkmeta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

// The watches of a view.
const (
	changesWatch = iota
	controllerWatch
	brokersWatch
)

// membership is a broker's life in one session: it registers, then turns
// watches into views, and drives the controller while it has that role.
type membership struct {
	node                  *Node
	session               Session
	sessionID, previousID int64
	topicCache            *topicCache
	inventoryParts        int
	expireOffsets         bool
	policy                policyFollower
	brokers               brokerFollower

	self        codec.Member // zero until registered
	view        *View        // the last one published
	joinedAt    time.Time    // when the first one was, and so the pings began
	topicsStale bool         // the cache has changed since
	watches     [3]<-chan struct{}
	controller  *activeController
	retake      backoff // paces terms in which no write succeeds
	tasks       sync.WaitGroup
}

// run returns when the session or ctx has ended, or with a fatal error.
func (m *membership) run(ctx context.Context) error {
	m.topicCache.revision = unknownRevision // The store may have been replaced between sessions.
	m.node.membership.Store(m)
	m.tasks.Go(func() {
		select {
		case <-ctx.Done():
		case <-m.session.Ended():
		}
		m.node.lease.drop()
		m.session.Close() // This also ends the calls in progress.
	})
	defer m.leave()

	if err := m.persist(m.enter); err != nil {
		return err
	}
	m.node.config.Logger.Info("registered", "epoch", m.self.Epoch, "store", m.node.config.Store.String())
	for first := true; ; first = false {
		if err := m.persist(func() error { return m.node.withSync(m.session, m.refresh) }); err != nil {
			return err
		}
		if !isClosed(m.node.joined) {
			close(m.node.joined)
		}
		if first && !m.alone() {
			m.joinedAt = time.Now()
			m.tasks.Go(m.keepHealth)
		}
		var deposed <-chan struct{}
		if m.controller != nil {
			deposed = m.controller.life.Done()
		}
		select {
		case <-m.watches[changesWatch]:
		case <-m.watches[controllerWatch]:
		case <-m.watches[brokersWatch]:
		case <-m.policy.changed:
		case <-m.node.syncWanted:
		case <-deposed:
		case <-m.session.Ended():
			return fmt.Errorf("%w: the session has ended", ErrUnavailable)
		}
	}
}

func (m *membership) leave() {
	m.node.lease.drop()
	m.node.membership.Store(nil)
	m.session.Close()
	m.resignController()
	m.tasks.Wait()
	m.node.lease.drop()
}

// persist repeats a step until it succeeds, fails for good, or the session ends.
func (m *membership) persist(step func() error) error {
	var retry backoff
	for warned := false; ; {
		err := step()
		if err == nil || m.node.isFatal(err) || !retry.wait(m.session.Ended()) {
			return err
		}
		if !warned && !errors.Is(err, tree.ErrConflict) {
			warned = true
			m.node.config.Logger.Warn("a call to the metadata store failed; retrying", "error", err)
		}
	}
}

// refresh publishes what the store holds, and becomes the controller if there is no fit one.
func (m *membership) refresh() error {
	began := time.Now()
	// Watches are set before the reads, so that no change falls in between.
	for i, w := range [...]Watched{
		changesWatch: {Path: tree.ChangesPath}, controllerWatch: {Path: tree.ControllerPath}, brokersWatch: {Path: tree.BrokersDir, Children: true},
	} {
		var err error
		if m.watches[i], err = m.session.Watch(w); err != nil {
			return err
		}
	}
	if m.controller != nil && m.controller.life.Err() != nil {
		if m.controller.wrote.Load() {
			m.retake = backoff{}
		}
		m.resignController()
		m.retake.wait(m.session.Ended())
	}
	holder, err := readController(m.session)
	if err != nil {
		return err
	}
	if m.controller != nil && holder != m.self {
		m.resignController() // A fitter broker has taken over, or an operator deleted the node.
	}
	var elected *activeController
	var claimErr error
	if m.controller == nil && m.shouldClaim(holder) {
		// If this fails, as on a full disk, the view is published all the same.
		if elected, claimErr = m.becomeController(holder); claimErr == nil {
			holder = m.self
		}
	}
	if err := m.publish(holder, began); err != nil {
		return err
	}
	if elected != nil {
		m.controller = elected
		elected.open(m.view.Brokers)
		m.node.controller.Store(elected)
		m.node.config.Logger.Info("this broker is the controller", "controller_epoch", elected.fence.Version)
	}
	if m.controller == nil {
		return claimErr
	}
	m.tellControllerOfHealth()
	return m.controller.follow(m.view.Brokers)
}

func (m *membership) readTopics() error {
	changed, err := m.topicCache.refresh(m.session)
	m.topicsStale = m.topicsStale || changed
	return err
}

func (m *membership) publish(holder codec.Member, began time.Time) error {
	if err := m.readTopics(); err != nil {
		return err
	}
	if err := m.followPolicy(); err != nil {
		return err
	}
	// Brokers are read last, so that a member named in a state is listed unless it has left.
	brokers, err := m.followBrokers(holder)
	if err != nil {
		return err
	}
	if brokers[m.self.ID].Member != m.self {
		return m.evicted()
	}
	last := m.view
	sameMember := func(a, b Broker) bool { return a.Member == b.Member }
	directives := m.topicCache.changes.Directives
	if last != nil && directives.Equal(last.Directives) && !m.topicsStale && m.policy.shown == last.Policy && m.topicCache.level == last.FeatureLevel && holder == last.Controller && maps.EqualFunc(brokers, last.Brokers, sameMember) {
		return nil
	}
	m.view = &View{ClusterID: m.node.config.ClusterID, FeatureLevel: m.topicCache.level, ExpireOffsets: m.expireOffsets, Self: m.self, Controller: holder, Brokers: brokers, Policy: m.policy.shown}
	m.view.Directives = directives
	if last == nil || m.topicsStale {
		m.view.Topics, m.view.Deleted = m.topicCache.catalog.Topics(), m.topicCache.catalog.Deleted(m.self.ID)
	} else {
		m.view.Topics, m.view.Deleted = last.Topics, last.Deleted
	}
	m.topicsStale = false
	m.node.config.DirLevel = max(m.node.config.DirLevel, m.view.FeatureLevel) // The directory follows the view.
	m.node.config.OnView(m.view)
	// The lease starts only now, when the broker has given up what it led under its last epoch.
	if last == nil {
		m.node.lease.renew(began, m.session.Timeout())
		if !m.alone() {
			m.tasks.Go(func() { m.node.lease.keep(m.session, m.confirmRegistration) })
		}
	}
	return nil
}

// becomeController raises the fence, and then loads the state, which no earlier write
// can change any more. That also decides a write of our own whose reply was lost.
func (m *membership) becomeController(holder codec.Member) (*activeController, error) {
	fence, err := m.session.Get(tree.FencePath)
	if err != nil {
		return nil, err
	}
	claim, err := m.claimOps(holder, fence.Version)
	if err != nil {
		return nil, err
	}
	if err := m.session.Commit(claim); err != nil {
		return nil, err
	}
	if err := m.readTopics(); err != nil {
		return nil, err
	}
	paths, err := list(m.session, tree.CheckpointsDir)
	if err != nil {
		return nil, err
	}
	paths = append(paths, tree.ClusterPath, tree.ChangesPath, tree.ProducerIDsPath)
	entries, err := getAll(m.session, paths)
	if err != nil {
		return nil, err
	}
	nodes := m.topicCache.catalog.Nodes()
	for i, path := range paths {
		nodes[path] = entries[i].Data
	}
	rules, err := controller.Load(nodes, m.node.config.DefaultReplicas)
	if err != nil {
		return nil, m.unlessFenced(fence.Version+1, err)
	}
	return newActiveController(&m.node.config, m.session, rules, fence.Version+1), nil
}

// unlessFenced keeps the state from being called unreadable if a successor was changing it.
func (m *membership) unlessFenced(epoch int32, loadErr error) error {
	if err := m.session.Commit([]tree.Op{{Kind: tree.CheckVersion, Path: tree.FencePath, Version: epoch}}); err != nil {
		return err
	}
	return loadErr
}

func (m *membership) resignController() {
	if m.controller != nil {
		m.node.controller.Store(nil)
		m.controller.close()
		m.controller = nil
	}
}
