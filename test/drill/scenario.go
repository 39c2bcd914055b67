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
	// CutsNetwork is set if the scenario takes a broker's link or address away.
	CutsNetwork bool
	play        func(*run, context.Context) error
	proof       string // the last words of a run that passed, if it has its own
}

// Scenarios returns every scenario, the default one first.
func Scenarios() []Scenario {
	return []Scenario{
		{Name: "failover", Summary: "kill a leader between writes, and prove each step of the failover", play: failover(false), proof: failoverProof},
		{Name: "controller-failover", Summary: "the same, with a leader that is also the controller", play: failover(true), proof: failoverProof},
		{Name: "controller-killed", Summary: "kill -9 the controller under load", play: underLoad((*run).killController)},
		{Name: "leader-paused", Summary: "freeze a leader past its session under load, then let it go on", play: underLoad((*run).pauseLeader)},
		{Name: "leader-cut-off", Summary: "cut a leader off from ZooKeeper and its followers under load", play: underLoad((*run).isolateLeader), CutsNetwork: true},
		{Name: "zookeeper-restarted", Summary: "kill -9 ZooKeeper under load, for longer than a session", play: underLoad((*run).restartZooKeeper)},
		{Name: "all-killed", Summary: "kill -9 every broker at once under load", play: underLoad((*run).killAll)},
		{Name: "disk-wiped", Summary: "bring a leader back under load with an empty disk, at a new address", play: underLoad((*run).wipeLeader), CutsNetwork: true},
		{Name: "uncommitted-tail", Summary: "bring a leader back under load with records that no other replica has", play: underLoad((*run).strandTail)},
		{Name: "rolling-restart", Summary: "restart each broker in turn with SIGTERM under load", play: underLoad((*run).rollingRestart)},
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
