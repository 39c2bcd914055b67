package drill

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/echolog/echolog/test/harness"
)

// EnsembleScenarios returns the scenarios that break single ZooKeeper servers. They
// need a Local cluster with an ensemble.
func EnsembleScenarios() []Scenario {
	kill := func(server *harness.ZooKeeper) error {
		server.Kill()
		return nil
	}
	pause := func(server *harness.ZooKeeper) error { return server.Pause() }
	return []Scenario{
		{Name: "zookeeper-leader-killed", Summary: "kill -9 the ensemble's leader under load", play: loseServer("leader", "killed", kill)},
		{Name: "zookeeper-leader-paused", Summary: "freeze the ensemble's leader under load", play: loseServer("leader", "frozen", pause)},
		{Name: "zookeeper-follower-killed", Summary: "kill -9 a follower of the ensemble under load", play: loseServer("follower", "killed", kill)},
		{Name: "zookeeper-follower-paused", Summary: "freeze a follower of the ensemble under load", play: loseServer("follower", "frozen", pause)},
		{Name: "zookeeper-quorum-lost", Summary: "kill -9 two of the three servers under load, for longer than a session", play: onEnsemble((*run).loseQuorum)},
	}
}

// onEnsemble starts all servers again after the fault, and says what it cost the brokers.
func onEnsemble(inject func(*run, context.Context, *load, *harness.Ensemble) error) func(*run, context.Context) error {
	return underLoad(func(r *run, ctx context.Context, l *load) error {
		processes, ok := r.cluster.(local)
		if !ok || processes.Ensemble == nil {
			return errors.New("this cluster has no ZooKeeper ensemble: use --local")
		}
		before, err := r.sumEpochs(ctx)
		if err != nil {
			return err
		}
		if err := inject(r, ctx, l, processes.Ensemble); err != nil {
			return err
		}
		if err := processes.Ensemble.Start(ctx); err != nil {
			return err
		}
		if err := l.awaitProgress(ctx, "with all three servers back"); err != nil {
			return err
		}
		after, err := r.sumEpochs(ctx)
		if err == nil {
			r.say("the fault caused %d elections of partition leaders", after-before)
		}
		return err
	})
}

func (r *run) sumEpochs(ctx context.Context) (total int32, err error) {
	topic, err := r.client.Topic(ctx, r.topic)
	for _, p := range topic.Partitions {
		total += p.LeaderEpoch
	}
	return total, err
}

// loseServer requires writes to flow while one server does not answer.
func loseServer(role, state string, stop func(*harness.ZooKeeper) error) func(*run, context.Context) error {
	return onEnsemble(func(r *run, ctx context.Context, l *load, ensemble *harness.Ensemble) error {
		server, err := ensemble.Leader(ctx)
		if err == nil && role == "follower" {
			server, err = FollowerInUse(ctx, ensemble)
		}
		if err != nil {
			return err
		}
		sessions := countSessions(ctx, server)
		if err := stop(server); err != nil {
			return err
		}
		r.say("the ensemble's %s is %s; %d of the brokers used it", role, state, sessions)
		if err := l.awaitProgress(ctx, "without it"); err != nil {
			return err
		}
		if answer, err := server.Ask(ctx, "srvr"); err == nil {
			return fmt.Errorf("the %s server still answers: %q", state, answer)
		}
		return nil
	})
}

// FollowerInUse returns a follower to which some broker is connected, since the loss of another
// would show little. While all brokers use the leader, it restarts that to make them move.
func FollowerInUse(ctx context.Context, ensemble *harness.Ensemble) (*harness.ZooKeeper, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		leader, err := ensemble.Leader(ctx)
		if err != nil {
			return nil, err
		}
		for _, follower := range ensemble.Others(leader) {
			if countSessions(ctx, follower) > 0 {
				return follower, nil
			}
		}
		if countSessions(ctx, leader) == len(brokerIDs) {
			leader.Kill()
		}
		if err := errors.Join(ensemble.Start(ctx), harness.Sleep(ctx, pollInterval)); err != nil {
			return nil, fmt.Errorf("waiting for a broker to use a follower: %w", err)
		}
	}
}

func countSessions(ctx context.Context, server *harness.ZooKeeper) int {
	connections, _ := server.Ask(ctx, "cons") // One that does not answer serves nobody.
	return strings.Count(connections, "sid=")
}

func (r *run) loseQuorum(ctx context.Context, _ *load, ensemble *harness.Ensemble) error {
	leader, err := ensemble.Leader(ctx)
	if err != nil {
		return err
	}
	for _, follower := range ensemble.Others(leader) {
		follower.Kill()
	}
	err = await(ctx, "the last server to stop serving", func(ctx context.Context) error {
		answer, err := leader.Ask(ctx, "srvr")
		if err == nil && !strings.Contains(answer, "not currently serving") {
			err = fmt.Errorf("it answers %q", answer)
		}
		return err
	})
	if err != nil {
		return err
	}
	outage := r.cluster.SessionTimeout() + time.Second
	r.say("killed two servers, and the third has stopped serving; they stay down for %v", outage)
	return harness.Sleep(ctx, outage)
}
