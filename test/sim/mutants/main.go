// Command mutants proves that the simulator's checker can fail. It takes one
// safeguard at a time out of the product, through the compiler's overlay and
// never in the source tree, and requires some seed to notice.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	seeds := flag.String("seeds", "3000", "how many seeds may run before a removal counts as missed")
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
func (r removal) hunt(seeds string) (string, error) {
	scratch, err := os.MkdirTemp("", "echolog-mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	simulator := filepath.Join(scratch, "sim")
	if err := r.build(scratch, simulator); err != nil {
		return "", err
	}
	report, _ := exec.Command(simulator, "-seeds", seeds, "-failures", "1").Output() // It is meant to fail.
	finding, _, _ := strings.Cut(string(report), "\n")
	if !strings.HasPrefix(finding, "seed ") {
		return "", fmt.Errorf("%s seeds passed", seeds)
	}
	return finding, nil
}

func (r removal) build(scratch, simulator string) error {
	source, err := os.ReadFile(r.file)
	if err != nil {
		return err
	}
	if strings.Count(string(source), r.safeguard) != 1 {
		return fmt.Errorf("%s no longer has %q exactly once; update this removal", r.file, r.safeguard)
	}
	mutant, overlay := filepath.Join(scratch, "mutant.go"), filepath.Join(scratch, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {r.file: mutant}})
	err = errors.Join(err,
		os.WriteFile(mutant, []byte(strings.Replace(string(source), r.safeguard, r.replacement, 1)), 0o600),
		os.WriteFile(overlay, replacements, 0o600))
	if err != nil {
		return err
	}
	if output, err := exec.Command("go", "build", "-overlay", overlay, "-o", simulator, "./test/sim/cmd").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
