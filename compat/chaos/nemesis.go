//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

const (
	mostFaultsAtOnce = 3
	longestCalm      = 3 * time.Second
	stopTimeout      = time.Minute
)

// A fault breaks one part of the cluster. Two faults never have the same part at once.
type fault struct {
	name, part   string
	inject, undo func() error
}

// nemesis injects the faults that its seed chooses.
type nemesis struct {
	cluster  *harness.Cluster
	random   *rand.Rand
	injected map[string]int // by the fault's name
}

// rage plays bursts of faults for about that long, and leaves none in force.
func (n *nemesis) rage(ctx context.Context, round *drill.Round, duration time.Duration) error {
	for began := time.Now(); time.Since(began) < duration; {
		if err := n.sleepUpTo(ctx, longestCalm); err != nil {
			return err
		}
		if err := n.burst(ctx, round); err != nil {
			return err
		}
		// This also finds a broker that has exited by itself.
		for _, broker := range n.cluster.Brokers {
			if err := broker.AwaitReady(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// burst holds a few faults for up to two sessions, so that some outlast a session and
// some do not. It undoes them in any order: a broker may start on a full disk, or without ZooKeeper.
func (n *nemesis) burst(ctx context.Context, round *drill.Round) error {
	session := n.cluster.SessionTimeout()
	var inForce []fault
	for range 1 + n.random.IntN(mostFaultsAtOnce) {
		f := n.choose(ctx)
		if slices.ContainsFunc(inForce, func(other fault) bool { return other.part == f.part }) {
			continue
		}
		round.Say("%s: %s", f.part, f.name)
		if err := f.inject(); err != nil {
			return fmt.Errorf("%s: %s: %w", f.part, f.name, err)
		}
		n.injected[f.name]++
		inForce = append(inForce, f)
		if err := n.sleepUpTo(ctx, session/3); err != nil {
			return err
		}
	}
	if err := n.sleepUpTo(ctx, 2*session); err != nil {
		return err
	}
	for _, i := range n.random.Perm(len(inForce)) {
		f := inForce[i]
		if err := f.undo(); err != nil {
			return fmt.Errorf("%s: undo %s: %w", f.part, f.name, err)
		}
		round.Say("%s: restored, with %d acknowledged", f.part, round.Totals().Acknowledged)
		if err := n.sleepUpTo(ctx, session/3); err != nil {
			return err
		}
	}
	return nil
}

func (n *nemesis) choose(ctx context.Context) fault {
	broker, zooKeeper := n.cluster.Brokers[n.random.IntN(brokers)], n.cluster.ZooKeeper
	process := fmt.Sprint("broker ", broker.ID())
	terminate := func() error {
		ctx, cancel := context.WithTimeout(ctx, stopTimeout)
		defer cancel()
		return broker.Terminate(ctx)
	}
	kill := fault{"kill -9", process, surely(broker.Kill), broker.Launch}
	fill := fault{"disk full", "disk of " + process, func() error { return fillDisk(broker) }, func() error { return freeDisk(broker) }}
	faults := []fault{
		kill, kill, fill, fill,
		{"SIGTERM", process, terminate, broker.Launch},
		{"pause", process, broker.Pause, broker.Resume},
		{"peer link cut", "peer link of " + process, surely(broker.PeerProxy.Cut), surely(broker.PeerProxy.Heal)},
		{"ZooKeeper link cut", "ZooKeeper link of " + process, surely(broker.ZooKeeperProxy.Cut), surely(broker.ZooKeeperProxy.Heal)},
		{"ZooKeeper killed", "ZooKeeper", surely(zooKeeper.Kill), func() error { return zooKeeper.Start(ctx) }},
	}
	return faults[n.random.IntN(len(faults))]
}

func surely(act func()) func() error {
	return func() error {
		act()
		return nil
	}
}

func (n *nemesis) sleepUpTo(ctx context.Context, longest time.Duration) error {
	return harness.Sleep(ctx, time.Duration(n.random.Int64N(int64(longest))))
}
