//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

const (
	stopTimeout = time.Minute
	// corruptOneIn lets most frames through, so that flips also meet connections that are well under way.
	corruptOneIn = 20
)

// A part is what a fault breaks. Two faults never have the same part at once.
type part string

const (
	process       part = "process"
	diskSpace     part = "disk space"
	peerLink      part = "peer link"
	zooKeeperLink part = "ZooKeeper link"
	// These are not of one broker.
	replicas   part = "all replicas"
	zooKeeper  part = "ZooKeeper"
	transactor part = "link of the Kafka processor"
)

// A fault is one kind of failure.
type fault struct {
	name string
	part part
	// mayStall excuses the cluster from committing while this fault alone is in force.
	mayStall bool
	inject   func(context.Context, victim) (injection, error)
}

// victim is the broker at which a fault is aimed.
type victim struct {
	*harness.Broker
	disk *disk
	*nemesis
}

// An injection is a fault in force.
type injection struct {
	// fired reports whether the fault has touched anything so far, by evidence other than its injection.
	fired func() bool
	undo  func() error
}

var faults = []fault{
	{name: "kill -9", part: process, inject: killSeenByPeers},
	{name: "kill -9, unseen by peers", part: process, inject: killUnseen},
	{name: "SIGTERM", part: process, inject: terminate},
	{name: "pause", part: process, inject: pause},
	{name: "descriptor limit", part: process, inject: limitDescriptors, mayStall: true},
	// A process cannot be killed in the middle of a call that hangs.
	{name: "disk hangs", part: process, inject: hangDisk},
	{name: "disk full", part: diskSpace, inject: fillDisk},

	{name: "peer link cut", part: peerLink, inject: breakPeerLink((*harness.Proxy).Cut)},
	{name: "peer link loses requests", part: peerLink, inject: breakPeerLink(cutToTarget)},
	{name: "peer link loses replies", part: peerLink, inject: breakPeerLink(cutFromTarget)},
	{name: "peer link changes bytes", part: peerLink, inject: breakPeerLink(corrupt), mayStall: true},
	{name: "peer port refuses", part: peerLink, inject: refusePeers},
	{name: "ZooKeeper link cut", part: zooKeeperLink, inject: breakZooKeeperLink((*harness.Proxy).Cut)},
	{name: "ZooKeeper link loses replies", part: zooKeeperLink, inject: breakZooKeeperLink(cutFromTarget)},

	{name: "ZooKeeper leader killed", part: zooKeeper, inject: killServer(ensembleLeader)},
	{name: "ZooKeeper leader paused", part: zooKeeper, inject: pauseServer(ensembleLeader)},
	{name: "ZooKeeper follower killed", part: zooKeeper, inject: killServer(drill.FollowerInUse)},
	{name: "ZooKeeper follower paused", part: zooKeeper, inject: pauseServer(drill.FollowerInUse)},
	{name: "ZooKeeper quorum lost", part: zooKeeper, inject: loseQuorum, mayStall: true},

	{name: "requests repeated", part: transactor, inject: straggle(repeated)},
	{name: "requests delayed", part: transactor, inject: straggle(delayed)},

	// Last, since the tour must wait for the scrub before it can break anything else.
	{name: "bits flipped", part: replicas, inject: damageReplicas(false)},
	{name: "sectors unreadable", part: replicas, inject: damageReplicas(true)},
}

// rises returns a function that reports whether the count has risen since now.
func rises(count func() int64) func() bool {
	before := count()
	return func() bool { return count() > before }
}

func surely(act func()) func() error {
	return func() error {
		act()
		return nil
	}
}

// killUnseen leaves the proxy accepting dials, so the peers must wait for the session, as after a power cut.
func killUnseen(_ context.Context, v victim) (injection, error) {
	wasRunning := v.Running()
	v.Kill()
	return injection{func() bool { return wasRunning && !v.Running() }, v.Launch}, nil
}

func killSeenByPeers(ctx context.Context, v victim) (injection, error) {
	killed, err := killUnseen(ctx, v)
	v.PeerProxy.Refuse()
	killed.undo = func() error {
		if err := v.PeerProxy.Listen(); err != nil {
			return err
		}
		return v.Launch()
	}
	return killed, err
}

func terminate(ctx context.Context, v victim) (injection, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	return injection{func() bool { return !v.Running() }, v.Launch}, v.Terminate(ctx)
}

func pause(_ context.Context, v victim) (injection, error) {
	return injection{func() bool { return isStopped(v.PID()) }, v.Resume}, v.Pause()
}

func isStopped(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && strings.Contains(string(status), "State:\tT")
}

// limitDescriptors leaves the broker the files and sockets that it has open, and gives it no more.
func limitDescriptors(_ context.Context, v victim) (injection, error) {
	pid := v.PID()
	var before unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &before); err != nil {
		return injection{}, err
	}
	complaints := func() int64 { return int64(strings.Count(v.Log(), unix.EMFILE.Error())) }
	restore := func() error { return unix.Prlimit(pid, unix.RLIMIT_NOFILE, &before, nil) }
	return injection{rises(complaints), restore}, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: before.Max}, nil)
}

func hangDisk(_ context.Context, v victim) (injection, error) {
	defer v.disk.stall()
	return injection{rises(v.disk.held.Load), surely(v.disk.resume)}, nil
}

func fillDisk(_ context.Context, v victim) (injection, error) {
	return injection{rises(v.disk.refused.Load), v.disk.free}, v.disk.fill()
}

// damageReplicas has nothing to undo: mending is the brokers' job.
func damageReplicas(unreadable bool) func(context.Context, victim) (injection, error) {
	return func(ctx context.Context, v victim) (injection, error) {
		spots, err := v.damage(ctx, unreadable)
		fired := func() bool { return slices.ContainsFunc(spots, func(spot *defect) bool { return spot.met.Load() }) }
		return injection{fired, func() error { return nil }}, err
	}
}

func cutToTarget(p *harness.Proxy)   { p.CutOneWay(harness.ToTarget) }
func cutFromTarget(p *harness.Proxy) { p.CutOneWay(harness.FromTarget) }
func corrupt(p *harness.Proxy)       { p.Corrupt(corruptOneIn) }

func breakLink(proxy *harness.Proxy, how func(*harness.Proxy)) (injection, error) {
	defer how(proxy)
	return injection{rises(proxy.Hits), surely(proxy.Heal)}, nil
}

func breakPeerLink(how func(*harness.Proxy)) func(context.Context, victim) (injection, error) {
	return func(_ context.Context, v victim) (injection, error) { return breakLink(v.PeerProxy, how) }
}

func breakZooKeeperLink(how func(*harness.Proxy)) func(context.Context, victim) (injection, error) {
	return func(_ context.Context, v victim) (injection, error) { return breakLink(v.ZooKeeperProxy, how) }
}

// refusePeers makes a live broker look dead, so that its peers evict it wrongly.
func refusePeers(_ context.Context, v victim) (injection, error) {
	defer v.PeerProxy.Refuse()
	return injection{rises(v.PeerProxy.Hits), v.PeerProxy.Listen}, nil
}

type serverChoice func(context.Context, *harness.Ensemble) (*harness.ZooKeeper, error)

func ensembleLeader(ctx context.Context, ensemble *harness.Ensemble) (*harness.ZooKeeper, error) {
	return ensemble.Leader(ctx)
}

func killServer(choose serverChoice) func(context.Context, victim) (injection, error) {
	return func(ctx context.Context, v victim) (injection, error) {
		server, err := choose(ctx, v.cluster.Ensemble)
		if err != nil {
			return injection{}, err
		}
		server.Kill()
		return injection{func() bool { return !server.Running() }, server.Launch}, nil
	}
}

func pauseServer(choose serverChoice) func(context.Context, victim) (injection, error) {
	return func(ctx context.Context, v victim) (injection, error) {
		server, err := choose(ctx, v.cluster.Ensemble)
		if err != nil {
			return injection{}, err
		}
		return injection{func() bool { return isStopped(server.PID()) }, server.Resume}, server.Pause()
	}
}

func loseQuorum(ctx context.Context, v victim) (injection, error) {
	ensemble := v.cluster.Ensemble
	survivor := ensemble.Servers[v.ID()-1]
	for _, server := range ensemble.Others(survivor) {
		server.Kill()
	}
	fired := func() bool {
		answer, _ := survivor.Ask(ctx, "srvr") // No answer is no evidence.
		return strings.Contains(answer, "not currently serving")
	}
	return injection{fired, func() error { return ensemble.Start(ctx) }}, nil
}
