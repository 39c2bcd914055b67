package txnscript

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitions is the size of each topic. It gives each of three brokers one to lead.
const Partitions = 3

// Client is a client under test.
type Client struct {
	// Ask gives a command, and returns the answer.
	Ask func(command string) string
	// BumpsEpochs says whether it gives each transaction an epoch of its own, by KIP-890.
	BumpsEpochs bool
	// NeedsItsGroupCoordinator puts its group on the broker that is never killed.
	NeedsItsGroupCoordinator bool
}

// The names of a client's producers. All but the copier hold a transaction open for a whole round.
const (
	committer     = "committer"
	aborter       = "aborter"
	lateWriter    = "late-writer"
	lateCommitter = "late-committer"
	copier        = "copier"
)

var (
	zombies = []string{lateWriter, lateCommitter}
	holders = append([]string{committer, aborter}, zombies...)
)

// topic knows what each kind of reader must find in it, in the order of each partition.
type topic struct {
	name               string
	written, committed []string
}

// actor is one client, with its own topics, group and transactional ids.
type actor struct {
	Client
	*stage

	// t is the subtest of the present step.
	t     *testing.T
	name  string
	ids   map[string]string
	group string
	// groupCoordinator is the broker that has the group while all are up.
	groupCoordinator int32
	// The holders write to held. The copier reads input, and writes to copies.
	input, held, copies topic
	open                map[string][]string
	lastValue           int
	copiesCommitted     atomic.Int64
}

func (a *actor) ask(words ...string) string { return a.Ask(strings.Join(words, " ")) }

func (a *actor) do(words ...string) (values []string) {
	a.t.Helper()
	answer := a.ask(words...)
	rest, ok := strings.CutPrefix(answer, "ok")
	require.True(a.t, ok, "%v: %s", words, answer)
	return strings.Fields(rest)
}

// newValues returns one for each partition. A value starts with the number of its partition.
func (a *actor) newValues(label string) (values []string) {
	a.lastValue++
	for partition := range Partitions {
		values = append(values, fmt.Sprintf("%d-%s-%d", partition, label, a.lastValue))
	}
	return values
}

func (a *actor) send(producer string) {
	a.t.Helper()
	values := a.newValues(producer)
	a.do(append([]string{"send", producer, a.held.name}, values...)...)
	a.held.written = append(a.held.written, values...)
	a.open[producer] = append(a.open[producer], values...)
}

func (a *actor) commit(producer string) {
	a.t.Helper()
	a.do("commit", producer)
	a.held.committed = append(a.held.committed, a.open[producer]...)
}

func (a *actor) start() {
	for _, producer := range holders {
		a.do("open", producer, a.ids[producer])
	}
	a.do("open", copier, a.ids[copier], a.group, a.input.name)
}

// hold leaves a transaction open in each holder, with their records interleaved.
func (a *actor) hold() {
	clear(a.open)
	for _, producer := range holders {
		a.do("begin", producer)
		a.send(producer)
	}
	a.requireReads(a.held)
}

// release ends each held transaction in its own way.
func (a *actor) release() {
	a.requireReads(a.held)
	a.send(aborter)
	a.send(committer)
	a.do("abort", aborter)
	a.commit(committer)

	const successor = "successor-of-"
	for _, zombie := range zombies {
		a.do("open", successor+zombie, a.ids[zombie])
		a.do("begin", successor+zombie)
		a.send(successor + zombie)
	}
	// Neither may join or end the transaction of its successor.
	require.Equal(a.t, "fenced", a.ask(append([]string{"send", lateWriter, a.held.name}, a.newValues("fenced")...)...))
	require.Equal(a.t, "fenced", a.ask("commit", lateCommitter))
	a.commit(successor + lateWriter)
	a.do("abort", successor+lateCommitter)
	a.awaitStable(a.t, a.held.name)
	a.requireReads(a.held)
	for _, zombie := range zombies {
		a.do("open", zombie, a.ids[zombie])
	}
}

// copyUntil runs transactions back to back, so that a kill finds some in the middle of a step.
func (a *actor) copyUntil(stop *atomic.Bool) {
	for turn := 0; !stop.Load(); turn++ {
		values := a.newValues("input")
		for partition, value := range values {
			record := &kgo.Record{Topic: a.input.name, Partition: int32(partition), Value: []byte(value)}
			require.NoError(a.t, a.franz.ProduceSync(a.ctx, record).FirstErr())
		}
		if turn%3 == 0 {
			a.copy(values)
			a.do("abort", copier)
			a.requireOffsets()
		}
		a.copy(values)
		answer := a.ask("commit", copier)
		if answer == "aborted" {
			a.t.Log("the client chose to abort, and has one more try")
			a.copy(values)
			answer = a.ask("commit", copier)
		}
		require.Equal(a.t, "ok", answer)
		a.copies.committed = append(a.copies.committed, values...)
		a.copiesCommitted.Add(1)
	}
	a.requireOffsets()
	a.awaitStable(a.t, a.copies.name)
	a.requireReads(a.copies)
}

func (a *actor) copy(values []string) {
	a.t.Helper()
	a.do("begin", copier)
	require.ElementsMatch(a.t, values, a.do("copy", copier, a.copies.name, fmt.Sprint(len(values))), "the input past the group's offsets")
	a.copies.written = append(a.copies.written, values...)
}

// requireOffsets checks that the group has committed as much input as there are committed copies.
func (a *actor) requireOffsets() {
	a.t.Helper()
	want := slices.Repeat([]int64{a.copiesCommitted.Load()}, Partitions)
	require.Equal(a.t, want, a.stableOffsets(a.t, a.group, a.input.name), "the group's offsets")
}

func (a *actor) requireReads(of topic) {
	a.t.Helper()
	require.Equal(a.t, byPartition(of.committed), byPartition(a.do("read", "read_committed", of.name)), "a committed read of %s", of.name)
	require.Equal(a.t, byPartition(of.written), byPartition(a.do("read", "read_uncommitted", of.name)), "an uncommitted read of %s", of.name)
}

// requireProtocol catches a client that fell back to the older generation unasked.
func (a *actor) requireProtocol() {
	var epoch int64
	a.until(a.t, func() error {
		described, err := a.admin.DescribeTransactions(a.ctx, a.ids[copier])
		epoch = int64(described[a.ids[copier]].ProducerEpoch)
		return errors.Join(err, described[a.ids[copier]].Err)
	})
	commits := a.copiesCommitted.Load()
	require.Equal(a.t, a.BumpsEpochs, epoch >= commits, "epoch %d after %d commits", epoch, commits)
}

func byPartition(values []string) map[string][]string {
	partitions := make(map[string][]string)
	for _, value := range values {
		partition, _, _ := strings.Cut(value, "-")
		partitions[partition] = append(partitions[partition], value)
	}
	return partitions
}
