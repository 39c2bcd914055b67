package controller_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestReportsThatArriveDuringAWriteShareTheNext(t *testing.T) {
	s := tenCommitted(t)
	first := s.sendReport(s.leaderReport(11))
	repeat := s.sendReport(s.leaderReport(11))
	second, third := s.sendReport(s.leaderReport(12)), s.sendReport(s.leaderReport(13))
	require.NotContains(t, s.answers, first)
	require.NotContains(t, s.answers, repeat, "a repeat was confirmed before the store had it")

	s.commit()
	require.EqualValues(t, 11, s.answers[repeat].Confirmations[0].Checkpoint.Offset)
	require.NotContains(t, s.answers, second)

	s.commit()
	require.Contains(t, s.answers, second)
	require.Contains(t, s.answers, third)
	require.EqualValues(t, 13, s.checkpoint().Offset)
	require.Empty(t, s.write)
}

func TestACheckpointWritesOnePageThatNobodyWatches(t *testing.T) {
	s := newStory(t, 3)
	topic := s.create("orders", 5000, 3)
	s.sendReport(s.leaderReport(1 << 40))
	require.Len(t, s.write, 1)
	require.Equal(t, tree.CheckpointsPath(topic.ID, 0), s.write[0].Path)
	require.Less(t, len(s.write[0].Data), 1024)
}

func TestOldNewsCausesNoWriteAndNothingGoesBack(t *testing.T) {
	s := tenCommitted(t)
	trimmed := s.leaderReport(10)
	trimmed.Watermark.StartOffset = 4
	s.report(trimmed)
	writes := len(s.writes)

	require.Equal(t, codec.Checkpoint{Offset: 10, StartOffset: 4}, s.report(s.leaderReport(7)).Checkpoint)
	s.wait(time.Hour)
	require.Len(t, s.writes, writes)
	require.Zero(t, s.wakeAt, "an idle controller has a timer")
}

func TestAProposalAlwaysRaisesTheISRVersion(t *testing.T) {
	s := tenCommitted(t)
	shrink, same := s.leaderReport(10), s.leaderReport(10)
	shrink.ProposedISR, same.ProposedISR = []codec.Member{s.live[1], s.live[2]}, s.state().ISR

	require.Equal(t, same.ISRVersion+1, s.report(same).ISRVersion)
	require.Len(t, s.report(shrink).ISR, 3, "a late proposal for the old version took effect")
	shrink.ISRVersion++
	require.Equal(t, shrink.ProposedISR, s.report(shrink).ISR)
	require.Equal(t, []int32{1, 2}, s.isr())
}

func TestABrokersFormerSelfIsNotAdmitted(t *testing.T) {
	s := tenCommitted(t)
	former := s.live[3]
	s.start(3, logOf(0))
	s.drain()
	require.Equal(t, []int32{1, 2}, s.isr())

	admit := s.leaderReport(10)
	admit.ProposedISR = []codec.Member{s.live[1], s.live[2], former}
	s.report(admit)
	require.Equal(t, []int32{1, 2}, s.isr())
}

func TestAWriteWhoseReplyIsLost(t *testing.T) {
	for name, landed := range map[string]bool{"landed": true, "dropped": false} {
		t.Run(name, func(t *testing.T) {
			s := tenCommitted(t)
			inFlight, queued := s.sendReport(s.leaderReport(11)), s.sendReport(s.leaderReport(12))
			if landed {
				s.store()
			}
			deposed := s.rules
			s.newController()
			require.ErrorIs(t, s.answers[inFlight].Err, errcode.NotController)
			require.ErrorIs(t, s.answers[queued].Err, errcode.NotController)
			late := deposed.Step(s.now, controller.Reported{ID: 1, Reports: []codec.Report{s.leaderReport(11)}})
			require.ErrorIs(t, late.Answers[0].Err, errcode.NotController)

			require.EqualValues(t, 11, s.report(s.leaderReport(11)).Checkpoint.Offset)
			require.EqualValues(t, 11, s.checkpoint().Offset)
			require.Zero(t, s.state().LeaderEpoch, "a new controller is no reason for an election")
		})
	}
}

func TestAnswersThatWaitForAStuckStoreAreBounded(t *testing.T) {
	s := tenCommitted(t)
	report, answered := s.leaderReport(11), len(s.answers)
	for range 16384 {
		s.sendReport(report)
	}
	require.Len(t, s.answers, answered)
	require.ErrorIs(t, s.answers[s.sendReport(report)].Err, errcode.TimedOut)
}

func BenchmarkCheckpoint(b *testing.B) {
	s := newStory(b, 3)
	s.create("orders", tree.MaxTopicPartitions, 3)
	reports := []codec.Report{s.leaderReport(0)}
	b.ReportAllocs()
	for b.Loop() {
		reports[0].Watermark.Offset++
		s.rules.Step(s.now, controller.Reported{Reports: reports})
		s.rules.Step(s.now, controller.Written{})
	}
}
