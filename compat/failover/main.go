//go:build linux

// Command failover measures how long acks=all pauses when a broker is killed, through the native
// client and franz-go. With -saturate it checks the opposite: that a busy CPU causes no failover.
// It is behind make failover and make saturate.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

const (
	partitions = 100
	// These are the broker's defaults, and the tick that the docs advise.
	sessionTimeout = 6 * time.Second
	replicaLag     = 10 * time.Second
	zooKeeperTick  = 500 * time.Millisecond
)

func main() {
	kills := flag.Int("kills", 1, "how often to kill a leader, and how often the controller")
	target := flag.Float64("target", 0, "fail if a pause exceeds this share of the session timeout; 0 only prints it")
	saturation := flag.Duration("saturate", 0, "kill nothing, but saturate the CPU for this long")
	flag.Parse()
	if *kills < 1 || *target < 0 || *saturation < 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := withCluster(ctx, func(cluster *harness.Cluster) error {
		if *saturation > 0 {
			return saturate(ctx, cluster, *saturation)
		}
		return measurePauses(ctx, cluster, *kills, *target)
	})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "failover:", err)
		os.Exit(1)
	}
}

// withCluster uses no proxies: one would accept the dial that a dead broker refuses.
func withCluster(ctx context.Context, use func(*harness.Cluster) error) error {
	cluster, err := harness.StartCluster(ctx, harness.ClusterOptions{
		SessionTimeout: sessionTimeout, ReplicaLag: replicaLag,
		ZooKeeperOptions: harness.ZooKeeperOptions{Tick: zooKeeperTick, FullJIT: true},
	})
	if err != nil {
		return err
	}
	return errors.Join(use(cluster), cluster.Crashes(), cluster.Close())
}

// underLoad calls play while both producers write. The drill then checks every record against the replicas.
func underLoad(ctx context.Context, cluster *harness.Cluster, name, summary string, play func(context.Context, *load) error) error {
	return drill.NewWideScenario(name, summary, partitions, func(ctx context.Context, round *drill.Round) error {
		ctx, l, err := startLoad(ctx, round, cluster.Addrs())
		if err != nil {
			return err
		}
		defer l.stop()
		if err := play(ctx, l); err != nil {
			return err
		}
		return l.drain(ctx)
	}).Run(ctx, drill.Local(cluster), os.Stdout)
}
