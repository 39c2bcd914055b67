// Command mutants shows that the tests can fail. It plants one fault at a time
// in the product, through the compiler's overlay and never in the source tree,
// and requires a test or the simulator to notice.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
)

func main() {
	var chosen sample
	flag.IntVar(&chosen.size, "mechanical", 0, "plant this many faults mechanically in each package, in place of the listed ones")
	flag.Uint64Var(&chosen.seed, "seed", 1, "chooses those faults")
	flag.IntVar(&chosen.skip, "skip", 0, "leave out this many of them, to go on where -for stopped")
	flag.DurationVar(&chosen.timeLimit, "for", 0, "plant no more of them after this time")
	only := flag.String("only", "", "plant only the faults whose name or place matches this `regexp`")
	flag.Parse()
	if err := run(chosen, *only); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(chosen sample, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "echolog-mutants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if chosen.size > 0 {
		return plantMechanically(scratch, wanted, chosen)
	}
	return plantListed(scratch, wanted)
}
