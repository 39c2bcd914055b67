// Command worker simulates the seed that is its argument. It tells the story on
// standard output, and gives the counts or the violation on standard error.
// Only package runner builds it as it must be built.
package main

import (
	cryptorand "crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/echolog/echolog/test/sim"
)

// Only a test can open a bubble of simulated time, so main runs one.
func main() {
	everyTest := func(string, string) (bool, error) { return true, nil }
	testing.Main(everyTest, []testing.InternalTest{{Name: "Seed", F: simulate}}, nil, nil)
}

func simulate(t *testing.T) {
	seed, err := strconv.ParseUint(os.Args[len(os.Args)-1], 10, 64)
	if err != nil {
		exit(err)
	}
	if runtime.GOMAXPROCS(0) != 1 {
		exit(errors.New("this runtime is for one processor; set GOMAXPROCS=1 GOGC=off, or use make sim"))
	}
	cryptorand.Reader = rand.NewChaCha8([32]byte{}) // Cluster and member ids come from there.
	synctest.Test(t, func(*testing.T) {
		counts, err := sim.Run(seed, os.Stdout)
		if err == nil {
			err = json.NewEncoder(os.Stderr).Encode(counts)
		}
		exit(err) // The brokers still run, and the bubble would wait for them.
	})
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
