package recovery

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

const (
	patience     = 45 * time.Second
	pollInterval = 100 * time.Millisecond
)

// operator runs echolog commands against one broker or cluster.
type operator struct {
	t       *testing.T
	brokers string
}

func startSingle(t *testing.T) (*harness.Broker, operator) {
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	return broker, operator{t, broker.Addr()}
}

func startCluster(t *testing.T) (*harness.Cluster, operator) {
	cluster := harness.NewCluster(t, harness.ClusterOptions{})
	return cluster, operator{t, cluster.BrokerList()}
}

// try splits the command at spaces.
func (o operator) try(stdin, command string) harness.Result {
	o.t.Helper()
	result, err := harness.Run(o.t.Context(), stdin, append(strings.Fields(command), "--brokers", o.brokers)...)
	require.NoError(o.t, err)
	return result
}

func (o operator) feed(stdin, command string) string {
	o.t.Helper()
	result := o.try(stdin, command)
	require.Zero(o.t, result.ExitCode, "echolog %s\n%s%s", command, result.Stdout, result.Stderr)
	return result.Stdout
}

func (o operator) run(command string) string {
	o.t.Helper()
	return o.feed("", command)
}

func ask[T any](o operator, command string) (answer T) {
	o.t.Helper()
	require.NoError(o.t, json.Unmarshal([]byte(o.run(command+" --json")), &answer))
	return answer
}

func (o operator) awaitHealthy() {
	o.t.Helper()
	o.run("cluster status --wait-healthy --timeout " + patience.String())
}

// await polls on the test's own goroutine, where a command may fail the test.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(pollInterval) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

type topicState struct {
	ID         string
	Settings   map[string]string
	Partitions []partitionState
}

type partitionState struct {
	Leader      int32
	LeaderEpoch int32 `json:"leader_epoch"`
	Replicas    []int32
	ISR         []int32
	StartOffset int64 `json:"start_offset"`
	Offline     string
}

func (o operator) describe(topic string) topicState {
	o.t.Helper()
	return ask[topicState](o, "topic describe "+topic)
}

// awaitOffline waits until partition 0 is offline for a reason that mentions cause.
func (o operator) awaitOffline(topic, cause string) (reason string) {
	o.t.Helper()
	await(o.t, "partition 0 is offline because of "+cause, func() bool {
		reason = o.describe(topic).Partitions[0].Offline
		return strings.Contains(reason, cause)
	})
	return reason
}

type record struct {
	Offset int64
	Value  string
}

// value is long, so that a few fill a segment, and can be found in a file.
func value(topic string, partition int, offset int64) string {
	return fmt.Sprintf("<%s/%d@%d>%s", topic, partition, offset, strings.Repeat(".", 100))
}

// produce writes the records that belong at the offsets [from, until), and returns them.
func (o operator) produce(topic string, partition int, from, until int64) (records []record) {
	o.t.Helper()
	var lines strings.Builder
	for offset := from; offset < until; offset++ {
		records = append(records, record{offset, value(topic, partition, offset)})
		fmt.Fprintln(&lines, value(topic, partition, offset))
	}
	o.feed(lines.String(), fmt.Sprintf("produce %s --partition %d", topic, partition))
	return records
}

// produceBatches writes the offsets [0, 10*batches) of partition 0. No batch crosses a multiple of ten.
func (o operator) produceBatches(topic string, batches int64) (records []record) {
	o.t.Helper()
	for batch := range batches {
		records = append(records, o.produce(topic, 0, 10*batch, 10*batch+10)...)
	}
	return records
}

func (o operator) consume(topic string, partition int, flags ...string) (records []record) {
	o.t.Helper()
	for line := range strings.Lines(o.run("consume " + topic + " --json --partition " + strconv.Itoa(partition) + " " + strings.Join(flags, " "))) {
		var r record
		require.NoError(o.t, json.Unmarshal([]byte(line), &r))
		records = append(records, r)
	}
	return records
}

type recoveryReport struct {
	Broker    int32
	Lost      []offsetRange
	Applied   bool
	AsidePath string `json:"aside_path"`
}

// recoverAll recovers every offline partition, and returns what was lost of each.
func (o operator) recoverAll() map[topicPartition][]offsetRange {
	o.t.Helper()
	lost := make(map[topicPartition][]offsetRange)
	await(o.t, "no partition is offline", func() bool {
		offline := ask[struct{ Offline []topicPartition }](o, "cluster status").Offline
		for _, p := range offline {
			// One that is only between leaders is refused.
			result := o.try("", fmt.Sprintf("topic recover %s --partition %d --accept-data-loss --json", p.Topic, p.Partition))
			if result.ExitCode == 0 {
				var report recoveryReport
				require.NoError(o.t, json.Unmarshal([]byte(result.Stdout), &report))
				lost[p] = report.Lost
			}
		}
		return len(offline) == 0
	})
	return lost
}

type offsetRange struct{ From, Until int64 }

func without(records []record, lost offsetRange) []record {
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool { return lost.From <= r.Offset && r.Offset < lost.Until })
}

// estate is what a user would miss: topics, settings, records and a group's offsets.
type estate struct {
	IDs       map[string]string
	Settings  map[string]map[string]string
	Replicas  map[string][][]int32
	Records   map[string][][]record
	Committed []committedOffset
}

type topicPartition struct {
	Topic     string
	Partition int32
}

type committedOffset struct {
	topicPartition
	Committed int64
}

// populate leaves a changed setting, a trimmed and an empty partition, and a group part of the way through.
func (o operator) populate() {
	o.t.Helper()
	o.run("topic create orders --partitions 3 --set segment-bytes=2KiB")
	o.run("topic create audit --set retention-time=unlimited")
	o.run("topic alter orders --set retention-time=30d")
	o.produceBatches("orders", 4)
	o.produce("orders", 1, 0, 7)
	o.produce("audit", 0, 0, 20)
	o.run("topic trim orders --partition 0 --before 15")
	o.run("consume audit --group billing --from start --count 12")
}

func (o operator) survey() estate {
	o.t.Helper()
	e := estate{
		IDs: map[string]string{}, Settings: map[string]map[string]string{},
		Replicas: map[string][][]int32{}, Records: map[string][][]record{},
	}
	for _, listed := range ask[[]struct{ Name string }](o, "topic list") {
		name, topic := listed.Name, o.describe(listed.Name)
		e.IDs[name], e.Settings[name] = topic.ID, topic.Settings
		for index, partition := range topic.Partitions {
			e.Replicas[name] = append(e.Replicas[name], partition.Replicas)
			e.Records[name] = append(e.Records[name], o.consume(name, index))
		}
	}
	e.Committed = ask[struct{ Partitions []committedOffset }](o, "group describe billing").Partitions
	require.Len(o.t, e.Records["orders"][0], 25)
	require.Equal(o.t, []committedOffset{{topicPartition{"audit", 0}, 12}}, e.Committed)
	return e
}

// checkResumes shows that a populated cluster goes on where it stood.
func (o operator) checkResumes() {
	o.t.Helper()
	added := o.produce("audit", 0, 20, 22)
	assert.Equal(o.t, added, o.consume("audit", 0, "--from 20"))
	assert.Equal(o.t, value("audit", 0, 12)+"\n", o.run("consume audit --group billing --count 1"))
}
