package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// follow runs the commands under one heading of the operations page.
func (f *fleet) follow(heading string) {
	page, err := os.ReadFile("../../docs/operations.md")
	require.NoError(f.t, err)
	_, section, _ := strings.Cut(string(page), "\n### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	blocks := shellBlock.FindAllStringSubmatch(section, -1)
	require.NotEmpty(f.t, blocks, heading)
	for _, block := range blocks {
		for line := range strings.Lines(strings.TrimSpace(block[1])) {
			line, _, _ = strings.Cut(line, "#")
			f.obey(strings.TrimSpace(line))
		}
	}
}

// obey gives a new broker the harness's addresses and directory in place of broker.yaml.
func (f *fleet) obey(line string) {
	var id int32
	if _, err := fmt.Sscanf(line, "echolog serve --config broker.yaml --broker-id %d\n", &id); err == nil {
		f.add(id, "")
	} else if _, err := fmt.Sscanf(line, "kill -TERM $BROKER_%d_PID\n", &id); err == nil {
		require.NoError(f.t, f.brokers[id].Terminate(f.t.Context()))
	} else {
		command, isOurs := strings.CutPrefix(line, "echolog ")
		require.True(f.t, isOurs, line)
		f.run("%s", command)
	}
}

func (f *fleet) logsOn(id int32) []string {
	logs, err := filepath.Glob(filepath.Join(f.brokers[id].DataDir(), "topics", "*", "*", "identity"))
	require.NoError(f.t, err)
	return logs
}

func followRecipes(f *fleet) {
	t := f.t
	for id := range int32(3) {
		f.add(id+1, "")
	}
	f.run("topic create orders --partitions 4")
	f.run("topic create scratch")
	written := f.fill("orders", 400)

	f.follow("Adding a broker")
	f.requireEven(1, 2, 3, 4)
	require.Contains(t, f.run("cluster rebalance"), "the cluster is balanced")

	f.brokers[2].Kill()
	f.run("topic delete scratch")
	f.follow("Replacing a broker")
	f.requireEven(1, 3, 4, 5)

	f.follow("Retiring a broker")
	f.requireEven(1, 3, 5)
	require.ElementsMatch(t, strings.Split(written, "\n"), strings.Split(f.try("", "consume orders --key-separator :").Stdout, "\n"))

	// A forgotten broker comes back as a new one.
	require.NotEmpty(t, f.logsOn(2))
	require.NoError(t, f.brokers[2].Start(t.Context()))
	f.await("broker 2 takes replicas", func() bool { return f.metric(2, "echolog_broker_drained") == 0 })
	require.Empty(t, f.logsOn(2))
	require.Regexp(t, `(?m)^2 +- +0 -> 3 `, f.run("cluster rebalance --dry-run"))
}

// steerMoves watches, re-paces and cancels a move, and tries the plans that cannot work.
func steerMoves(f *fleet) {
	t := f.t
	f.start("aab")
	f.run("topic create orders --replicas 1")
	written := f.fill("orders", 4000)
	f.refused("topic move orders --partition 0 --to 1,9", "broker 9, which is unknown or down")
	f.refused("topic move orders --partition 0 --to 2,2", "broker 2 twice")
	f.refused("topic move orders --partition 1 --to 2", "no partition 1")
	f.refused("topic alter orders --replicas 4", "too few brokers")
	f.refused("topic alter missing --replicas 2", `no topic "missing"`)
	f.refused("cluster drain 9", "no broker 9")
	f.refused("cluster forget 1", "runs and holds 1 replica")
	require.Equal(t, 2, f.try("", "topic move orders --partition 0 --to 1,x").ExitCode)
	require.Contains(t, f.run("cluster drain 1 --dry-run"), "would start 1 move")
	require.Empty(t, f.moves().Moves)
	require.False(t, f.moves().Brokers[0].Drained)
	require.Contains(t, f.run("cluster status"), `would go offline with the loss of rack "a"`)

	f.run("topic move orders --partition 0 --to 2 --rate 1KiB")
	f.refused("cluster moves --wait --timeout 2s", "orders/0 is copying")
	require.Positive(t, f.moves().BytesLeft)
	require.Contains(t, f.run("cluster status --wait-healthy"), "is moving")
	f.run("cluster moves --cancel")
	f.await("the move is gone", func() bool { return len(f.moves().Moves) == 0 })
	require.Equal(t, 1, f.moves().Brokers[0].Replicas)

	f.run("cluster drain 1 --rate 100KiB")
	f.await("the time left is known", func() bool { return f.moves().SecondsLeft > 0 })
	f.await("the metrics show it", func() bool { return f.metric(1, "echolog_move_left_seconds") > 0 })
	require.Positive(t, f.metric(1, "echolog_move_left_bytes"))
	require.Regexp(t, `1 move: .* left`, f.run("cluster moves"))
	f.refused("topic create wide", "only 2 are not drained")
	f.run("cluster drain 1 --undo")
	f.await("the move is gone", func() bool { return len(f.moves().Moves) == 0 })
	f.run("topic create wide")
	f.refused("cluster drain 1", "too few brokers")
	require.False(t, f.moves().Brokers[0].Drained, "a refused drain changes nothing")
	f.run("topic delete wide")

	f.run("topic move orders --partition 0 --to 1,2 --rate 1KiB")
	f.run("cluster moves --rate 0 --wait")
	require.Contains(t, f.run("cluster status"), `would go offline with the loss of rack "a"`)
	f.run("cluster rebalance --wait")
	require.NotContains(t, f.run("cluster status"), "loss of rack")
	f.run("topic move orders --partition 0 --to 3 --wait")
	require.Equal(t, written, f.try("", "consume orders --key-separator :").Stdout)

	f.brokers[3].Kill()
	f.refused("cluster drain 3", "the last copy of partition 0")
	f.await("broker 3 is down", func() bool { return !f.moves().Brokers[2].Live })
	f.refused("topic move orders --partition 0 --to 1", "the last copy of partition 0")
	f.refused("cluster forget 3 --drop-replicas", "may have its last copy")
}
