package storage

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/settings"
)

// cleanUp does what a replica would, once a period has passed.
func (f *fixture) cleanUp(period time.Duration) {
	f.t.Helper()
	f.wait(period)
	require.NoError(f.t, f.Trim(f.RetentionStart(f.EndOffset())))
	require.NoError(f.t, f.Compact(f.t.Context(), f.EndOffset(), f.EndOffset(), 1<<20))
}

func TestEachCleanupPolicyRemovesOnlyWhatItShould(t *testing.T) {
	for name, c := range map[string]struct {
		policy      settings.Values
		young, aged []string
	}{
		"delete":         {settings.Values{}, []string{"a=1", "a=2"}, nil},
		"compact":        {settings.Values{Compact: true}, []string{"a=2"}, []string{"a=2"}},
		"compact,delete": {settings.Values{Compact: true, AlsoDelete: true}, []string{"a=2"}, nil},
		"none":           {settings.Values{KeepAll: true}, []string{"a=1", "a=2"}, []string{"a=1", "a=2"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1000)
			f.configure(func(s *settings.Values) {
				s.Compact, s.AlsoDelete, s.KeepAll = c.policy.Compact, c.policy.AlsoDelete, c.policy.KeepAll
				s.SegmentTime, s.RetentionTime = time.Minute, time.Hour
			})
			f.put(batchOf("a=1"), batchOf("a=2"))
			f.cleanUp(time.Minute)
			require.Equal(t, c.young, f.records())
			f.cleanUp(time.Hour)
			require.Equal(t, c.aged, f.records())
		})
	}
}

func TestMergedSegmentsStillExpire(t *testing.T) {
	// The segments are so small that compaction would merge them all.
	f := newFixture(t, 1<<20)
	f.configure(func(s *settings.Values) {
		s.Compact, s.AlsoDelete, s.RetentionTime, s.MaxCompactionLag = true, true, 10*time.Hour, settings.AtMost(1)
	})
	for hour := range 50 {
		f.put(batchOf(fmt.Sprintf("%d=v", hour)))
		f.cleanUp(time.Hour)
		require.GreaterOrEqual(t, len(f.records()), min(hour+1, 9), "a record went before its time")
		require.LessOrEqual(t, len(f.records()), 20, "a record stayed for twice its time")
		require.LessOrEqual(t, len(f.files(segmentSuffix)), 4, "nothing was merged")
	}
}

func TestACompactedLogIsCutToItsRetentionSize(t *testing.T) {
	f := newFixture(t, 1000)
	f.configure(func(s *settings.Values) { s.Compact, s.AlsoDelete, s.RetentionBytes = true, true, 3000 })
	for key := range 100 {
		f.put(batchOf(fmt.Sprintf("%d=%0100d", key, 0)))
		f.cleanUp(time.Second)
	}
	require.InDelta(t, 3800, f.Bytes(), 800)
}

func TestCompactionLeavesYoungRecordsAndWhatTheyHide(t *testing.T) {
	f := newCompacted(t, 1000)
	f.configure(func(s *settings.Values) { s.MinCompactionLag = time.Hour })
	f.put(batchOf("a=1"), batchOf("a=2"), batchOf("b=1"))
	f.cleanUp(59 * time.Minute)
	f.put(batchOf("a=3"), batchOf("a=4"), batchOf("b="))
	f.reopen()
	f.cleanUp(0)
	require.Len(t, f.records(), 6)
	f.cleanUp(2 * time.Minute)
	require.Equal(t, []string{"a=2", "b=1", "a=3", "a=4", "b="}, f.records())
	f.cleanUp(time.Hour)
	require.Equal(t, []string{"a=4", "b="}, f.records())
}

func TestALagThatIsRaisedLaterTakesNothingBack(t *testing.T) {
	f := newCompacted(t, 1)
	f.put(batchOf("a=1"), batchOf("a="))
	f.cleanUp(time.Minute)
	f.wait(30 * time.Minute)
	f.put(batchOf("b=1"), batchOf("b=2"))
	f.cleanUp(time.Minute)
	// The tombstone falls due in a pass that ends below the cleaned offset.
	f.configure(func(s *settings.Values) { s.MinCompactionLag = time.Hour })
	f.cleanUp(30 * time.Minute)
	require.Equal(t, []string{"b=2"}, f.records())
	require.Equal(t, []int64{2, 4}, []int64{f.PurgedOffset(), f.manifest.cleanedOffset})
}

func TestNoRecordWaitsLongerThanTheMaxLagForCompaction(t *testing.T) {
	f := newFixture(t, 1<<20)
	f.configure(func(s *settings.Values) {
		s.Compact, s.MaxCompactionLag = true, settings.AtMost(time.Hour.Milliseconds())
	})
	f.put(batchOf("secret=1"), batchOf(fmt.Sprintf("large=%010000d", 0)))
	f.cleanUp(2 * time.Hour)
	// Too little is new for a pass to pay, and a trickle keeps the segment's last write recent.
	f.put(batchOf("secret="))
	f.cleanUp(59 * time.Minute)
	f.put(batchOf("other=1"))
	require.Contains(t, f.records(), "secret=1")
	f.cleanUp(2 * time.Minute)
	require.NotContains(t, f.records(), "secret=1")
}

func TestAnIdentityHasSettingsOfLevel2OnlyInADirectoryOfThatLevel(t *testing.T) {
	f := newFixture(t, 1000)
	stored := func() (settings.Values, int) {
		data, err := readFile(f.disk, f.pathOf(identityName))
		require.NoError(t, err)
		id, err := parseIdentity(data)
		require.NoError(t, err)
		return id.Settings, unseal(data, kindIdentity).version
	}
	f.configure(func(s *settings.Values) { s.KeepAll, s.RetentionTime = true, time.Hour })
	values, version := stored()
	require.Equal(t, testIdentity(1000).Settings, values, "the nearest that removes no more")
	require.Equal(t, 1, version)

	require.NoError(t, f.dir.RaiseFeatureLevel(feature.Level2))
	require.NoError(t, f.Configure(f.id))
	values, version = stored()
	require.Equal(t, f.id.Settings, values)
	require.Equal(t, 2, version)
}

func TestPartitionsTakeTurnsAtWorkThatWaitsForTheDisk(t *testing.T) {
	const tickMillis, ticks, partitions = 500, 20, 100
	var dueAt [ticks]int
	for index := range int32(partitions) {
		l := Log{partition: codec.PartitionID{Topic: codec.TopicID{9}, Index: index}}
		for tick := range int64(ticks) {
			if l.turnCame(ticks*tickMillis*time.Millisecond, tick*tickMillis, (tick+1)*tickMillis) {
				dueAt[tick]++
			}
		}
	}
	require.Equal(t, slices.Repeat([]int{partitions / ticks}, ticks), dueAt[:])
}
