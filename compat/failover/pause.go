//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/test/harness"
)

const leaderRole, controllerRole = "a leader", "the controller"

// A trial is one role's kills, as one client saw them.
type trial struct{ role, client string }

// measurePauses fails on lost data, on a failover that waited for a session to expire,
// and, unless target is 0, on a pause above that share of the session timeout.
func measurePauses(ctx context.Context, cluster *harness.Cluster, kills int, target float64) error {
	var trials []trial
	pauses := make(map[trial][]time.Duration)
	summary := fmt.Sprintf("kill -9 a leader and the controller under acks=all writes to %d partitions", partitions)
	err := underLoad(ctx, cluster, "failover-pause", summary, func(ctx context.Context, l *load) error {
		for _, role := range slices.Repeat([]string{leaderRole, controllerRole}, kills) {
			victim, err := l.killAndAwaitWrites(ctx, cluster, role)
			if err != nil {
				return err
			}
			for _, p := range l.producers() {
				t, pause := trial{role, p.name}, p.takeLongestWait()
				if pauses[t] == nil {
					trials = append(trials, t)
				}
				pauses[t] = append(pauses[t], pause)
				l.Say("%s: the longest pause was %d ms", p.name, pause.Milliseconds())
			}
			if err := victim.Start(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}

	fmt.Printf("\nThe longest pause in acks=all, over %d kills each, with a session timeout of %v:\n", kills, sessionTimeout)
	fmt.Printf("%-16s %-14s %10s %10s %20s\n", "killed", "client", "median ms", "worst ms", "worst / session")
	for _, t := range trials {
		slices.Sort(pauses[t])
		worst := pauses[t][kills-1]
		ratio := worst.Seconds() / sessionTimeout.Seconds()
		fmt.Printf("%-16s %-14s %10d %10d %20.3f\n", t.role, t.client, pauses[t][kills/2].Milliseconds(), worst.Milliseconds(), ratio)
		if target > 0 && ratio > target {
			err = errors.Join(err, fmt.Errorf("killing %s paused %s for %.3f of a session, and the target is %g", t.role, t.client, ratio, target))
		}
	}
	return err
}

// killAndAwaitWrites kills a broker that leads a third of the partitions. Each partition gets a record
// at that moment, so the longest wait of any record is the longest pause of any partition.
func (l *load) killAndAwaitWrites(ctx context.Context, cluster *harness.Cluster, role string) (*harness.Broker, error) {
	if _, err := l.awaitPreferredLeaders(ctx); err != nil {
		return nil, err
	}
	if err := l.awaitFranzAtRest(ctx); err != nil {
		return nil, err
	}
	status, err := l.Client.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	if !status.Healthy() {
		return nil, fmt.Errorf("the cluster fell sick with no fault: %+v", status)
	}
	id := status.Controller
	if role == leaderRole {
		id = id%int32(len(cluster.Brokers)) + 1
	}
	before, err := readSessions(ctx, cluster.ZooKeeper)
	if err != nil {
		return nil, err
	}
	session := before.owners[fmt.Sprint("/echolog/brokers/", id)]
	if session == "" {
		return nil, fmt.Errorf("ZooKeeper shows no session of broker %d: %v", id, before.owners)
	}

	for _, p := range l.producers() {
		p.takeLongestWait()
	}
	cluster.Broker(id).Kill()
	awaitNative, awaitKafka := l.writeEverywhere(l.native), l.writeEverywhere(l.kafka)
	l.Say("killed %s, broker %d, with SIGKILL", role, id)
	if err := awaitNative(ctx); err != nil {
		return nil, err
	}
	// The order of two events, not a time, so that a slow machine does not fail it.
	alive, err := isAlive(ctx, cluster.ZooKeeper, session)
	if err != nil {
		return nil, err
	}
	if !alive {
		return nil, fmt.Errorf("writes went on only once the session of broker %d had expired, after %v", id, l.native.takeLongestWait())
	}
	l.Say("every partition takes writes, and the dead broker's session has not expired yet")
	return cluster.Broker(id), awaitKafka(ctx)
}
