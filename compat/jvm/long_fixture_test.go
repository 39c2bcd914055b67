//go:build long

package jvm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func (c *cluster) writeFile(name, text string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), name)
	require.NoError(c.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// terminate sends SIGTERM, and waits for the JVM's shutdown hooks.
func (p *program) terminate() {
	p.t.Helper()
	require.NoError(p.t, p.process.Signal(syscall.SIGTERM))
	require.EqualError(p.t, p.wait(), "exit status 143")
}

// awaitNoLag waits until a group has committed the end of each partition.
func (o *observer) awaitNoLag(group, topic string) {
	o.t.Helper()
	o.await(func() error {
		committed, ends := o.committed(group, topic), o.ends(topic)
		return expect(slices.Equal(committed, ends), "%s has committed %v of %v in %s", group, committed, ends, topic)
	})
}

// config returns the value of one of a topic's configs.
func (o *observer) config(topic, name string) (value string) {
	o.t.Helper()
	o.await(func() error {
		described, err := o.admin.DescribeTopicConfigs(o.t.Context(), topic)
		if err != nil {
			return err
		}
		for _, config := range described[0].Configs {
			if config.Key == name {
				value = config.MaybeValue()
				return nil
			}
		}
		return errors.Join(described[0].Err, fmt.Errorf("%s has no %s", topic, name))
	})
	return value
}

func upTo(until int) (numbers []int) {
	for n := range until {
		numbers = append(numbers, n)
	}
	return numbers
}

// requireAtLeastOnce checks that got is want, but for going back now and then to repeat a stretch.
func requireAtLeastOnce(t *testing.T, want, got []int) {
	t.Helper()
	indexes := make(map[int]int)
	for index, n := range want {
		indexes[n] = index
	}
	reached := 0
	for position, n := range got {
		index, wanted := indexes[n]
		require.True(t, wanted, "%d was never sent", n)
		require.LessOrEqual(t, index, reached, "%d comes too early, at position %d", n, position)
		reached = max(reached, index+1)
	}
	require.Equal(t, len(want), reached, "records that arrived")
}
