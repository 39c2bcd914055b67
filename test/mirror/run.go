package mirror

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/test/harness"
)

// Try runs an echolog command on this side.
func (s *Side) Try(command string, more ...string) harness.Result {
	s.t.Helper()
	result, err := harness.Run(s.ctx, "", slices.Concat(strings.Fields(command), []string{"--brokers", s.Brokers()}, more)...)
	require.NoError(s.t, err)
	return result
}

// Run is Try for a command that must succeed.
func (s *Side) Run(command string, more ...string) harness.Result {
	s.t.Helper()
	result := s.Try(command, more...)
	require.Zero(s.t, result.ExitCode, "echolog %s: %s", command, result.Stderr)
	return result
}

// Follow starts a mirror into this side, which runs until it is killed or the test ends.
func (s *Side) Follow(source *Side, flags ...string) *harness.Program {
	s.t.Helper()
	binary, err := harness.Binary()
	require.NoError(s.t, err)
	command := append([]string{binary, "mirror", "--follow", "--from", source.Brokers(), "--brokers", s.Brokers()}, flags...)
	program, err := harness.StartProgram(s.ctx, filepath.Join(s.t.TempDir(), "mirror.log"), command, nil, func(context.Context) error { return nil })
	require.NoError(s.t, err)
	s.t.Cleanup(func() {
		if program.Kill(); s.t.Failed() {
			s.t.Log(program.LogTail())
		}
	})
	return program
}

// GroupState is as echolog mirror status gives it for the mirror that follows.
func (s *Side) GroupState(group string) string {
	s.t.Helper()
	var mirrors []struct {
		Follow bool
		Groups []struct{ Name, State string }
	}
	require.NoError(s.t, json.Unmarshal([]byte(s.Run("mirror status --json").Stdout), &mirrors))
	for _, m := range mirrors {
		for _, g := range m.Groups {
			if m.Follow && g.Name == group {
				return g.State
			}
		}
	}
	return ""
}

// AwaitGroupState polls slowly, since each look is a process.
func (s *Side) AwaitGroupState(group, want string) {
	s.t.Helper()
	s.Await(func() error {
		time.Sleep(200 * time.Millisecond)
		state := s.GroupState(group)
		return Expect(state == want, "group %s is %q, not %s", group, state, want)
	})
}

// readings counts how often a group has handled each number of a Feed.
type readings struct {
	mu     sync.Mutex
	counts map[int64]int
}

func (r *readings) distinct() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return int64(len(r.counts))
}

// consume runs a member, which commits what it has handled, until stop is called.
func (s *Side) consume(group, topic string, read *readings) (stop func()) {
	client := s.Client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.HeartbeatInterval(200*time.Millisecond), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(200*time.Millisecond))
	polling, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		defer client.CloseAllowingRebalance()
		for polling.Err() == nil {
			records := client.PollFetches(polling).Records()
			read.mu.Lock()
			for _, record := range records {
				number, _ := strconv.ParseInt(string(record.Value), 10, 64)
				read.counts[number]++
			}
			read.mu.Unlock()
			if err := client.CommitRecords(s.ctx, records...); err != nil {
				s.t.Errorf("commit for %s: %v", group, err)
				return
			}
			client.AllowRebalance()
			time.Sleep(10 * time.Millisecond)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

// MoveBusyGroup follows docs/mirror.md while records flow, with a mirror that is running. First
// the consumers move, then the producers. The group must handle each record once.
func MoveBusyGroup(source, target *Side, topic, group string) {
	const partitions, stride = 3, 600
	t, read := source.t, &readings{counts: map[int64]int{}}
	awaitRead := func(count int64) {
		t.Helper()
		source.Await(func() error {
			return Expect(read.distinct() >= count, "the group has read %d of %d", read.distinct(), count)
		})
	}
	source.Create(topic, partitions)
	feed := source.Feed(topic, partitions, 0)
	stop := source.consume(group, topic, read)
	awaitRead(stride)
	target.AwaitGroupState(group, "active")
	early := target.Try("mirror wait --timeout 1500ms " + group)
	require.Equal(t, 1, early.ExitCode, "a group that still runs is said to be ready")

	stop()
	require.Contains(t, target.Run("mirror wait --timeout 1m "+group).Stderr, "is ready")
	require.ElementsMatch(t, source.Committed(group), target.Committed(group))
	stop = target.consume(group, topic, read)
	awaitRead(read.distinct() + stride)
	// A straggler on the source must not take the group back.
	source.Commit(group, topic, 1, 1, 1)
	target.AwaitGroupState(group, "moved")
	stop()

	sent := feed.Stop()
	target.AwaitEnds(source, topic)
	require.Equal(t, source.Read(topic), target.Read(topic))
	feed = target.Feed(topic, partitions, sent)
	target.consume(group, topic, read)
	awaitRead(sent + stride)
	sent = feed.Stop()
	awaitRead(sent)
	read.mu.Lock()
	defer read.mu.Unlock()
	for number := range sent {
		require.Equal(t, 1, read.counts[number], "times that record %d was handled", number)
	}
}
