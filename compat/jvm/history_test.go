package jvm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(text)
	require.NoError(t, err)
	return n
}

// byKey returns the numbers that a log holds under each key, in the order of their offsets.
func byKey(t *testing.T, log topicLog) map[string][]int {
	t.Helper()
	numbers := make(map[string][]int)
	for _, record := range slices.Concat(log...) {
		numbers[string(record.Key)] = append(numbers[string(record.Key)], number(t, string(record.Value)))
	}
	return numbers
}

// fedByKey is what byKey returns for a log that holds each number below until once, in order.
func fedByKey(until int) map[string][]int {
	numbers := make(map[string][]int)
	for n := range until {
		numbers[keyOf(n)] = append(numbers[keyOf(n)], n)
	}
	return numbers
}

// acknowledgement is a line that Produce printed.
type acknowledgement struct{ partition, offset, number int }

// acknowledgements fails unless the producer has had each of its records acknowledged, once.
func acknowledgements(producer *program, sent int) (acks []acknowledgement) {
	producer.t.Helper()
	require.Empty(producer.t, producer.lines("failed "))
	seen := make(map[int]bool)
	for _, line := range producer.lines("acknowledged ") {
		var ack acknowledgement
		_, err := fmt.Sscan(line, &ack.partition, &ack.offset, &ack.number)
		require.NoError(producer.t, err)
		acks, seen[ack.number] = append(acks, ack), true
	}
	require.Equal(producer.t, []int{sent, sent}, []int{len(acks), len(seen)}, "acknowledgements, and distinct ones")
	return acks
}

func requireStored(t *testing.T, log topicLog, acks []acknowledgement) {
	t.Helper()
	for _, ack := range acks {
		require.Less(t, ack.offset, len(log[ack.partition]), "%+v is lost", ack)
		require.Equal(t, ack.number, number(t, string(log[ack.partition][ack.offset].Value)), "%+v is lost", ack)
	}
}

// outlastingLeaders drops the acknowledgements that acks=1 need not keep: the last of a
// leader's, at offsets that the next leader gave out again from its first on.
func outlastingLeaders(t *testing.T, log topicLog, acks []acknowledgement) []acknowledgement {
	t.Helper()
	kept := make([][]acknowledgement, len(log))
	for _, ack := range acks {
		earlier, records := kept[ack.partition], log[ack.partition]
		if at := slices.IndexFunc(earlier, func(a acknowledgement) bool { return a.offset >= ack.offset }); at >= 0 {
			require.Less(t, ack.offset, len(records))
			newLeader := ack.offset == 0 || records[ack.offset].LeaderEpoch > records[ack.offset-1].LeaderEpoch
			require.True(t, newLeader, "one leader gave out an offset twice: %+v", ack)
			earlier = earlier[:at]
		}
		kept[ack.partition] = append(earlier, ack)
	}
	return slices.Concat(kept...)
}

type place struct{ partition, offset int }

// event is a line that Consume printed.
type event struct {
	kind, topic string
	partition   int
	// at is a record's offset, and the time in nanoseconds of any other event.
	at    int
	value string
}

func events(consumer *program, topic string) (found []event) {
	consumer.t.Helper()
	for _, line := range consumer.lines("") {
		if fields := append(strings.Fields(line), ""); fields[1] == topic {
			found = append(found, event{fields[0], topic, number(consumer.t, fields[2]), number(consumer.t, fields[3]), fields[4]})
		}
	}
	return found
}

// owned returns how many partitions of a topic a consumer has now.
func owned(consumer *program, topic string) int {
	partitions := make(map[int]bool)
	for _, e := range events(consumer, topic) {
		switch e.kind {
		case "assigned":
			partitions[e.partition] = true
		case "revoked", "lost":
			delete(partitions, e.partition)
		}
	}
	return len(partitions)
}

// awaitDelivery waits until the consumers, between them, have read as far as a topic goes now.
func (c *cluster) awaitDelivery(topic string, consumers ...*program) {
	c.t.Helper()
	ends := c.ends(topic)
	c.until(func() error {
		reached := make([]int64, len(ends))
		for _, consumer := range consumers {
			for _, e := range events(consumer, topic) {
				if e.kind == "record" {
					reached[e.partition] = max(reached[e.partition], int64(e.at)+1)
				}
			}
		}
		for partition, end := range ends {
			if reached[partition] < end {
				return fmt.Errorf("the consumers of %s are at %v of %v", topic, reached, ends)
			}
		}
		return nil
	})
}

// requireDelivered checks that the consumers got every record of the log and no other, in
// order. A record may come again only after its partition was assigned anew.
func requireDelivered(t *testing.T, log topicLog, topic string, consumers ...*program) {
	t.Helper()
	delivered := make(map[place]bool)
	for _, consumer := range consumers {
		next := make(map[int]int)
		for _, e := range events(consumer, topic) {
			if e.kind != "record" {
				delete(next, e.partition)
				continue
			}
			if offset, reading := next[e.partition]; reading {
				require.Equal(t, offset, e.at, "%s read out of order: %+v", consumer.name, e)
			}
			require.Less(t, e.at, len(log[e.partition]), "%s read what is not stored: %+v", consumer.name, e)
			require.Equal(t, string(log[e.partition][e.at].Value), e.value, "%s: %+v", consumer.name, e)
			next[e.partition], delivered[place{e.partition, e.at}] = e.at+1, true
		}
	}
	require.Equal(t, len(slices.Concat(log...)), len(delivered), "records of %s that were delivered", topic)
}

// requireSoleOwners checks that no partition was given to one consumer while another had it.
func requireSoleOwners(t *testing.T, topic string, consumers ...*program) {
	t.Helper()
	type change struct {
		event
		consumer string
	}
	var changes []change
	for _, consumer := range consumers {
		for _, e := range events(consumer, topic) {
			if e.kind != "record" {
				changes = append(changes, change{e, consumer.name})
			}
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	owners := make(map[int]string)
	for _, c := range changes {
		require.Contains(t, []string{"", c.consumer}, owners[c.partition], "%+v, in %+v", c, changes)
		owners[c.partition] = ""
		if c.kind == "assigned" {
			owners[c.partition] = c.consumer
		}
	}
}
