package txnscript

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// The brokers' roles. Each also leads a partition of every topic.
const (
	// coordinator has every transactional id.
	coordinator int32 = 1
	spared      int32 = 2
	// leader also has the groups.
	leader int32 = 3
)

// Run plays the script on brokers that stay up.
func Run(t *testing.T, addrs []string, clients map[string]Client) {
	p := newPlay(t, addrs, clients)
	p.round("first", func() {})
	p.round("second", func() {})
	p.step("protocol", (*actor).requireProtocol)
}

// RunThroughKills plays the script on three brokers. It kills two of them in turn, each while
// every client has transactions open and others under way.
func RunThroughKills(t *testing.T, cluster *harness.Cluster, clients map[string]Client) {
	p := newPlay(t, cluster.Addrs(), clients)
	p.round("calm", func() {})

	p.round("leader killed", func() { p.kill(cluster.Broker(leader)) })
	require.NoError(t, cluster.StartBrokers(p.ctx))
	p.round("coordinator killed", func() { p.kill(cluster.Broker(coordinator)) })
	p.step("protocol", (*actor).requireProtocol)
}

// play has all clients take each step together, so that they share the wait for a failover.
type play struct {
	*stage

	t      *testing.T
	actors []*actor
}

func newPlay(t *testing.T, addrs []string, clients map[string]Client) *play {
	p := &play{stage: newStage(t, addrs), t: t}
	for name, client := range clients {
		a := &actor{Client: client, stage: p.stage, name: name, ids: make(map[string]string), open: make(map[string][]string)}
		a.input.name, a.held.name, a.copies.name = name+"-input", name+"-held", name+"-copies"
		p.createTopics(t, a.input.name, a.held.name, a.copies.name)
		switch {
		case len(addrs) == 1:
			a.groupCoordinator = coordinator
		case a.NeedsItsGroupCoordinator:
			a.groupCoordinator = spared
		default:
			a.groupCoordinator = leader
		}
		a.group = p.nameAt(t, p.admin.FindGroupCoordinators, a.groupCoordinator, name)
		for _, producer := range append([]string{copier}, holders...) {
			a.ids[producer] = p.nameAt(t, p.admin.FindTxnCoordinators, coordinator, name+"-"+producer)
		}
		p.actors = append(p.actors, a)
	}
	p.step("start", (*actor).start)
	return p
}

func (p *play) step(name string, act func(*actor)) { p.stepBeside(name, act, func() {}) }

// stepBeside runs a subtest for each client, all at once, and calls beside meanwhile.
func (p *play) stepBeside(name string, act func(*actor), beside func()) {
	var all sync.WaitGroup
	defer all.Wait() // Even if beside fails, no subtest may outlive the test.
	for _, a := range p.actors {
		all.Go(func() {
			p.t.Run(name+"/"+a.name, func(t *testing.T) {
				a.t = t
				act(a)
			})
		})
	}
	beside()
	all.Wait()
	if p.t.Failed() {
		p.t.FailNow()
	}
}

func (p *play) round(name string, fault func()) {
	p.step(name+"/hold", (*actor).hold)
	var stop atomic.Bool
	p.stepBeside(name+"/copy", func(a *actor) { a.copyUntil(&stop) }, func() {
		defer stop.Store(true)
		p.awaitCommits()
		fault()
		p.awaitCommits()
	})
	p.step(name+"/release", (*actor).release)
}

// awaitCommits waits for two by each client, since the first may have been under way.
func (p *play) awaitCommits() {
	before := make(map[*actor]int64)
	for _, a := range p.actors {
		before[a] = a.copiesCommitted.Load()
	}
	for a, commits := range before {
		p.until(p.t, func() error {
			require.False(p.t, p.t.Failed(), "a client has failed")
			return expect(a.copiesCommitted.Load() >= commits+2, "%s commits nothing", a.name)
		})
	}
}

// kill checks that the broker has the roles that it was chosen for, and that it loses them.
func (p *play) kill(victim *harness.Broker) {
	p.until(p.t, p.checkRoles)
	require.True(p.t, victim.Running())
	victim.Kill()
	p.until(p.t, func() error {
		topics, err := p.admin.ListTopicsWithInternal(p.ctx)
		for _, topic := range topics {
			for _, partition := range topic.Partitions {
				if partition.Leader == victim.ID() || partition.Leader < 0 {
					return fmt.Errorf("%s-%d has no new leader", topic.Topic, partition.Partition)
				}
			}
		}
		return err
	})
}

// checkRoles passes if all replicas are in sync, each broker leads a part of each topic,
// and the coordinators are those of the start.
func (p *play) checkRoles() error {
	topics, err := p.admin.ListTopicsWithInternal(p.ctx)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		leaders := make(map[int32]bool)
		for _, partition := range topic.Partitions {
			if len(partition.ISR) < p.brokers {
				return fmt.Errorf("%s-%d has only %v in sync", topic.Topic, partition.Partition, partition.ISR)
			}
			leaders[partition.Leader] = true
		}
		if len(leaders) < p.brokers {
			return fmt.Errorf("only %v lead %s", leaders, topic.Topic)
		}
	}
	for _, a := range p.actors {
		if found := p.admin.FindGroupCoordinators(p.ctx, a.group)[a.group]; found.NodeID != a.groupCoordinator {
			return fmt.Errorf("the group has moved: %+v", found)
		}
		for _, id := range a.ids {
			if found := p.admin.FindTxnCoordinators(p.ctx, id)[id]; found.NodeID != coordinator {
				return fmt.Errorf("the transactional id has moved: %+v", found)
			}
		}
	}
	return nil
}
