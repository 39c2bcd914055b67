package drill

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/echolog/echolog/client"
)

const failoverProof = `Failover proof complete: committed sequence preserved, leader changed,
epoch advanced, stale epoch rejected, and restarted follower caught up.`

// Scenario is one way to break a cluster.
type Scenario struct {
	Name, Summary string
	play          func(*run, context.Context) error
	proof         string // the last words of a run that passed, if it has its own
}

// Scenarios returns every scenario, the default one first.
func Scenarios() []Scenario {
	return []Scenario{
		{"failover", "kill a leader between writes, and prove each step of the failover", failover(false), failoverProof},
		{"controller-failover", "the same, with a leader that is also the controller", failover(true), failoverProof},
		{"controller-killed", "kill -9 the controller under load", underLoad((*run).killController), ""},
		{"leader-paused", "freeze a leader past its session under load, then let it go on", underLoad((*run).pauseLeader), ""},
		{"leader-cut-off", "cut a leader off from ZooKeeper and its followers under load", underLoad((*run).isolateLeader), ""},
		{"zookeeper-restarted", "kill -9 ZooKeeper under load, for longer than a session", underLoad((*run).restartZooKeeper), ""},
		{"all-killed", "kill -9 every broker at once under load", underLoad((*run).killAll), ""},
		{"disk-wiped", "bring a leader back under load with an empty disk, at a new address", underLoad((*run).wipeLeader), ""},
		{"uncommitted-tail", "bring a leader back under load with records that no other replica has", underLoad((*run).strandTail), ""},
		{"rolling-restart", "restart each broker in turn with SIGTERM under load", underLoad((*run).rollingRestart), ""},
	}
}

// Run plays the scenario on topics of its own and prints each step to out. Whether or
// not it passes, it then undoes its faults and deletes those topics.
func (s Scenario) Run(ctx context.Context, cluster Cluster, out io.Writer) error {
	c, err := client.Dial(ctx, client.Config{Brokers: cluster.Addrs(), ClientID: "fault-drill", Timeout: patience})
	if err != nil {
		return err
	}
	defer c.Close()
	r := &run{cluster: cluster, client: c, out: out, began: time.Now()}

	fmt.Fprintf(out, "Scenario %s: %s\n", s.Name, s.Summary)
	if err = r.awaitHealthy(ctx); err == nil {
		err = s.play(r, ctx)
	}

	cleanupCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(out, "%v\n%s", err, cluster.Logs(cleanupCtx))
	}
	if err := errors.Join(err, r.cleanUp(cleanupCtx)); err != nil {
		return fmt.Errorf("scenario %s failed: %w", s.Name, err)
	}
	if s.proof != "" {
		fmt.Fprintf(out, "\n%s\n", s.proof)
	} else {
		fmt.Fprintf(out, "\nScenario %s passed: no acknowledged record lost, and no client error.\n", s.Name)
	}
	return nil
}
