package storage

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

// stageMirrored stages one record at from+5, with a gap on each side of it.
func (f *fixture) stageMirrored(from int64, record string) error {
	b, span := batchOf(record), codec.MirrorSpan{From: from, Until: from + 10}
	b.Stamp(from+5, 0)
	_, err := span.Admit(b)
	require.NoError(f.t, err)
	_, err = f.StageMirrored(span.AppendFilled(nil, b), f.epoch)
	return err
}

func TestALogKnowsWhetherItEndsWithAMirrorsBatch(t *testing.T) {
	for name, event := range map[string]func(*fixture) *fixture{
		"kill":    func(f *fixture) *fixture { f.reopen(); return f },
		"restart": func(f *fixture) *fixture { f.restart(); return f },
		"silence": func(f *fixture) *fixture { f.wait(2 * producerExpiry); return f },
		"copy":    (*fixture).copied,
		"trim of all, and a copy": func(f *fixture) *fixture {
			require.NoError(f.t, f.Trim(f.EndOffset()))
			f.reopen()
			return f.copied()
		},
		"compaction, and a copy": func(f *fixture) *fixture {
			f.configure(func(v *settings.Values) { v.Compact = true })
			f.wait(f.id.Settings.SegmentTime)
			require.NoError(f.t, f.Compact(f.t.Context(), f.EndOffset(), 0, 1<<20))
			require.Less(f.t, len(f.records()), 3)
			return f.copied()
		},
	} {
		for _, intruded := range []bool{false, true} {
			f := newFixture(t, 1024)
			for from := int64(0); from < 400; from += 10 {
				require.NoError(t, f.stageMirrored(from, "key=value"))
			}
			require.ErrorIs(t, f.stageMirrored(390, "key=again"), errcode.OutOfOrderSequence)
			require.ErrorIs(t, f.stageMirrored(401, "key=early"), errcode.OutOfOrderSequence)
			if f.put(); intruded {
				f.put(batchOf("key=mine"))
			}
			f = event(f)
			if err := f.stageMirrored(f.EndOffset(), "key=next"); intruded {
				require.ErrorIs(t, err, errcode.WrittenByOthers, name)
			} else {
				require.NoError(t, err, name)
			}
		}
	}
}

func TestABatchThatIsOnlyStagedShutsAMirrorOut(t *testing.T) {
	f := newFixture(t, 1024)
	require.NoError(t, f.stageMirrored(0, "a"))
	_, _, err := f.Stage(batchOf("mine"), f.epoch)
	require.NoError(t, err)
	require.ErrorIs(t, f.stageMirrored(11, "b"), errcode.WrittenByOthers)
}
