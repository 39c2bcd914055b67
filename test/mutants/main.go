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
	sample := flag.Int("mechanical", 0, "plant this many faults mechanically, in place of the listed ones")
	seed := flag.Uint64("seed", 1, "chooses those faults")
	only := flag.String("only", "", "plant only the faults whose name or place matches this `regexp`")
	flag.Parse()
	if err := run(*sample, *seed, *only); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(sample int, seed uint64, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "echolog-mutants")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if sample > 0 {
		return plantMechanically(scratch, wanted, sample, seed)
	}
	return plantListed(scratch, wanted)
}
