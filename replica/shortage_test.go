package replica

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage"
)

// sender writes numbered records, and remembers those that were acknowledged.
type sender struct {
	sent         int
	acknowledged []string
}

func (s *sender) put(n *node) error {
	s.sent++
	value := fmt.Sprintf("<%0300d>", s.sent)
	result := n.produce(codec.AcksLeader, value)
	n.drain()
	require.True(n.t, result.answered)
	if result.err == nil {
		s.acknowledged = append(s.acknowledged, value)
	}
	return result.err
}

// requireAllStored cuts the power, and looks for the records in what is left.
func (s *sender) requireAllStored(n *node, struck error) {
	n.disk.PowerLoss()
	dir, err := storage.OpenDir(n.disk, "/data", n.member.ID)
	require.NoError(n.t, err)
	log, err := dir.OpenLog(n.assignment.identity(n.id), n.host.config.Now)
	require.NoError(n.t, err)
	var stored []byte
	for offset := range log.EndOffset() {
		data, err := log.Read(offset, offset+1, 1, func(sizeBytes int) []byte { return make([]byte, sizeBytes) })
		require.NoError(n.t, err, "after %v", struck)
		stored = append(stored, data...)
	}
	for _, value := range s.acknowledged {
		require.True(n.t, strings.Contains(string(stored), value), "after %v", struck)
	}
}

func (n *node) alter(change func(*Assignment)) {
	next := n.assignment
	change(&next)
	n.Assign(next)
	n.drain()
}

// forEachCall runs try with a failure at each call in turn, until the job makes no more.
func forEachCall(t *testing.T, try func(call int) (struck bool)) {
	call := 0
	for try(call) {
		call++
	}
	require.Greater(t, call, 3)
}

func TestALeaderTakesWritesAgainAfterAnyOneShortage(t *testing.T) {
	for name, job := range map[string]func(*node, *sender){
		"writes": func(n *node, s *sender) {
			for range 4 {
				_ = s.put(n)
			}
		},
		"alter":     func(n *node, _ *sender) { n.alter(func(a *Assignment) { a.Settings.RetentionTime = 1000 * time.Hour }) },
		"idle roll": func(n *node, _ *sender) { n.pass(2 * time.Hour) },
		"compaction": func(n *node, _ *sender) {
			n.alter(func(a *Assignment) { a.Settings.Compact = true })
			_ = n.Compact(t.Context(), 1<<16)
			n.alter(func(a *Assignment) { a.Settings.Compact = false })
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachCall(t, func(call int) bool {
				n, s := single(t), new(sender)
				for range 5 {
					require.NoError(t, s.put(n))
				}
				n.disk.FailCall(call, syscall.EMFILE)
				job(n, s)
				struck := n.disk.FailedCall()
				if struck == nil {
					return false
				}
				n.pass(TickInterval)
				require.False(t, n.AwaitsRestart(), "after %v", struck)
				if n.asksForElection() {
					require.Error(t, s.put(n), "the epoch of a failed log is over")
					elect(1, n)
				}
				require.NoError(t, s.put(n), "after %v", struck)
				require.False(t, n.Status().Faulty)
				s.requireAllStored(n, struck)
				return true
			})
		})
	}
}

func TestAFollowerCatchesUpInItsEpochAfterAnyOneShortage(t *testing.T) {
	forEachCall(t, func(call int) bool {
		leader, follower := newNode(t, 1, false), newNode(t, 2, false)
		elect(0, leader, follower)
		s := new(sender)
		require.NoError(t, s.put(leader))
		follower.pullFrom(leader)
		elect(1, follower, leader)
		require.NoError(t, new(sender).put(follower), "a tail that has to be cut")
		elect(2, leader, follower)
		for range 4 {
			require.NoError(t, s.put(leader))
		}

		follower.disk.FailCall(call, syscall.ENOMEM)
		for range 100 {
			if pull, follows := follower.TakePull(leader.member.ID); follows {
				leader.Pull(pull)
			}
			var batches Batches
			if answer, due := leader.TakeAnswer(follower.member.ID, &batches); due {
				for _, piece := range batches.Pieces {
					answer.Batches = append(answer.Batches, piece...)
				}
				require.NoError(t, follower.Pulled(answer, batches.Release))
				follower.drain()
			} else if follower.disk.FailedCall() != nil {
				follower.pass(TickInterval)
			}
		}
		struck := follower.disk.FailedCall()
		if struck == nil {
			return false
		}
		report, _ := leader.TakeReport()
		require.EqualValues(t, 5, report.Watermark.Offset, "after %v", struck)
		s.requireAllStored(follower, struck)
		return true
	})
}
