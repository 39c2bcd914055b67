package mirror

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClearingTheSourceSparesATopicThatHasMoved(t *testing.T) {
	t.Parallel()
	_, source := startSingle(t)
	_, target := startSingle(t)
	source.Create("orders", 2)
	source.Produce("orders", 0, "a")
	source.Produce("orders", 1, "a", "b", "c")
	mirror := target.Follow(source)
	target.AwaitEnds(source, "orders")
	awaitStart := func(least int64) (start int64) {
		target.Await(func() (err error) {
			if start, err = target.Offset("orders", 1, -2); err != nil {
				return err
			}
			return Expect(start >= least || strings.Contains(mirror.Log(), "someone else has written"), "it starts at %d", start)
		})
		return start
	}
	source.Trim("orders", 1, 1)
	require.EqualValues(t, 1, awaitStart(1))

	// The producers have moved, and have yet to write to the partition that is cleared.
	target.Produce("orders", 0, "mine")
	source.Trim("orders", 1, 3)
	require.EqualValues(t, 1, awaitStart(3))
	require.ErrorContains(t, mirror.Wait(target.ctx), "exit status 1")
	require.Len(t, target.Read("orders")[1].Records, 2)
}

func TestAGroupThatWasTriedOnTheTargetIsNotReady(t *testing.T) {
	t.Parallel()
	_, source := startSingle(t)
	_, target := startSingle(t)
	source.Create("orders", 1)
	source.Produce("orders", 0, "1", "2", "3")
	source.Commit("billing", "orders", 1)
	mirror := target.Follow(source)
	target.AwaitGroupState("billing", "ready")

	// A trial commits on the target, and the group goes on at the source.
	target.Commit("billing", "orders", 2)
	read := &readings{counts: map[int64]int{}}
	target.AwaitGroupState("billing", "moved")
	stop := source.consume("billing", "orders", read)
	source.Await(func() error { return Expect(read.distinct() == 2, "the group has read %d", read.distinct()) })
	target.Await(func() error {
		result := target.Try("mirror wait billing --timeout 2s")
		require.Equal(t, 1, result.ExitCode, "it would handle a record again: %s", result.Stderr)
		return Expect(strings.Contains(result.Stderr, "echolog group delete"), "%s", result.Stderr)
	})
	target.Await(func() error {
		return Expect(strings.Contains(mirror.Log(), "group billing has members on the source, though"), "the mirror has not warned")
	})
	stop()

	target.Run("group delete billing")
	target.Run("mirror wait billing --timeout 1m")
	require.Equal(t, source.Committed("billing"), target.Committed("billing"))
}
