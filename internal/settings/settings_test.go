package settings_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

func set(name, value string) (settings.Values, error) {
	return settings.Apply(settings.Defaults(3), 3, map[string]string{name: value}, nil)
}

func TestDefaults(t *testing.T) {
	require.Equal(t, map[string]string{
		"min-isr": "2", "cleanup": "delete", "retention-time": "7d", "retention-bytes": "unlimited",
		"segment-bytes": "256MiB", "segment-time": "1d", "tombstone-time": "1d", "max-batch-bytes": "16MiB",
	}, settings.Format(settings.Defaults(3)))
	require.EqualValues(t, 1, settings.Defaults(1).MinISR)
}

func TestValuesTakeUnits(t *testing.T) {
	for _, c := range [][3]string{
		{"retention-time", "1500ms", "1s500ms"}, {"retention-time", "48h", "2d"}, {"retention-time", "-1", "unlimited"},
		{"retention-bytes", " Unlimited\r", "unlimited"}, {"retention-bytes", "1.5GiB", "1536MiB"}, {"retention-bytes", "1MB", "1000000B"},
		{"segment-bytes", "1024", "1KiB"}, {"segment-bytes", "64 mib", "64MiB"}, {"cleanup", "Compact", "compact"}, {"tombstone-time", "0", "0s"},
		{"cleanup", "delete, compact", "compact,delete"}, {"cleanup", "none", "none"}, {"timestamp-type", "append", "append"}, {"min-compaction-lag", "60m", "1h"},
		{"timestamp-max-ahead", "0", "0s"}, {"timestamp-max-behind", "1w", "7d"}, {"max-compaction-lag", "unlimited", ""},
	} {
		values, err := set(c[0], c[1])
		require.NoError(t, err)
		require.Equal(t, c[2], settings.Format(values)[c[0]])
	}
}

func TestBadValuesSayWhatIsWanted(t *testing.T) {
	for _, c := range [][3]string{
		{"retention", "7d", "retention-time"}, {"retention-time", "7", "such as 7d"}, {"retention-time", "-2d", "such as 7d"},
		{"retention-time", "999y", "such as 7d"}, {"retention-bytes", "9EiB", "such as 64MiB"}, {"segment-bytes", "1023", "at least 1KiB"},
		{"segment-bytes", "-1", "such as 64MiB"}, {"max-batch-bytes", "5GiB", "at most 64MiB"}, {"min-isr", "0", "at least 1"},
		{"retention-bytes", "1,5GiB", "such as 64MiB"},
		{"min-isr", "4", "replica count 3"}, {"cleanup", "compact,none", `"compact,delete" or "none"`}, {"cleanup", "\x1b[2J", `\x1b`},
		{"retention.ms", "1", "use retention-time"}, {"max-compaction-lag", "0", "at least 1ms"}, {"timestamp-type", "", `"create" or "append"`},
	} {
		_, err := set(c[0], c[1])
		require.ErrorIs(t, err, errcode.InvalidSetting, c)
		require.ErrorContains(t, err, c[2])
	}
}

func FuzzAcceptedSettingsReadBack(f *testing.F) {
	for name, value := range settings.Format(settings.Defaults(3)) {
		f.Add(name, value)
	}
	f.Add("cleanup", "delete,compact")
	f.Add("timestamp-max-ahead", "1h")
	f.Add("retention-bytes", "9007199254740993")
	f.Fuzz(func(t *testing.T, name, value string) {
		values, err := set(name, value)
		if err != nil {
			require.ErrorIs(t, err, errcode.InvalidSetting)
			return
		}
		again, err := settings.Apply(settings.Values{}, 3, settings.Format(values), nil)
		require.NoError(t, err)
		again.Stated = values.Stated
		require.Equal(t, values, again)
	})
}
