package zkmeta

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Health is the condition of each registered broker.
type Health = controller.Health

// The waits below are parts of the session timeout. Brokers notice one fault at
// different moments, so the cluster acts only on a Health that has stood still.

// PingInterval is how often a broker is to ask each other one for a sign of life.
func (n *Node) PingInterval() time.Duration { return min(n.timeout()/12, 500*time.Millisecond) }

// SilenceLimit is how long a broker may give none before it counts as unreachable.
func (n *Node) SilenceLimit() time.Duration { return n.timeout() / 2 }

// With SilenceLimit, this replaces a controller within a session timeout.
func (n *Node) takeOverDelay() time.Duration { return n.timeout() / 6 }

// With SilenceLimit, this outlasts the session of a leader that is dead.
func (n *Node) moveLeadersDelay() time.Duration { return n.timeout() * 2 / 3 }

func (n *Node) timeout() time.Duration { return time.Duration(n.health.sessionTimeout.Load()) }

// healthState outlives sessions.
type healthState struct {
	sessionTimeout atomic.Int64 // as last granted
	known          atomic.Pointer[knownHealth]

	mu         sync.Mutex
	own        tree.Health // its slices are replaced, never changed
	ownChanged chan struct{}
}

type knownHealth struct {
	Health
	since time.Time
}

func (s *healthState) init() {
	s.ownChanged = make(chan struct{}, 1)
	s.known.Store(&knownHealth{})
}

// Health returns what the brokers last said of each other. It is empty on a single broker.
func (n *Node) Health() Health { return n.health.known.Load().Health }

// SetReachable tells the cluster whether this broker gets answers from another. It does not block.
func (n *Node) SetReachable(other codec.Member, reachable bool) {
	s := &n.health
	s.mu.Lock()
	defer s.mu.Unlock()
	switch i := slices.Index(s.own.Unreachable, other); {
	case reachable && i >= 0:
		s.own.Unreachable = slices.Concat(s.own.Unreachable[:i], s.own.Unreachable[i+1:])
	case !reachable && i < 0:
		s.own.Unreachable = append(slices.Clip(s.own.Unreachable), other)
	default:
		return
	}
	signal(s.ownChanged)
}

// SetDiskHung tells the cluster whether a call to this broker's disk hangs. It does not block.
func (n *Node) SetDiskHung(hung bool) {
	s := &n.health
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.own.DiskHung != hung {
		s.own.DiskHung = hung
		signal(s.ownChanged)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// alone is the single broker, whose session never expires.
func (m *membership) alone() bool { return m.session.Timeout() == 0 }

// createHealth follows the registration, whose epoch is in the path.
func (m *membership) createHealth() error {
	if m.alone() {
		return nil
	}
	m.node.health.sessionTimeout.Store(int64(m.session.Timeout()))
	path := tree.HealthPath(m.self)
	if _, err := m.session.Get(path); !errors.Is(err, ErrNoNode) {
		return err
	}
	dir := tree.Op{Kind: tree.Set, Path: tree.HealthDir}
	if _, err := m.session.Get(tree.HealthDir); errors.Is(err, ErrNoNode) {
		dir.Kind = tree.Create
	}
	return m.session.Commit([]tree.Op{dir, {Kind: tree.CreateEphemeral, Path: path, Data: tree.Encode(tree.Health{})}})
}

// keepHealth runs until the session ends. It has a goroutine of its own, so that
// a broker that is busy with a large view still tells witnesses at once that it lives.
func (m *membership) keepHealth() {
	ticker := time.NewTicker(m.node.takeOverDelay() / 2)
	defer ticker.Stop()
	var watches [2]<-chan struct{}
	for stale := true; ; {
		if stale && m.persist(func() error { return m.exchangeHealth(&watches) }) != nil {
			return
		}
		stale = true
		select {
		case <-watches[0]:
		case <-watches[1]:
		case <-m.node.health.ownChanged:
		case <-ticker.C:
			if stale = false; !allSound(m.node.Health()) {
				signal(m.node.syncWanted) // What refresh does about it depends on the time.
			}
		case <-m.session.Ended():
			return
		}
	}
}

func allSound(health Health) bool {
	for _, condition := range health {
		if !condition.Sound() {
			return false
		}
	}
	return true
}

// exchangeHealth reads what all brokers say, and makes this one's node say what is true.
func (m *membership) exchangeHealth(watches *[2]<-chan struct{}) (err error) {
	for i, w := range [...]Watched{{Path: tree.HealthDir}, {Path: tree.BrokersDir, Children: true}} {
		if watches[i], err = m.session.Watch(w); err != nil {
			return err
		}
	}
	said, unreported, err := readHealth(m.session)
	if err != nil {
		return err
	}
	stored, registered := said[m.self]
	if !registered {
		return m.evicted()
	}
	s := &m.node.health
	if health := controller.Assess(said, unreported); !maps.EqualFunc(health, s.known.Load().Health, controller.Condition.Equal) {
		s.known.Store(&knownHealth{Health: health, since: time.Now()})
		signal(m.node.syncWanted)
	}
	s.mu.Lock()
	own := s.own
	s.mu.Unlock()
	if len(stored.Witnesses) == 0 && stored.DiskHung == own.DiskHung && slices.Equal(stored.Unreachable, own.Unreachable) {
		return nil
	}
	return m.session.Commit([]tree.Op{{Kind: tree.Set, Path: tree.HealthPath(m.self), Data: tree.Encode(own)}, {Kind: tree.Set, Path: tree.HealthDir}})
}

// readHealth has an entry for each registered broker, which is empty for one that
// keeps no Health that this release can read. It also lists those as unreported.
func readHealth(s Session) (said map[codec.Member]tree.Health, unreported []codec.Member, err error) {
	brokers, err := readBrokers(s)
	if err != nil {
		return nil, nil, err
	}
	ids := slices.Sorted(maps.Keys(brokers))
	paths := make([]string, len(ids))
	for i, id := range ids {
		paths[i] = tree.HealthPath(brokers[id].Member)
	}
	entries, err := getAll(s, paths)
	if err != nil {
		return nil, nil, err
	}
	said = make(map[codec.Member]tree.Health, len(ids))
	for i, id := range ids {
		health, err := tree.Decode[tree.Health](paths[i], entries[i].Data)
		if said[brokers[id].Member] = health; err != nil {
			unreported = append(unreported, brokers[id].Member)
		}
	}
	return said, unreported, nil
}

// shouldClaim reports whether this broker is to become the controller, given who holds that role.
func (m *membership) shouldClaim(holder codec.Member) bool {
	known := m.node.health.known.Load()
	switch holder {
	case m.self:
		return true
	case codec.NoMember:
		return known.Fittest(m.self)
	}
	_, assessed := known.Health[m.self]
	// A broker that has just joined looks sound only because none of its pings has had time to fail.
	linksTried := time.Since(m.joinedAt) >= m.node.SilenceLimit()+m.node.takeOverDelay()
	return assessed && linksTried && known.Fitter(m.self, holder) && time.Since(known.since) >= m.node.takeOverDelay()
}

// claimOps returns the write that takes the controller's role from holder. The
// fence is read first, and every claim raises it, so no other's claim can be removed.
func (m *membership) claimOps(holder codec.Member, fenceVersion int32) ([]tree.Op, error) {
	ops := []tree.Op{{Kind: tree.SetIfVersion, Path: tree.FencePath, Version: fenceVersion}}
	if holder != codec.NoMember {
		if current, err := readController(m.session); err != nil {
			return nil, err
		} else if current != holder {
			return nil, tree.ErrConflict
		}
	}
	if holder == m.self {
		return ops, nil
	}
	if holder != codec.NoMember {
		m.node.config.Logger.Warn("taking over from the controller, which is cut off from other brokers or has a hung disk", "controller", holder.ID)
		ops = append(ops, tree.Op{Kind: tree.Delete, Path: tree.ControllerPath})
	}
	return append(ops, tree.Op{Kind: tree.CreateEphemeral, Path: tree.ControllerPath, Data: tree.Encode(tree.ControllerClaim{Controller: m.self})}), nil
}

func (m *membership) tellControllerOfHealth() {
	known := m.node.health.known.Load()
	lasting := !allSound(known.Health) && time.Since(known.since) >= m.node.moveLeadersDelay()
	m.controller.step(controller.HealthKnown{Health: known.Health, Lasting: lasting})
}
