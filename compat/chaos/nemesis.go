//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

const (
	mostFaultsAtOnce = 3
	longestCalm      = 3 * time.Second
)

// tally counts one kind of fault. Among others, a fault may find nothing to touch: a cut link of a dead broker.
type tally struct{ injected, fired int }

// nemesis injects the faults of one round, as its seed chooses.
type nemesis struct {
	cluster *harness.Cluster
	disks   []*disk
	faults  []fault
	tallies map[string]*tally // by the fault's name

	random  *rand.Rand
	load    *load
	spoiled map[spoiledBatch]bool
	inForce []*strike
}

// A strike is a fault in force on its target.
type strike struct {
	fault
	injection
	target string
}

// tour injects each fault by itself. Each must fire, and the cluster must then work in spite of it.
func (n *nemesis) tour(ctx context.Context, faults []fault) (err error) {
	defer func() { err = errors.Join(err, n.undoAll()) }()
	for _, f := range faults {
		if f.part != replicas {
			// The only sound copy of a record may be on the broker that this fault takes away.
			if err := n.awaitMended(ctx); err != nil {
				return err
			}
		}
		leader, err := n.someLeader(ctx)
		if err != nil {
			return err
		}
		if err := n.inject(ctx, f, leader); err != nil {
			return err
		}
		s := n.inForce[0]
		err = n.load.Await(ctx, fmt.Sprintf("%q to fire", f.name), func(context.Context) error {
			if !s.fired() {
				return errors.New("it has touched nothing")
			}
			return nil
		})
		// A broker whose link is broken may go on for as long as its lease, so earlier writes prove nothing.
		if err == nil && (f.mayStall || f.part == peerLink || f.part == zooKeeperLink || f.part == transactor) {
			err = harness.Sleep(ctx, n.cluster.SessionTimeout())
		}
		if err == nil && !f.mayStall {
			err = n.load.awaitProgress(ctx, "in spite of "+f.name)
		}
		if err != nil {
			return err
		}
		if err := n.undo(s); err != nil {
			return err
		}
		if err := n.awaitRecovery(ctx); err != nil {
			return err
		}
	}
	return nil
}

// someLeader waits for a healthy cluster. A broker that leads nothing would be an easy loss.
func (n *nemesis) someLeader(ctx context.Context) (id int32, err error) {
	if err := n.load.AwaitHealthy(ctx); err != nil {
		return 0, err
	}
	partition := n.random.IntN(len(n.load.Histories))
	err = n.load.Await(ctx, "a leader to aim at", func(ctx context.Context) error {
		topic, err := n.load.Client.Topic(ctx, n.load.Topic)
		if err != nil {
			return err
		}
		if id = topic.Partitions[partition].Leader; id == client.NoBroker {
			return fmt.Errorf("partition %d is offline", partition)
		}
		return nil
	})
	return id, err
}

// rage plays bursts of faults for about that long, and leaves none in force.
func (n *nemesis) rage(ctx context.Context, duration time.Duration) (err error) {
	defer func() { err = errors.Join(err, n.undoAll()) }()
	for began := time.Now(); time.Since(began) < duration; {
		if err := n.sleepUpTo(ctx, longestCalm); err != nil {
			return err
		}
		if err := n.burst(ctx); err != nil {
			return err
		}
		if err := n.awaitRecovery(ctx); err != nil {
			return err
		}
	}
	return nil
}

// burst holds a few faults for up to two sessions, so that some outlast a session and
// some do not. It undoes them in any order: a broker may start on a full disk, or without ZooKeeper.
func (n *nemesis) burst(ctx context.Context) error {
	session := n.cluster.SessionTimeout()
	chosen := make([]fault, 1+n.random.IntN(mostFaultsAtOnce))
	for i := range chosen {
		chosen[i] = n.faults[n.random.IntN(len(n.faults))]
	}
	// To find their place, these need a cluster that works: damage first, then ZooKeeper.
	slices.SortStableFunc(chosen, func(a, b fault) int {
		order := []part{zooKeeper, replicas}
		return slices.Index(order, b.part) - slices.Index(order, a.part)
	})
	for _, f := range chosen {
		if err := n.inject(ctx, f, 1+n.random.Int32N(brokers)); err != nil {
			return err
		}
		if err := n.sleepUpTo(ctx, session/3); err != nil {
			return err
		}
	}
	if err := n.sleepUpTo(ctx, 2*session); err != nil {
		return err
	}
	for len(n.inForce) > 0 {
		if err := n.undo(n.inForce[n.random.IntN(len(n.inForce))]); err != nil {
			return err
		}
		if err := n.sleepUpTo(ctx, session/3); err != nil {
			return err
		}
	}
	return nil
}

// inject aims a fault at a broker. It does nothing if that part is already broken.
func (n *nemesis) inject(ctx context.Context, f fault, id int32) error {
	s := &strike{fault: f, target: string(f.part)}
	if f.part != replicas && f.part != zooKeeper && f.part != transactor {
		s.target = fmt.Sprintf("%s of broker %d", f.part, id)
	}
	if slices.ContainsFunc(n.inForce, func(other *strike) bool { return other.target == s.target }) {
		return nil
	}
	n.load.Say("%s: %s", s.target, f.name)
	var err error
	if s.injection, err = f.inject(ctx, victim{n.cluster.Broker(id), n.disks[id-1], n}); err != nil {
		return fmt.Errorf("%s: %s: %w", s.target, f.name, err)
	}
	n.tallies[f.name].injected++
	n.inForce = append(n.inForce, s)
	return nil
}

func (n *nemesis) undo(s *strike) error {
	n.inForce = slices.DeleteFunc(n.inForce, func(other *strike) bool { return other == s })
	outcome := "had not fired"
	if s.fired() {
		outcome = "fired"
		n.tallies[s.name].fired++
	}
	if err := s.undo(); err != nil {
		return fmt.Errorf("%s: undo %s: %w", s.target, s.name, err)
	}
	n.load.Say("%s: %s %s, and is over, with %d acknowledged", s.target, s.name, outcome, n.load.Totals().Acknowledged)
	return nil
}

// undoAll is for a round that has failed: a broker on a hung disk could not even be killed.
func (n *nemesis) undoAll() (err error) {
	for len(n.inForce) > 0 {
		err = errors.Join(err, n.undo(n.inForce[0]))
	}
	return err
}

// awaitRecovery also finds a server that has exited by itself.
func (n *nemesis) awaitRecovery(ctx context.Context) error {
	for _, server := range n.cluster.Ensemble.Servers {
		if err := server.AwaitReady(ctx); err != nil {
			return err
		}
	}
	for _, broker := range n.cluster.Brokers {
		if err := broker.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (n *nemesis) sleepUpTo(ctx context.Context, longest time.Duration) error {
	return harness.Sleep(ctx, time.Duration(n.random.Int64N(int64(longest))))
}
