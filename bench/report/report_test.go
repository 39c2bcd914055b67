package report

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func (r *Results) addRates(workload, system string, traits Traits, rates ...float64) {
	for _, rate := range rates {
		r.Add(traits, Sample{Key{workload, system, "produce"}, RecordRate, rate})
		r.Add(traits, Sample{Key{workload, system, "produce"}, Throughput, rate / 1000})
	}
}

func sampleResults(ceilingRate float64) *Results {
	results := new(Results)
	results.addRates("raw-1KiB", "ceiling", Traits{}, ceilingRate)
	results.addRates("client-1KiB", "echolog", Traits{Syncs: true}, 100, 250, 900)
	results.addRates("client-1KiB", "careful", Traits{Peer: true, Syncs: true}, 10, 20, 500)
	results.addRates("client-1KiB", "hasty", Traits{Peer: true}, 90, 100, 110)
	return results
}

func TestFastestPeerGoesByMedians(t *testing.T) {
	results := sampleResults(1000)
	anyPeer, _ := results.FastestPeer("client-1KiB", "produce", false)
	syncingPeer, rate := results.FastestPeer("client-1KiB", "produce", true)
	require.Equal(t, []string{"hasty", "careful"}, []string{anyPeer, syncingPeer})
	require.InDelta(t, 20, rate, 0)
}

func TestThreeTimesThePeerGivesWayToTheCeiling(t *testing.T) {
	for ceilingRate, want := range map[float64]Target{1000: {Bound: 3}, 250: {Bound: 2}} {
		results := sampleResults(ceilingRate)
		results.Missing = []string{"keyed-1/kafka"}
		want.Name, want.Figure, want.AtLeast = "produce, 1KiB, to the fastest peer (hasty)", 2.5, true
		require.Equal(t, []Target{want}, results.Targets())
		require.Equal(t, ceilingRate == 250, want.Met())
	}
}

func TestWhatWasNotMeasuredIsNotMet(t *testing.T) {
	targets := new(Results).Targets()
	require.NotEmpty(t, targets)
	for _, target := range targets {
		require.False(t, target.Measured() || target.Met(), target.Name)
	}
}

func TestPublishWritesTheStoredRun(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, sampleResults(1000).Write(dir))
	results, err := Read(dir)
	require.NoError(t, err)

	published := t.TempDir()
	require.NoError(t, results.Publish(published))
	text, err := os.ReadFile(filepath.Join(published, "results.md"))
	require.NoError(t, err)
	require.Regexp(t, `(?s)^# Benchmark results\n.*\(client-1KiB-produce.svg\).*\| 250 ±160% \|`, string(text))
	require.FileExists(t, filepath.Join(published, "client-1KiB-produce.svg"))
}

func TestPublishRefusesAnythingButAWholeSoundRun(t *testing.T) {
	for _, results := range []Results{
		{Settings: Settings{Quick: true}}, {Missing: []string{"keyed-1/kafka"}}, {Trials: []Trial{{Profiled: true}}}, {Failures: []string{"lost"}},
	} {
		require.ErrorContains(t, results.Publish(t.TempDir()), "publish a")
	}
}

func keyedResults() *Results {
	results := &Results{Missing: []string{"keyed-1/kafka"}}
	results.addRates("keyed-100", "echolog", Traits{}, 300_000, 500_000)
	results.addRates("keyed-100", "kafka", Traits{Peer: true}, 500_000)
	results.addRates("keyed-100", "kafka-sync", Traits{Peer: true}, 100_000)
	for _, trial := range []Trial{
		{System: "echolog", Seconds: 30}, {System: "echolog", Seconds: 8}, {System: "kafka", Seconds: 30}, {System: "kafka-sync", Seconds: 10},
	} {
		trial.Workload = "keyed-100"
		results.AddTrial(trial)
	}
	return results
}

func TestReportShowsALossAndTheRoundsBehindIt(t *testing.T) {
	results := keyedResults()
	require.Equal(t, []Target{
		atLeast("keyed produce, 100 partitions, one replica, to Kafka as shipped", 0.8, 1.2),
		atLeast("keyed produce, 100 partitions, one replica, to Kafka that syncs", 4, 3),
	}, results.Targets())
	text := results.markdown()
	require.Contains(t, text, "Kafka is ahead in 1 of these 2 measures")
	require.Contains(t, text, "| 400 ±25% | 500 | 0.8 | **Kafka** | 1 × 8 s, 1 × 30 s; Kafka 1 × 30 s |")
	require.Contains(t, text, "Not a full run")
}

func TestTransactionsMustBeAsManyAsKafkasAndNoSlower(t *testing.T) {
	results := &Results{Missing: []string{"keyed-1/kafka"}}
	for system, figure := range map[string]float64{"echolog-x3": 200, "kafka-x3": 100} {
		for _, metric := range []Metric{TransactionRate, P99} {
			results.Add(Traits{}, Sample{Key{"transactions-16", system, commitToRead}, metric, figure})
		}
	}
	require.Equal(t, []Target{
		atLeast("small transactions, 16 producers, three replicas, to Kafka as shipped", 2, 1),
		atMost("p99 from commit to read, 16 producers, three replicas, to Kafka as shipped", 2, 1),
	}, results.Targets())
}

func TestDropForgetsOneTrialAndItsFailures(t *testing.T) {
	results := keyedResults()
	results.AddFailure("keyed-100", "kafka", os.ErrClosed)
	results.AddFailure("keyed-100", "kafka-sync", os.ErrClosed)
	results.Drop("keyed-100", "kafka")
	require.Equal(t, []int{0, 1}, []int{results.Rounds("keyed-100", "kafka"), results.Rounds("keyed-100", "kafka-sync")})
	require.Equal(t, []string{"keyed-100/kafka-sync: " + os.ErrClosed.Error()}, results.Failures)
	require.Len(t, results.Targets(), 1)
}

func TestPiecesOfDifferentRunsDoNotMix(t *testing.T) {
	results := keyedResults()
	require.NoError(t, results.Continue(Settings{Rounds: 3, SustainedSeconds: 60}))
	require.ErrorContains(t, results.Continue(Settings{Quick: true}), "--quick")
	require.ErrorContains(t, results.SetMachine(Machine{Cores: 64}), "another machine")
}

func TestRoundingDoesNotHideAMiss(t *testing.T) {
	results := &Results{}
	results.addRates("keyed-100", "echolog", Traits{}, 119_800)
	results.addRates("keyed-100", "kafka", Traits{Peer: true}, 100_000)
	require.Contains(t, results.TargetTable(), "| just under 1.2 | at least 1.2 | **missed** |")
}
