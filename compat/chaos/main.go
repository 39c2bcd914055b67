//go:build linux

// Command chaos breaks three broker processes and their ZooKeeper at random while native
// and Kafka clients use them, and has package check judge what the clients saw. It is behind
// make chaos. It must run as root, since it mounts a small disk for each broker to fill.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

const (
	brokers = 3
	// roundTime is how long faults go on before all is healed and checked. Each round
	// has a topic of its own, which bounds the histories and the disks' use.
	roundTime = 45 * time.Second
)

func main() {
	duration := flag.Duration("time", 20*time.Minute, "how long to go on")
	seed := flag.Uint64("seed", rand.Uint64N(1e9), "chooses the faults; the processes' own timing is not repeated")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *duration, *seed)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "chaos failed with seed %d: %v\n", *seed, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, duration time.Duration, seed uint64) error {
	if os.Geteuid() != 0 {
		return errors.New("it mounts a tmpfs for each broker, which takes root: run it with sudo")
	}
	dir, err := os.MkdirTemp("", "echolog-chaos-")
	if err != nil {
		return err
	}
	fmt.Printf("Chaos for %v with seed %d, in %s\n", duration, seed, dir)
	err = onSmallDisks(dir, func() error {
		cluster, err := harness.StartCluster(ctx, harness.ClusterOptions{Brokers: brokers, Dir: dir, Proxied: true})
		if err != nil {
			return err
		}
		return errors.Join(playRounds(ctx, cluster, duration, seed), cluster.Crashes(), cluster.Close())
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nthe servers' logs are kept in %s", err, dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func playRounds(ctx context.Context, cluster *harness.Cluster, duration time.Duration, seed uint64) error {
	began, rounds, acknowledged := time.Now(), 0, 0
	injected := make(map[string]int)
	for time.Since(began) < duration {
		rounds++
		faults := &nemesis{cluster: cluster, random: rand.New(rand.NewPCG(seed, uint64(rounds))), injected: injected}
		faultTime := min(roundTime, duration-time.Since(began))
		summary := fmt.Sprint("random faults from ", time.Now().Format(time.TimeOnly))
		scenario := drill.NewScenario(fmt.Sprint("round-", rounds), summary, func(ctx context.Context, round *drill.Round) error {
			err := underLoad(ctx, round, cluster.Addrs(), func(ctx context.Context) error { return faults.rage(ctx, round, faultTime) })
			acknowledged += round.Totals().Acknowledged
			return errors.Join(err, freeDisks(cluster))
		})
		fmt.Println()
		if err := errors.Join(scenario.Run(ctx, drill.Local(cluster), os.Stdout), cluster.Crashes()); err != nil {
			return err
		}
	}
	fmt.Printf("\nChaos passed with seed %d: %v, %d rounds, %d records acknowledged, no violation. Faults:\n",
		seed, time.Since(began).Round(time.Second), rounds, acknowledged)
	for _, name := range slices.Sorted(maps.Keys(injected)) {
		fmt.Printf("%6d  %s\n", injected[name], name)
	}
	return nil
}
