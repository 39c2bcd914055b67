// Command fault-drill runs the scenarios of package drill. It is behind scripts/fault-drill.sh.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

func main() {
	flags := pflag.NewFlagSet("fault-drill", pflag.ContinueOnError)
	flags.Usage = printUsage
	local := flags.Bool("local", false, "")
	namespaces := flags.Bool("namespaces", false, "")
	err := flags.Parse(os.Args[1:])
	if errors.Is(err, pflag.ErrHelp) {
		return
	}
	exitOn(err, 2)
	scenarios, err := choose(flags.Args(), *local)
	exitOn(err, 2)
	if *local && *namespaces {
		exitOn(errors.New("give --local or --namespaces, not both"), 2)
	}
	exitOn(run(*local, *namespaces, scenarios), 1)
}

func exitOn(err error, status int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "fault-drill:", err)
		os.Exit(status)
	}
}

func printUsage() {
	fmt.Print(`Usage: scripts/fault-drill.sh [--local | --namespaces] [SCENARIO... | cuts | ensemble | all]

Breaks the compose cluster, which is started if needed and left running, and checks
that nothing acknowledged is lost.

  --local        use local processes on loopback, with three ZooKeeper servers
  --namespaces   use local processes, each broker in a network namespace; needs root

Scenarios (the first is the default, and "cuts" is those that cut the network):
`)
	printScenarios(drill.Scenarios())
	fmt.Print("\nWith --local only (\"ensemble\" is all of these):\n")
	printScenarios(drill.EnsembleScenarios())
}

func printScenarios(scenarios []drill.Scenario) {
	for _, s := range scenarios {
		fmt.Printf("  %-26s %s\n", s.Name, s.Summary)
	}
}

// choose looks names up among the scenarios that the cluster can play.
func choose(names []string, hasEnsemble bool) ([]drill.Scenario, error) {
	sets := map[string][]drill.Scenario{
		"all":  drill.Scenarios(),
		"cuts": slices.DeleteFunc(drill.Scenarios(), func(s drill.Scenario) bool { return !s.CutsNetwork }),
	}
	if hasEnsemble {
		sets["ensemble"] = drill.EnsembleScenarios()
		sets["all"] = append(sets["all"], sets["ensemble"]...)
	}
	for _, s := range sets["all"] {
		sets[s.Name] = []drill.Scenario{s}
	}
	if len(names) == 0 {
		return sets["all"][:1], nil
	}
	var chosen []drill.Scenario
	for _, name := range names {
		if sets[name] == nil {
			return nil, fmt.Errorf("there is no scenario %q for this kind of cluster: --help lists them", name)
		}
		chosen = append(chosen, sets[name]...)
	}
	return chosen, nil
}

func run(local, namespaces bool, scenarios []drill.Scenario) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal does not wait for the clean-up

	if namespaces {
		cluster, err := drill.StartNamespaces(ctx)
		if err != nil {
			return err
		}
		return errors.Join(play(ctx, cluster, scenarios), cluster.Close())
	}
	if !local {
		cluster, err := drill.Compose(ctx, os.Stderr)
		if err != nil {
			return err
		}
		return play(ctx, cluster, scenarios)
	}
	ensemble, err := harness.StartEnsemble(ctx, harness.ZooKeeperOptions{})
	if err != nil {
		return err
	}
	processes, err := harness.StartCluster(ctx, harness.ClusterOptions{Ensemble: ensemble, Proxied: true})
	if err == nil {
		err = errors.Join(play(ctx, drill.Local(processes), scenarios), processes.Crashes(), processes.Close())
	}
	return errors.Join(err, ensemble.Close())
}

func play(ctx context.Context, cluster drill.Cluster, scenarios []drill.Scenario) error {
	for i, scenario := range scenarios {
		if i > 0 {
			fmt.Println()
		}
		if err := scenario.Run(ctx, cluster, os.Stdout); err != nil {
			return err
		}
	}
	return nil
}
