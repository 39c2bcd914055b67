package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

func TestPerf(t *testing.T) {
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	admin, err := client.Dial(t.Context(), client.Config{Brokers: []string{broker.Addr()}})
	require.NoError(t, err)
	defer admin.Close()

	arguments := func(line string) []string { return strings.Fields("perf " + line + " --brokers " + broker.Addr()) }
	run := func(t *testing.T, line string) harness.Result {
		result, err := harness.Run(t.Context(), "", arguments(line)...)
		require.NoError(t, err)
		return result
	}
	measured := func(t *testing.T, line string) (result perf.Result) {
		output := run(t, line+" --json")
		require.Equal(t, harness.Result{Stdout: output.Stdout}, output)
		require.NoError(t, json.Unmarshal([]byte(output.Stdout), &result))
		return result
	}
	temporaryTopics := func(t *testing.T) (names []string) {
		topics, err := admin.Topics(t.Context())
		require.NoError(t, err)
		for _, topic := range topics {
			if strings.HasPrefix(topic.Name, "perf-") {
				names = append(names, topic.Name)
			}
		}
		return names
	}

	t.Run("a named topic keeps what was produced", func(t *testing.T) {
		want := perf.Tally{Records: 5001, Bytes: 500_100}
		produced := measured(t, "produce kept --partitions 3 --connections 2 --record-size 100B --records 5001")
		require.Equal(t, want, produced.Tally)
		require.Positive(t, produced.Latency.Max)
		require.Equal(t, want, measured(t, "consume kept").Tally)
		require.Contains(t, run(t, "consume kept").Stdout, "5001 (0.5 MB)")

		require.EqualValues(t, 20, measured(t, "latency kept --records 20").Records, "older records are not counted")
		require.Contains(t, run(t, "produce kept --partitions 2").Stderr, "exists, with 3 partitions")
	})

	t.Run("an empty topic is consumed at once", func(t *testing.T) {
		_, err := admin.CreateTopic(t.Context(), client.TopicSpec{Name: "empty"})
		require.NoError(t, err)
		require.Zero(t, measured(t, "consume empty"))
	})

	t.Run("a rate sends what is due, to a topic that is then deleted", func(t *testing.T) {
		result := measured(t, "latency --rate 500 --duration 200ms --partitions 2")
		require.EqualValues(t, 100, result.Records)
		require.Positive(t, result.Latency.P50)
		require.Empty(t, temporaryTopics(t))
	})

	t.Run("a signal ends the run, reports and cleans up", func(t *testing.T) {
		command, err := harness.Command(t.Context(), arguments("produce --rate 100 --duration 1h")...)
		require.NoError(t, err)
		var stdout bytes.Buffer
		command.Stdout = &stdout
		require.NoError(t, command.Start())
		deadline := time.Now().Add(time.Minute)
		for stored := int64(0); stored == 0; time.Sleep(10 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "the run stored no record")
			for _, name := range temporaryTopics(t) {
				ends, err := admin.TopicOffsets(t.Context(), name, client.End())
				require.NoError(t, err)
				stored = ends[0]
			}
		}
		require.NoError(t, command.Process.Signal(os.Interrupt))
		require.NoError(t, command.Wait())
		require.Contains(t, stdout.String(), "p99")
		require.Empty(t, temporaryTopics(t))
	})

	t.Run("bad input names its cause", func(t *testing.T) {
		for _, c := range []struct {
			line, message string
			exitCode      int
		}{
			{"latency --record-size 8B", "needs 16 bytes", exitUsage},
			{"produce --connections 0", "from 1 up", exitUsage},
			{"produce one two", `unexpected argument "two"`, exitUsage},
			{"consume", "TOPIC is missing", exitUsage},
			{"consume absent", "absent", exitFailure},
			{"produce --record-size 1TiB", "lower --record-size", exitFailure},
		} {
			result := run(t, c.line)
			require.Equal(t, c.exitCode, result.ExitCode, c.line)
			require.Contains(t, result.Stderr, c.message)
		}
		require.Empty(t, temporaryTopics(t))
	})
}
