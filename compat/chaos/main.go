//go:build linux

// Command chaos breaks three broker processes, their disks and their ZooKeeper ensemble while native
// and Kafka clients use them, and has package check judge what the clients saw. It first injects
// each fault by itself, and then several at a time at random. It is behind make chaos. It must run
// as root, since it mounts a small disk for each broker.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

const (
	brokers = 3
	// roundTime is how long random faults go on before all is healed and checked. Each round
	// has a topic of its own, which bounds the histories and the disks' use.
	roundTime = 45 * time.Second
	// faultsPerTour keeps a round of single faults to about the same length.
	faultsPerTour = 12
)

// chaos is one run.
type chaos struct {
	seed    uint64
	faults  []fault
	cluster *harness.Cluster
	disks   []*disk

	rounds, acknowledged, rereads, removals int
	tallies                                 map[string]*tally // by the fault's name
}

func main() {
	c := &chaos{faults: faults, tallies: make(map[string]*tally)}
	duration := flag.Duration("time", 20*time.Minute, "how long to inject random faults")
	tour := flag.Bool("tour", true, "first inject each fault by itself")
	flag.Uint64Var(&c.seed, "seed", rand.Uint64N(1e9), "chooses the faults; the processes' own timing is not repeated")
	flag.Func("faults", "use only the faults whose names match this `regexp`", c.keepFaults)
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := c.withCluster(ctx, func() error { return c.play(ctx, *tour, *duration) })
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "chaos failed with seed %d: %v\n", c.seed, err)
		os.Exit(1)
	}
}

func (c *chaos) keepFaults(pattern string) error {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	if c.faults = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !wanted.MatchString(f.name) }); len(c.faults) == 0 {
		return errors.New("no fault has such a name: docs/chaos.md lists them")
	}
	return nil
}

func (c *chaos) withCluster(ctx context.Context, use func() error) error {
	if os.Geteuid() != 0 {
		return errors.New("it mounts a disk for each broker, which takes root: run it with sudo")
	}
	dir, err := os.MkdirTemp("", "echolog-chaos-")
	if err != nil {
		return err
	}
	fmt.Printf("Chaos with seed %d, in %s\n", c.seed, dir)
	err = onSmallDisks(dir, func(disks []*disk) error {
		c.disks = disks
		ensemble, err := harness.StartEnsemble(ctx, harness.ZooKeeperOptions{Dir: dir})
		if err != nil {
			return err
		}
		c.cluster, err = harness.StartCluster(ctx, harness.ClusterOptions{
			Brokers: brokers, Dir: dir, Ensemble: ensemble, Proxied: true,
			Flags: []string{"--scrub-rate", "1GiB"}, // Each round ends only once the scrub has found all damage.
		})
		if err == nil {
			err = errors.Join(use(), c.cluster.Crashes(), c.cluster.Close())
		}
		return errors.Join(err, ensemble.Close())
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nthe servers' logs are kept in %s", err, dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (c *chaos) play(ctx context.Context, tour bool, duration time.Duration) error {
	began := time.Now()
	for _, f := range c.faults {
		c.tallies[f.name] = new(tally)
	}
	if tour {
		for some := range slices.Chunk(c.faults, faultsPerTour) {
			if err := c.playRound(ctx, "one fault at a time", false, func(ctx context.Context, n *nemesis) error { return n.tour(ctx, some) }); err != nil {
				return err
			}
		}
	}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		faultTime := min(roundTime, time.Until(end))
		if err := c.playRound(ctx, "random faults", true, func(ctx context.Context, n *nemesis) error { return n.rage(ctx, faultTime) }); err != nil {
			return err
		}
	}

	if tour && c.removals == 0 {
		return errors.New("no move was seen to finish")
	}
	fmt.Printf("\nChaos passed with seed %d: %v, %d rounds, %d records acknowledged, %d rereads from the start, %d replicas moved away, no violation.\n",
		c.seed, time.Since(began).Round(time.Second), c.rounds, c.acknowledged, c.rereads, c.removals)
	fmt.Println("injected  fired  fault")
	for _, f := range c.faults {
		fmt.Printf("%8d %6d  %s\n", c.tallies[f.name].injected, c.tallies[f.name].fired, f.name)
	}
	return nil
}

// playRound ends with every replica mended, so that the drill can compare their files.
func (c *chaos) playRound(ctx context.Context, summary string, moveCoordinators bool, inject func(context.Context, *nemesis) error) error {
	c.rounds++
	summary += ", from " + time.Now().Format(time.TimeOnly)
	scenario := drill.NewScenario(fmt.Sprint("round-", c.rounds), summary, func(ctx context.Context, round *drill.Round) error {
		defer func() { c.acknowledged += round.Totals().Acknowledged }()
		return underLoad(ctx, round, c.cluster.Addrs(), func(ctx context.Context, l *load) error {
			defer func() { c.rereads += int(l.rereads.Load()) }()
			n := &nemesis{
				cluster: c.cluster, disks: c.disks, faults: c.faults, tallies: c.tallies,
				random: rand.New(rand.NewPCG(c.seed, uint64(c.rounds))), load: l, spoiled: make(map[spoiledBatch]bool),
			}
			if err := l.awaitProgress(ctx, "before the faults"); err != nil {
				return err
			}
			removals, err := n.whileMoving(ctx, moveCoordinators, func() error { return inject(ctx, n) })
			if c.removals += removals; err != nil {
				return err
			}
			return n.awaitMended(ctx)
		})
	})
	fmt.Println()
	return errors.Join(scenario.Run(ctx, drill.Local(c.cluster), os.Stdout), c.cluster.Crashes())
}
