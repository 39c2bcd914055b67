// Command mutants proves that the simulator's checker can fail. It takes one
// safeguard at a time out of the product, through the compiler's overlay and
// never in the source tree, and requires some seed to notice.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/echolog/echolog/test/sim/runner"
)

// A removal replaces the one place in file that has the text of a safeguard.
type removal struct{ name, file, safeguard, replacement string }

var removals = []removal{
	{
		"the sync", "storage/sync.go",
		"if err := l.file.Sync(); err != nil {", "if err := error(nil); err != nil {",
	},
	{
		"the epoch check", "replica/partition.go",
		"leaderEpoch != codec.NoEpoch && leaderEpoch < state.LeaderEpoch:", "false:",
	},
	{
		"the truncation", "replica/rules/isr.go",
		"shared.Epoch == pull.From.Epoch && pull.From.Offset <= shared.Offset", "shared.Offset >= 0 && pull.From.Offset <= l.endOffset",
	},
	{
		"the min-isr rule", "replica/rules/leader.go",
		"return l.ISRSize() >= int(l.term.MinISR)", "return true",
	},
	{
		"the epoch in the checkpoint", "replica/rules/rules.go",
		" && l.Epochs.At(checkpoint.Offset-1) == checkpoint.Epoch", "",
	},
	{
		"the wait for the checkpoint", "replica/partition.go",
		"if _, unconfirmed := p.leader.Report(); unconfirmed {",
		"if report, unconfirmed := p.leader.Report(); unconfirmed { p.awaitingCommit.acknowledgeUpTo(report.Watermark.Offset)",
	},
	{
		"the deduplication", "storage/stage.go",
		"l.checkSequence(b); duplicate || err != nil {", "l.checkSequence(b); false {",
	},
}

func main() {
	seeds := flag.Uint64("seeds", 1000, "how many seeds may run before a removal counts as missed")
	flag.Parse()
	missed := 0
	for _, r := range removals {
		finding, err := r.hunt(*seeds)
		if err != nil {
			missed++
			finding = "MISSED: " + err.Error()
		}
		fmt.Printf("without %s: %.200s\n", r.name, finding)
	}
	fmt.Printf("%d passed, %d failed\n", len(removals)-missed, missed)
	os.Exit(min(missed, 1))
}

// hunt returns the first violation that the simulator reports without the safeguard.
func (r removal) hunt(seeds uint64) (string, error) {
	scratch, err := os.MkdirTemp("", "echolog-mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	simulator, err := runner.Build(scratch, runner.Edit{File: r.file, Old: r.safeguard, New: r.replacement})
	if err != nil {
		return "", err
	}
	failures := simulator.RunAll(1, seeds, 1).Failures
	if len(failures) == 0 {
		return "", fmt.Errorf("%d seeds passed", seeds)
	}
	finding, _, _ := strings.Cut(failures[0].Err.Error(), "\n")
	return fmt.Sprintf("seed %d: %s", failures[0].Seed, finding), nil
}
