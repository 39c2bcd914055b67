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
