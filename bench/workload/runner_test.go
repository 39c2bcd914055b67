package workload

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/bench/report"
)

func TestOnlyBringsInTheTrialsThatSetThePace(t *testing.T) {
	runner := Runner{Results: new(report.Results), Only: regexp.MustCompile(`^(latency|idle)/echolog$`)}
	require.Equal(t, []string{
		"client-1KiB/jetstream-sync", "client-1KiB/jetstream-sync-atomic", "client-1KiB/redis", "latency/echolog", "idle/echolog",
	}, runner.Names())
}

func TestATrialFollowsThoseThatItNeeds(t *testing.T) {
	names := (&Runner{Results: new(report.Results), Only: regexp.MustCompile(`/echolog-x3$`)}).Names()
	require.Contains(t, names[:slices.Index(names, "paced-half/echolog-x3")], "keyed-100/kafka-x3")
}

// dueIn returns the trials that a round would run, in its order.
func dueIn(runner *Runner, round int) (names []string) {
	for _, selected := range slices.Concat(runner.order(runner.selections(), round)...) {
		if runner.due(selected, round) {
			names = append(names, selected.name())
		}
	}
	return names
}

func TestRoundsAlternateTheSystems(t *testing.T) {
	runner := &Runner{Results: new(report.Results), Only: regexp.MustCompile(`^keyed-1(00)?/(kafka|echolog)$`)}
	require.Equal(t, []string{"keyed-1/kafka", "keyed-100/kafka", "keyed-1/echolog", "keyed-100/echolog"}, dueIn(runner, 1))
	require.Equal(t, []string{"keyed-1/echolog", "keyed-100/echolog", "keyed-1/kafka", "keyed-100/kafka"}, dueIn(runner, 2))
}

func TestAResumedRunMakesOnlyTheRoundsThatItLacks(t *testing.T) {
	runner := &Runner{Results: new(report.Results), Only: regexp.MustCompile(`^paced-half/`)}
	require.Equal(t, []string{"keyed-100/kafka-x3", "paced-half/kafka-x3", "paced-half/echolog-x3"}, dueIn(runner, 1))

	runner.Results.AddTrial(report.Trial{Workload: "keyed-100", System: "kafka-x3"})
	runner.Results.AddTrial(report.Trial{Workload: "paced-half", System: "kafka-x3"})
	require.Equal(t, []string{"paced-half/echolog-x3"}, dueIn(runner, 1))
	require.Equal(t, []string{"paced-half/echolog-x3", "paced-half/kafka-x3"}, dueIn(runner, 2))
	require.Contains(t, runner.missing(), "paced-half/echolog-x3")
	require.NotContains(t, runner.missing(), "paced-half/kafka-x3")
}

func TestEachTrialGetsThePhaseOfItsKind(t *testing.T) {
	settings := report.Settings{SustainedSeconds: 30, ShortSeconds: 10, BriefSeconds: 1}
	durations := map[string]time.Duration{}
	for _, selected := range (&Runner{Results: new(report.Results)}).all() {
		durations[selected.name()] = selected.phaseDuration(settings)
	}
	require.Subset(t, durations, map[string]time.Duration{
		"keyed-100/echolog": 30 * time.Second, "keyed-100/kafka": 30 * time.Second, "sustained/ceiling-direct": 30 * time.Second,
		"keyed-100/kafka-sync": 10 * time.Second, "keyed-100/echolog-tmpfs": 10 * time.Second, "client-1KiB/redis": time.Second,
		"move-paced/echolog-x3": 10 * time.Second,
	})
}

func TestRetentionKeepsATopicWithinItsBound(t *testing.T) {
	for _, logs := range [][2]int{{1, 1}, {1, 3}, {100, 3}, {1000, 1}, {1000, 3}} {
		retention := retentionFor(logs[0], logs[1])
		require.LessOrEqual(t, int64(logs[0]*logs[1])*(retention.Bytes+retention.SegmentBytes), int64(storedBytes))
		require.GreaterOrEqual(t, retention.SegmentBytes, int64(mebibyte), "Kafka takes no smaller segment")
	}
}

func TestALaterPieceKeepsThePeerAndThePaceOfTheFirst(t *testing.T) {
	results := new(report.Results)
	add := func(workload, system, phase string, rates ...float64) {
		for _, rate := range rates {
			key := report.Key{Workload: workload, System: system, Phase: phase}
			results.Add(report.Traits{Peer: true, Syncs: true}, report.Sample{Key: key, Metric: report.RecordRate, Value: rate})
		}
	}
	add(paceWorkload, "redis", "produce", 100, 60)
	add(paceWorkload, "jetstream-sync", "produce", 90, 90)
	add("latency", "redis", endToEnd, 50)
	load := latencyLoad{results: results}
	load.choosePace()
	require.Equal(t, latencyLoad{results: results, peer: "redis", recordsPerSecond: 50}, load)
}
