//go:build long

package jvm

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

// startKafka returns one node of Apache Kafka. It runs programs, and has no broker to kill.
func startKafka(t *testing.T) *cluster {
	t.Helper()
	t.Parallel()
	kafka, err := harness.StartKafka(t.Context(), harness.KafkaOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(kafka.Close)
	c := new(cluster)
	c.observer = c.observe(t, kafka.Addrs)
	return c
}

func onBothBrokers(t *testing.T, test func(*testing.T, *cluster)) {
	t.Parallel()
	t.Run("EchoLog", func(t *testing.T) { test(t, startCluster(t)) })
	t.Run("Kafka", func(t *testing.T) { test(t, startKafka(t)) })
}

// follower reads a topic from its start for the rest of a test, and so sees whatever is exposed for a moment.
type follower struct {
	*observer

	topic string
	mutex sync.Mutex
	data  topicLog
	next  []int64
}

func (o *observer) follow(topic string, level kgo.IsolationLevel) *follower {
	f := &follower{observer: o, topic: topic, data: make(topicLog, partitions), next: make([]int64, partitions)}
	reader := o.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords())
	var reading sync.WaitGroup
	reading.Go(func() {
		for ctx := o.t.Context(); ctx.Err() == nil; {
			fetches := reader.PollFetches(ctx)
			if err := fetches.Err(); err != nil && !errors.Is(err, context.Canceled) {
				o.t.Errorf("following %s: %v", topic, err)
				return
			}
			fetches.EachRecord(f.add)
		}
	})
	o.t.Cleanup(func() {
		reading.Wait()
		reader.Close()
	})
	return f
}

func (f *follower) add(record *kgo.Record) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.next[record.Partition] = record.Offset + 1
	if !record.Attrs.IsControl() {
		f.data[record.Partition] = append(f.data[record.Partition], record)
	}
}

func (f *follower) log() topicLog {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.data)
}

func (f *follower) count() (records int) {
	for _, partition := range f.log() {
		records += len(partition)
	}
	return records
}

// awaitEnd returns the whole topic. A committed reader gets there only if no transaction hangs.
func (f *follower) awaitEnd() topicLog {
	f.t.Helper()
	f.await(func() error {
		ends := f.ends(f.topic)
		f.mutex.Lock()
		defer f.mutex.Unlock()
		return expect(slices.Equal(f.next, ends), "the reader of %s is at %v of %v", f.topic, f.next, ends)
	})
	return f.log()
}

// awaitProgress waits until each partition that is in use has a record that is written after the call.
func (f *follower) awaitProgress() {
	f.t.Helper()
	ends := f.ends(f.topic)
	f.await(func() error {
		log := f.log()
		behind := f.count() == 0
		for partition, records := range log {
			behind = behind || ends[partition] > 0 && (len(records) == 0 || records[len(records)-1].Offset < ends[partition])
		}
		return expect(!behind, "nothing new is readable in %s, past %v", f.topic, ends)
	})
}

// requireAborted checks that the kills left work to undo.
func (f *follower) requireAborted() {
	f.t.Helper()
	everything := f.follow(f.topic, kgo.ReadUncommitted())
	everything.awaitEnd()
	f.t.Logf("%s has %d committed records of %d", f.topic, f.count(), everything.count())
	require.Greater(f.t, everything.count(), f.count(), "no record of %s was aborted", f.topic)
}

// ongoing returns the open transactions that have a topic among their partitions.
func (o *observer) ongoing(topic string) (found []kadm.DescribedTransaction) {
	listed, err := o.admin.ListTransactions(o.t.Context(), nil, []string{"Ongoing"})
	if err != nil || len(listed) == 0 {
		return nil
	}
	described, _ := o.admin.DescribeTransactions(o.t.Context(), listed.TransactionalIDs()...) // The callers ask until they find one.
	for _, transaction := range described {
		if transaction.State == "Ongoing" && len(transaction.Topics[topic]) > 0 {
			found = append(found, transaction)
		}
	}
	return found
}

// killInTransaction is kill -9 for a program, at a moment when it has uncommitted records in a topic.
func (c *cluster) killInTransaction(p *program, topic string) {
	c.t.Helper()
	c.until(func() error {
		require.NoError(c.t, p.process.Signal(syscall.SIGSTOP))
		unstable := sum(c.offsets(topic, c.admin.ListCommittedOffsets)) < sum(c.ends(topic))
		if unstable && len(c.ongoing(topic)) > 0 {
			return nil
		}
		require.NoError(c.t, p.process.Signal(syscall.SIGCONT))
		return expect(false, "%s has no open transaction in %s", p.name, topic)
	})
	p.kill()
	require.EqualError(c.t, p.wait(), "signal: killed")
}

// killBrokers kills the coordinator of an open transaction, and then a leader that it writes to
// and that is not its coordinator. After each, the program must commit again. Apache Kafka's one node is spared.
func (c *cluster) killBrokers(output *follower) {
	c.t.Helper()
	if c.Cluster == nil {
		return
	}
	for _, coordinates := range []bool{true, false} {
		killed := c.killWriter(output.topic, func(p client.Partition) bool {
			return slices.ContainsFunc(c.ongoing(output.topic), func(open kadm.DescribedTransaction) bool {
				return p.HighWatermark > 0 && (open.Coordinator == p.Leader) == coordinates
			})
		})
		output.awaitProgress()
		c.revive(killed)
	}
}
