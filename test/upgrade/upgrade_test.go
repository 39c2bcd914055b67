//go:build upgrade

package upgrade

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

// manySegments is enough for level 2 to give a log an edit log, which level 1 must not.
const manySegments = 20

// restart brings a broker back on a binary, after a clean stop or a kill -9.
func (l *load) restart(b *harness.Broker, next binary, kill bool) {
	t := l.t
	t.Helper()
	t.Logf("broker %d restarts (on the first release: %t, killed: %t)", b.ID(), next == released, kill)
	if kill {
		b.Kill()
	} else {
		require.NoError(t, b.Terminate(t.Context()))
	}
	if next == released || binary(b.Binary) == released {
		// A broker would repair what it misreads from another replica, and so hide it.
		logs := current.logs(t, b)
		require.Equal(t, logs, released.logs(t, b), "the two releases read the directory differently")
		require.True(t, next != released || slices.ContainsFunc(logs, func(log logSummary) bool { return log.Segments >= manySegments }))
	}
	b.Binary = string(next)
	require.NoError(t, b.Start(t.Context()))
	current.run(t, "cluster status --wait-healthy --timeout %s --brokers %s", patience, l.brokers)
	l.awaitProgress()
	l.awaitCompaction(b)
}

// damage flips a byte in each partition of orders, those that the broker leads
// and those that it follows, and waits until the broker has mended them.
func (l *load) damage(b *harness.Broker) {
	t := l.t
	t.Helper()
	t.Logf("broker %d is damaged", b.ID())
	described, err := l.client.Topic(t.Context(), orders)
	require.NoError(t, err)
	for partition := range orderPartitions {
		segments, err := filepath.Glob(filepath.Join(b.DataDir(), "topics", described.ID, strconv.Itoa(partition), "*.log"))
		require.NoError(t, err)
		file, err := os.OpenFile(segments[1], os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = file.WriteAt([]byte("x"), 200) // The values are digits.
		require.NoError(t, errors.Join(err, file.Close()))
	}
	_, _, err = storedLogs(b)
	require.ErrorContains(t, err, "is damaged")
	await(t, fmt.Sprintf("broker %d is mended", b.ID()), func() bool {
		_, _, err := storedLogs(b)
		return err == nil
	})
	current.run(t, "cluster status --wait-healthy --timeout %s --brokers %s", patience, l.brokers)
	l.awaitProgress()
}

type logSummary struct {
	Path                              string
	Start                             int64 `json:"start_offset"`
	End                               int64 `json:"end_offset"`
	Segments, Batches, Records, Bytes int64
}

// logs also requires that the binary finds no damage.
func (b binary) logs(t *testing.T, stopped *harness.Broker) (logs []logSummary) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(b.run(t, "log verify %s --json", stopped.DataDir())), &logs))
	require.NotEmpty(t, logs)
	return logs
}

// useCommands runs a topic's life through each release's command line, and so through its client.
func useCommands(t *testing.T, brokers string) {
	t.Helper()
	for _, b := range []binary{released, current} {
		b.run(t, "topic create notes --partitions 1 --brokers %s", brokers)
		b.feed(t, "one\ntwo\nthree\n", "produce notes --brokers %s", brokers)
		b.run(t, "topic alter notes --partitions 2 --brokers %s", brokers)
		b.run(t, "topic trim notes --partition 0 --before 1 --brokers %s", brokers)
		require.Equal(t, "two\nthree\n", b.run(t, "consume notes --group readers --brokers %s", brokers))
		require.Empty(t, b.run(t, "consume notes --group readers --brokers %s", brokers))
		for _, command := range []string{"topic list", "topic describe notes", "group list", "group describe readers", "cluster status", "group delete readers", "topic delete notes"} {
			b.run(t, "%s --brokers %s", command, brokers)
		}
	}
}

func raiseLevel(t *testing.T, brokers string) {
	t.Helper()
	require.Contains(t, current.run(t, "cluster status --brokers %s", brokers), `1 ("echolog cluster upgrade" can raise it to 2)`)
	require.JSONEq(t, `{"from":1,"to":2,"applied":false}`, current.run(t, "cluster upgrade --dry-run --json --brokers %s", brokers))
	requireLevels(t, brokers, 1, 2)
	const needsLevel2 = "topic create windows --set cleanup=compact,delete --brokers %s"
	require.Contains(t, current.try(t, "", needsLevel2, brokers).Stderr, "echolog cluster upgrade")
	require.Equal(t, "raised the feature level from 1 to 2\n", current.run(t, "cluster upgrade --brokers %s", brokers))
	require.Contains(t, current.run(t, "cluster upgrade --brokers %s", brokers), "is 2 already")
	requireLevels(t, brokers, 2, 2)
	current.run(t, needsLevel2, brokers)
	require.Contains(t, released.run(t, "topic describe windows --brokers %s", brokers), "compact,delete")
}

func TestAClusterIsUpgradedRolledBackAndRaisedUnderLoad(t *testing.T) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{Binary: string(released)})
	l := startLoad(t, cluster.Addrs()...)
	one, two, three := cluster.Broker(1), cluster.Broker(2), cluster.Broker(3)
	useCommands(t, l.brokers)

	// Upgrade. The controller is on the first release at first, and so is the broker that is asked.
	requireBlocked(t, l.brokers, "upgrade every broker")
	l.restart(one, current, false)
	requireBlocked(t, one.Addr(), "broker 2 runs a release that ends at that level, so upgrade it; broker 3")
	requireLevels(t, one.Addr(), 1, 1)
	requireLevels(t, two.Addr(), 1, 1)
	useCommands(t, l.brokers)
	l.damage(one) // Only the first release has sound copies.
	l.restart(two, current, true)
	l.damage(two)
	require.NoError(t, three.Terminate(t.Context()))
	await(t, "the controller knows that broker 3 has left", func() bool {
		return strings.Contains(current.try(t, "", "cluster upgrade --dry-run --brokers %s", one.Addr()).Stderr, "is down")
	})
	requireBlocked(t, one.Addr(), "broker 3 holds replicas and is down")

	// A new disk must not take the cluster, or itself, past level 1.
	require.NoError(t, three.Wipe())
	three.Binary = string(current)
	require.NoError(t, three.Start(t.Context()))
	current.run(t, "cluster status --wait-healthy --timeout %s --brokers %s", patience, l.brokers)
	l.awaitProgress()
	requireLevels(t, l.brokers, 1, 2)
	useCommands(t, l.brokers)

	// Roll back, and let the first release fill a new disk from the two others.
	l.restart(three, released, false)
	require.NoError(t, three.Wipe())
	require.NoError(t, three.Start(t.Context()))
	current.run(t, "cluster status --wait-healthy --timeout %s --brokers %s", patience, l.brokers)
	l.restart(one, released, true)
	l.restart(two, released, false)
	useCommands(t, l.brokers)

	// Upgrade for good.
	for _, b := range cluster.Brokers {
		l.restart(b, current, b == three)
	}
	raiseLevel(t, l.brokers)
	useCommands(t, l.brokers)
	for _, b := range cluster.Brokers {
		awaitDirLevel(t, b)
		metrics, err := b.Metrics(t.Context())
		require.NoError(t, err)
		require.Contains(t, metrics, "\necholog_feature_level 2\n")
		l.awaitProgress()
		l.restart(b, current, b == two)
	}

	stranger, err := harness.PrepareBroker(cluster.BrokerOptions(4))
	require.NoError(t, err)
	defer stranger.Close()
	requireRefusal(t, stranger, `"/cluster": it has format version 2`)
	l.finish(cluster.Brokers...)
	requireRefusedUntouched(t, one)
}

func TestASingleBrokerIsUpgradedRolledBackAndRaisedUnderLoad(t *testing.T) {
	b := harness.NewBroker(t, harness.BrokerOptions{Binary: string(released)})
	l := startLoad(t, b.Addr())
	requireBlocked(t, l.brokers, "upgrade every broker")
	for _, kill := range []bool{false, true} {
		l.restart(b, current, kill)
		useCommands(t, l.brokers)
		l.restart(b, released, kill)
		useCommands(t, l.brokers)
	}
	l.restart(b, current, false)
	raiseLevel(t, l.brokers)
	awaitDirLevel(t, b)
	l.awaitProgress()
	l.restart(b, current, true)
	l.restart(b, current, false)
	useCommands(t, l.brokers)
	l.finish(b)
	requireRefusedUntouched(t, b)
}

func TestARebuildKeepsTheLevel(t *testing.T) {
	b := harness.NewBroker(t, harness.BrokerOptions{Binary: string(released)})
	released.run(t, "topic create notes --brokers %s", b.Addr())
	released.feed(t, "one\n", "produce notes --brokers %s", b.Addr())
	rebuildWith := func(next binary) {
		require.NoError(t, b.Terminate(t.Context()))
		require.NoError(t, os.Remove(filepath.Join(b.DataDir(), "metadata.db")))
		b.Binary, b.Flags = string(next), []string{"--rebuild-metadata"}
		require.NoError(t, b.Start(t.Context()))
		require.Equal(t, "one\n", next.run(t, "consume notes --brokers %s", b.Addr()))
	}
	restartWith := func(next binary) {
		require.NoError(t, b.Terminate(t.Context()))
		b.Binary, b.Flags = string(next), nil
		require.NoError(t, b.Start(t.Context()))
		require.Equal(t, "one\n", next.run(t, "consume notes --brokers %s", b.Addr()))
	}
	rebuildWith(current)
	restartWith(released)
	restartWith(current)
	raiseLevel(t, b.Addr())
	awaitDirLevel(t, b)
	rebuildWith(current)
	requireLevels(t, b.Addr(), 2, 2)
	require.Contains(t, current.run(t, "topic describe windows --brokers %s", b.Addr()), "compact,delete")
}

func TestTheFirstReleaseCannotJoinANewCluster(t *testing.T) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{Brokers: 1})
	requireLevels(t, cluster.BrokerList(), 2, 2)
	stranger, err := harness.PrepareBroker(cluster.BrokerOptions(2))
	require.NoError(t, err)
	defer stranger.Close()
	requireRefusal(t, stranger, `"/cluster": it has format version 2`)
	require.NotContains(t, stranger.Log(), "registered")
}

// The controller cannot make its write depend on who is registered. So the test
// makes that write itself, under a broker that has passed the check at its start.
func TestTheFirstReleaseStopsIfItSlipsInDuringARaise(t *testing.T) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{Brokers: 1, Binary: string(released)})
	store, err := zkmeta.OpenZooKeeper(cluster.BrokerOptions(1).ZooKeeper, cluster.SessionTimeout(), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer store.Close()
	session, err := store.Open(t.Context())
	require.NoError(t, err)
	defer session.Close()
	raised := tree.Encode(tree.Changes{FeatureLevel: feature.Level2})
	require.NoError(t, session.Commit([]tree.Op{{Kind: tree.Set, Path: tree.ChangesPath, Data: raised}}))

	b := cluster.Broker(1)
	await(t, "the broker exits", func() bool { return !b.Running() })
	require.Contains(t, b.Log(), `"/changes": it has format version 2`)
}
