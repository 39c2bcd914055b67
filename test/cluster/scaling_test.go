package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// These share a ZooKeeper, which costs more to start than they do to run.
func TestScaling(t *testing.T) {
	t.Parallel()
	zooKeeper := harness.NewZooKeeper(t, harness.ZooKeeperOptions{})
	for name, test := range map[string]func(*fleet){
		"drill": scalingDrill, "recipes": followRecipes, "plans": steerMoves, "racks": readWithinRacks,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&fleet{t: t, zooKeeper: zooKeeper.Addr() + "/" + name, brokers: map[int32]*harness.Broker{}})
		})
	}
}

// fleet is a cluster whose brokers come and go.
type fleet struct {
	t         *testing.T
	zooKeeper string
	brokers   map[int32]*harness.Broker
	// flags go to each broker that is added.
	flags []string
}

func (f *fleet) add(id int32, rack string) {
	f.brokers[id] = harness.NewBroker(f.t, harness.BrokerOptions{ID: id, ZooKeeper: f.zooKeeper, Flags: append([]string{"--rack", rack}, f.flags...)})
}

// start adds a broker for each letter, which is its rack.
func (f *fleet) start(racks string) {
	for i, rack := range racks {
		f.add(int32(i+1), string(rack))
	}
}

func (f *fleet) addrs() (addrs []string) {
	for _, broker := range f.brokers {
		if broker.Running() {
			addrs = append(addrs, broker.Addr())
		}
	}
	return addrs
}

func (f *fleet) try(stdin, command string) harness.Result {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	result, err := harness.Run(ctx, stdin, append(strings.Fields(command), "--brokers", strings.Join(f.addrs(), ","))...)
	require.NoError(f.t, err)
	return result
}

// run returns stdout and stderr.
func (f *fleet) run(format string, args ...any) string {
	f.t.Helper()
	command := fmt.Sprintf(format, args...)
	result := f.try("", command)
	require.Zero(f.t, result.ExitCode, "echolog %s: %s", command, result.Stderr)
	f.t.Logf("echolog %s\n%s%s", command, result.Stdout, result.Stderr)
	return result.Stdout + result.Stderr
}

func (f *fleet) refused(command, reason string) {
	f.t.Helper()
	result := f.try("", command)
	require.Equal(f.t, 1, result.ExitCode, "echolog %s: %+v", command, result)
	require.Contains(f.t, result.Stderr, reason, command)
}

// fill writes about so many KiB to a topic, in keyed records, and returns them as lines.
func (f *fleet) fill(topic string, kib int) string {
	var written strings.Builder
	for i := range kib {
		fmt.Fprintf(&written, "%d:%1010d\n", i, i)
	}
	require.Zero(f.t, f.try(written.String(), "produce --key-separator : "+topic).ExitCode)
	return written.String()
}

func (f *fleet) dial() *client.Client {
	c, err := client.Dial(f.t.Context(), client.Config{Brokers: f.addrs(), Timeout: patience})
	require.NoError(f.t, err)
	f.t.Cleanup(c.Close)
	return c
}

func (f *fleet) await(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(pollInterval) {
		require.True(f.t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

type movesListing struct {
	Moves []struct {
		State string
		Rate  int64
	}
	BytesLeft   int64 `json:"bytes_left"`
	SecondsLeft int64 `json:"seconds_left"`
	Brokers     []client.BrokerLoad
}

func (f *fleet) moves() (listing movesListing) {
	result := f.try("", "cluster moves --json")
	require.NoError(f.t, json.Unmarshal([]byte(result.Stdout), &listing), result.Stderr)
	return listing
}

// requireEven checks that these brokers alone are listed, and that they have equal shares.
func (f *fleet) requireEven(ids ...int32) {
	f.t.Helper()
	var listed []int32
	var replicas []int
	for _, broker := range f.moves().Brokers {
		listed, replicas = append(listed, broker.ID), append(replicas, broker.Replicas)
	}
	require.Equal(f.t, ids, listed)
	require.LessOrEqual(f.t, slices.Max(replicas)-slices.Min(replicas), 1, "%v", replicas)
	f.await("the leaders are even", func() bool {
		var leaders []int
		for _, broker := range f.moves().Brokers {
			leaders = append(leaders, broker.Leaders)
		}
		return slices.Max(leaders)-slices.Min(leaders) <= 1
	})
}

// metric sums a broker's series whose lines begin so.
func (f *fleet) metric(id int32, prefix string) (sum float64) {
	text, err := f.brokers[id].Metrics(f.t.Context())
	require.NoError(f.t, err)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, prefix) {
			var value float64
			_, err := fmt.Sscan(line[strings.LastIndexByte(line, ' '):], &value)
			require.NoError(f.t, err)
			sum += value
		}
	}
	return sum
}
