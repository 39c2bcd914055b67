package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/test/sim/runner"
)

// testedBy has, for each package that gets faults, the packages whose tests may catch them.
var testedBy = map[string][]string{
	"storage":           {"storage", "replica"},
	"replica":           {"replica"},
	"replica/rules":     {"replica/rules", "replica"},
	"zkmeta/controller": {"zkmeta/controller"},
}

// seedsPerSite of the seeds that reach a site are simulated, if the tests miss its fault.
const seedsPerSite = 4

// A sample says which sites get a fault.
type sample struct {
	// size is for each package.
	size, skip int
	seed       uint64
	// timeLimit is zero for none.
	timeLimit time.Duration
}

func (c sample) draw(sites []site) (drawn []site) {
	slices.SortFunc(sites, func(a, b site) int { return cmp.Compare(a.rank(c.seed), b.rank(c.seed)) })
	taken := make(map[string]int)
	for _, s := range sites {
		if taken[s.pkg]++; taken[s.pkg] <= c.size {
			drawn = append(drawn, s)
		}
	}
	return drawn
}

type verdict string

const (
	byTest      verdict = "caught by a test"
	bySimulator verdict = "caught by the simulator"
	missed      verdict = "missed"
	unreached   verdict = "never reached"
)

// A panel is all that can catch a fault.
type panel struct {
	tests map[string][]judge
	seeds []judge
}

func assemblePanel(scratch string, edits []runner.Edit) (p panel, err error) {
	if p.seeds, err = seedJudges(scratch, edits); err != nil {
		return p, err
	}
	overlay, err := runner.WriteOverlay(scratch, edits...)
	if err != nil {
		return p, err
	}
	p.tests = make(map[string][]judge)
	for pkg := range testedBy {
		if p.tests[pkg], err = testJudges(scratch, overlay, pkg); err != nil {
			return p, err
		}
	}
	return p, nil
}

// try runs only the judges that reach the site, the quickest first, and names the one that fails.
func (p panel) try(s site) (verdict, string) {
	var tests []judge
	for _, pkg := range testedBy[s.pkg] {
		tests = append(tests, reaching(p.tests[pkg], s)...)
	}
	slices.SortStableFunc(tests, func(a, b judge) int { return cmp.Compare(a.Took, b.Took) })
	seeds := reaching(p.seeds, s)
	if len(tests)+len(seeds) == 0 {
		return unreached, ""
	}
	for i, j := range slices.Concat(tests, seeds[:min(len(seeds), seedsPerSite)]) {
		switch failure := j.catches(s); {
		case failure == "":
		case i < len(tests):
			return byTest, failure
		default:
			return bySimulator, failure
		}
	}
	return missed, ""
}

// plantMechanically prints what became of each fault. Some of those that nothing catches
// change only speed or nothing at all, so it is for a person to judge them, and never fails.
func plantMechanically(scratch string, wanted *regexp.Regexp, chosen sample) error {
	began := time.Now()
	sites, edits, err := instrument(slices.Sorted(maps.Keys(testedBy)))
	if err != nil {
		return err
	}
	judges, err := assemblePanel(scratch, edits)
	if err != nil {
		return err
	}
	sites = slices.DeleteFunc(sites, func(s site) bool { return !wanted.MatchString(s.String()) })
	drawn := chosen.draw(sites)
	var (
		hunts    errgroup.Group
		mu       sync.Mutex
		verdicts = make(map[int]verdict)
	)
	hunts.SetLimit(runtime.GOMAXPROCS(0))
	for i := chosen.skip; i < len(drawn); i++ {
		if chosen.timeLimit > 0 && time.Since(began) > chosen.timeLimit {
			defer fmt.Printf("the time is up: go on with -skip %d\n", i)
			break
		}
		hunts.Go(func() error {
			found, by := judges.try(drawn[i])
			mu.Lock()
			defer mu.Unlock()
			verdicts[drawn[i].number] = found
			fmt.Printf("%s\t%s\t%s\n", found, drawn[i], by)
			return nil
		})
	}
	err = hunts.Wait()
	printTotals(sites, verdicts)
	return err
}

func printTotals(sites []site, verdicts map[int]verdict) {
	for _, pkg := range slices.Sorted(maps.Keys(testedBy)) {
		all, counts := 0, make(map[verdict]int)
		for _, s := range sites {
			if s.pkg == pkg {
				all++
				counts[verdicts[s.number]]++
			}
		}
		if planted := all - counts[""]; planted > 0 {
			fmt.Printf("%s: %d of %d sites got a fault: %d %s, %d %s, %d %s, %d %s\n", pkg, planted, all,
				counts[byTest], byTest, counts[bySimulator], bySimulator, counts[missed], missed, counts[unreached], unreached)
		}
	}
}
