package settings_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/settings"
)

const largestLong = "9223372036854775807"

// changesOf takes NAME=VALUE to set a config, and a bare name to delete it.
func changesOf(lines ...string) (changes []codec.ConfigChange) {
	for _, line := range lines {
		name, value, isSet := strings.Cut(line, "=")
		changes = append(changes, codec.ConfigChange{Name: name, Value: value})
		if !isSet {
			changes[len(changes)-1].Op = codec.ConfigDelete
		}
	}
	return changes
}

func configured(t *testing.T, lines ...string) settings.Values {
	t.Helper()
	values, err := settings.ApplyConfigs(settings.Defaults(3), 3, changesOf(lines...))
	require.NoError(t, err)
	return values
}

// reported returns NAME=VALUE for each config that is reported as set.
func reported(values settings.Values) (lines []string) {
	for _, d := range settings.Describe(values, 3) {
		if d.Set {
			lines = append(lines, d.Name+"="+d.Value)
		}
	}
	return lines
}

// exported returns the configs that a real Kafka gives to a new topic.
func exported(t testing.TB, release string) []string {
	text, err := os.ReadFile("testdata/kafka-" + release + ".txt")
	require.NoError(t, err)
	return strings.Fields(string(text))
}

func TestADefinitionExportedFromKafkaAppliesAtEveryLevel(t *testing.T) {
	for _, release := range []string{"3.9", "4.4"} {
		lines := exported(t, release)
		require.ElementsMatch(t, lines, reported(configured(t, lines...)))

		set, reset, err := settings.Translate(settings.Defaults(3), 3, changesOf(lines...))
		require.NoError(t, err)
		require.Empty(t, reset)
		require.Equal(t, map[string]string{
			"min-isr": "1", "cleanup": "delete", "retention-time": "7d", "retention-bytes": "unlimited",
			"segment-bytes": "1GiB", "segment-time": "7d", "tombstone-time": "1d", "max-batch-bytes": "1048588B",
		}, set)
	}
}

func TestATopicHasKafkasConfigsAndTheirDefaultsButForFive(t *testing.T) {
	kafkas, differing := exported(t, "4.4"), []string(nil)
	described := settings.Describe(settings.Defaults(3), 3)
	require.Len(t, described, len(kafkas))
	for _, d := range described {
		require.False(t, d.Set)
		if !slices.Contains(kafkas, d.Name+"="+d.Value) {
			differing = append(differing, d.Name)
		}
	}
	require.Equal(t, []string{"max.message.bytes", "message.timestamp.after.max.ms", "min.insync.replicas", "segment.bytes", "segment.ms"}, differing)
	require.True(t, slices.IsSortedFunc(settings.Configs, func(a, b settings.Config) int { return strings.Compare(a.Name, b.Name) }))
}

func TestAConfigIsReportedBackAndActsAsNearlyAsItCan(t *testing.T) {
	for _, c := range [][3]string{
		{"retention.ms=60000", "retention-time", "1m"}, {"retention.ms=-1", "retention-time", "unlimited"}, {"retention.bytes=-7", "retention-bytes", "unlimited"},
		{"retention.ms=" + largestLong, "retention-time", "106751d23h47m16s854ms"}, {"retention.bytes=" + largestLong, "retention-bytes", largestLong + "B"},
		{"segment.bytes=2147483647", "segment-bytes", "1GiB"}, {"segment.bytes=14", "segment-bytes", "1KiB"}, {"min.insync.replicas=5", "min-isr", "3"},
		{"max.message.bytes=100", "max-batch-bytes", "100B"}, {"max.message.bytes=2147483647", "max-batch-bytes", "64MiB"},
		{"cleanup.policy=delete,compact", "cleanup", "compact,delete"}, {"cleanup.policy=", "cleanup", "none"},
		{"message.timestamp.type=LogAppendTime", "timestamp-type", "append"}, {"message.timestamp.after.max.ms=0", "timestamp-max-ahead", "0s"},
		{"max.compaction.lag.ms=1000", "max-compaction-lag", "1s"}, {"max.compaction.lag.ms=9223372036854775806", "max-compaction-lag", ""},
	} {
		values := configured(t, c[0])
		require.Equal(t, []string{c[0]}, reported(values))
		require.Equal(t, c[2], settings.Format(values)[c[1]], c[0])
		name, _, _ := strings.Cut(c[0], "=")
		require.Equal(t, settings.Defaults(3), configured(t, c[0], name), "deleting %s", name)
	}
}

// Each pair was tried on Kafka 4.4.
func TestValuesAreReportedInKafkasSpelling(t *testing.T) {
	for given, want := range map[string]string{
		"cleanup.policy=compact, delete": "compact,delete", "cleanup.policy=delete,delete": "delete", "cleanup.policy= ": "",
		"preallocate= TRUE": "true", "retention.ms=+05": "5", "compression.type= zstd ": "zstd", "leader.replication.throttled.replicas=0:1, 1:2": "0:1,1:2",
		"min.cleanable.dirty.ratio=1e-4": "1.0E-4", "min.cleanable.dirty.ratio=1f": "1.0", "leader.replication.throttled.replicas=*": "*",
	} {
		name, _, _ := strings.Cut(given, "=")
		require.Equal(t, []string{name + "=" + want}, reported(configured(t, given)))
	}
}

func TestRefusedConfigsSayWhy(t *testing.T) {
	for lines, says := range map[string]string{
		"retention-time=1d": "not a topic config", "retention.ms=1h": "whole number from -1", "segment.bytes=2147483648": "to 2147483647",
		"cleanup.policy=Compact": `"compact"`, "cleanup.policy=compact,": `"compact"`, "compression.type=none": "uncompressed", "compression.gzip.level=0": "or -1",
		"min.cleanable.dirty.ratio=1.1": "0 to 1", "preallocate=1": "true or false", "leader.replication.throttled.replicas=*,0:1": "PARTITION:BROKER",
		"message.timestamp.type=\x1b[2J": `\x1b`, "min.compaction.lag.ms=2 max.compaction.lag.ms=1": "is above",
		"unclean.leader.election.enable=TRUE": "topic recover", "remote.storage.enable=true": "fill the disks",
		"max.decompressed.message.bytes=1000000": "promised", "message.format.version=0.10.2-IV0": "could not read",
		strings.Repeat("flush.ms=1 ", 65): "at most once",
	} {
		_, err := settings.ApplyConfigs(settings.Defaults(3), 3, changesOf(strings.Fields(lines)...))
		require.ErrorIs(t, err, errcode.InvalidSetting, lines)
		require.ErrorContains(t, err, says)
	}
	_, err := settings.Apply(configured(t, "max.compaction.lag.ms=1000"), 3, map[string]string{settings.MinCompactionLag: "2s"}, nil)
	require.ErrorContains(t, err, "is above")
}

func TestTheOldBoundOnTimestampsFillsInForTheNewOnes(t *testing.T) {
	lines := []string{"message.timestamp.after.max.ms=5", "message.timestamp.difference.max.ms=9", "message.timestamp.before.max.ms=" + largestLong}
	values := configured(t, lines...)
	require.Equal(t, []settings.Bound{settings.AtMost(9), settings.AtMost(5)}, []settings.Bound{values.TimestampBefore, values.TimestampAfter})
	values = configured(t, append(lines, "message.timestamp.difference.max.ms")...)
	require.Equal(t, []settings.Bound{{}, settings.AtMost(5)}, []settings.Bound{values.TimestampBefore, values.TimestampAfter})
}

func TestASettingReplacesWhatItsConfigStated(t *testing.T) {
	values, err := settings.Apply(configured(t, "segment.bytes=2147483647", "min.insync.replicas=5"), 3,
		map[string]string{settings.SegmentBytes: "256MiB"}, []string{settings.MinISR})
	require.NoError(t, err)
	require.Equal(t, []string{"segment.bytes=268435456"}, reported(values))
}

func TestLevel1RefusesOnlyWhatWouldNotBeInForce(t *testing.T) {
	for _, line := range []string{
		"cleanup.policy=compact,delete", "cleanup.policy=", "min.compaction.lag.ms=1", "max.compaction.lag.ms=1", "message.timestamp.type=LogAppendTime",
		"message.timestamp.before.max.ms=0", "message.timestamp.after.max.ms=1", "message.timestamp.difference.max.ms=1",
	} {
		_, _, err := settings.Translate(settings.Defaults(3), 3, changesOf(line))
		require.ErrorIs(t, err, errcode.FeatureLevelTooLow, line)
	}
	values, err := configured(t, "flush.ms=1", "cleanup.policy=compact").At(feature.Level1)
	require.NoError(t, err)
	require.Equal(t, feature.Level1, values.Level())
	require.Equal(t, []string{"cleanup.policy=compact"}, reported(values))

	set, reset, err := settings.Translate(values, 3, changesOf("cleanup.policy", "min.compaction.lag.ms", "flush.ms", "min.insync.replicas=9"))
	require.NoError(t, err)
	require.Equal(t, map[string]string{settings.MinISR: "3"}, set)
	require.Equal(t, []string{settings.Cleanup}, reset)
}

func TestDisksThatDisagreeKeepTheMostAndReportTheTruth(t *testing.T) {
	for _, c := range [][3]string{
		{"cleanup.policy=compact,delete", "cleanup.policy=compact", "cleanup.policy=compact"},
		{"cleanup.policy=compact,delete retention.ms=5", "retention.ms=9", "retention.ms=9"},
		{"cleanup.policy=compact retention.ms=5", "retention.ms=5", "retention.ms=-1"},
		{"cleanup.policy=", "cleanup.policy=compact,delete", "cleanup.policy="},
		{"min.compaction.lag.ms=5 max.compaction.lag.ms=6", "max.compaction.lag.ms=2", "max.compaction.lag.ms=6 min.compaction.lag.ms=5"},
		{"message.timestamp.type=LogAppendTime message.timestamp.difference.max.ms=1", "flush.ms=1", "flush.ms=1"},
	} {
		a, b := configured(t, strings.Fields(c[0])...), configured(t, strings.Fields(c[1])...)
		require.Equal(t, strings.Fields(c[2]), reported(settings.KeepingMost(a, b)))
		require.Equal(t, settings.KeepingMost(a, b), settings.KeepingMost(b, a))
		require.Equal(t, a, settings.KeepingMost(a, a))
	}
	require.Equal(t, time.Duration(settings.Unlimited), configured(t, "cleanup.policy=").ForLevel1().RetentionTime)
}

func TestTheManualListsEveryConfig(t *testing.T) {
	manual, err := os.ReadFile("../../docs/topic-configs.md")
	require.NoError(t, err)
	sections, rows := strings.Split(string(manual), "\n## "), 0
	requireRow := func(heading, row string) {
		rows++
		i := slices.IndexFunc(sections, func(section string) bool { return strings.HasPrefix(section, heading+"\n") })
		require.True(t, i >= 0 && strings.Contains(sections[i], row+"\n"), "%q lacks the row:\n%s", heading, row)
	}
	for _, c := range settings.Configs {
		switch {
		case c.Setting != "":
			requireRow("Configs that work", fmt.Sprintf("| `%s` | `%s` | %s |", c.Name, c.Setting, c.Note))
		case c.Name == "message.timestamp.difference.max.ms":
			requireRow("Configs that work", fmt.Sprintf("| `%s` | | %s |", c.Name, c.Note))
		default:
			requireRow("Configs that are only reported back", fmt.Sprintf("| `%s` | %s |", c.Name, c.Note))
		}
		if c.Refusal != "" {
			requireRow("Values that are refused", fmt.Sprintf("| `%s` | %s |", c.Name, c.Refusal))
		}
	}
	require.Equal(t, rows, strings.Count(string(manual), "\n| `"), "the manual has a row that the code lacks")
}

func FuzzAcceptedConfigsAreStoredAndReadBack(f *testing.F) {
	for _, change := range changesOf(slices.Concat(exported(f, "3.9"), exported(f, "4.4"))...) {
		f.Add(change.Name, int8(codec.ConfigSet), change.Value)
	}
	f.Add("retention.bytes", int8(codec.ConfigSet), largestLong)
	f.Add("retention.ms", int8(codec.ConfigSet), largestLong)
	f.Add("cleanup.policy", int8(codec.ConfigAppend), "compact")
	f.Add("cleanup.policy", int8(codec.ConfigSubtract), "delete")
	f.Fuzz(func(t *testing.T, name string, op int8, value string) {
		values, err := settings.ApplyConfigs(settings.Defaults(3), 3, []codec.ConfigChange{{Name: name, Op: codec.ConfigOp(op), Value: value}})
		if err != nil {
			require.ErrorIs(t, err, errcode.InvalidSetting)
			return
		}
		var stored settings.Values
		data, err := json.Marshal(values)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &stored))
		require.Equal(t, values, stored)
		again := configured(t, reported(values)...)
		require.Equal(t, settings.Format(values), settings.Format(again))
		require.Equal(t, reported(values), reported(again))

		// Below level 2 the same reaches the controller as settings.
		if set, reset, err := settings.Translate(settings.Defaults(3), 3, changesOf(reported(values)...)); err == nil && values.MaxBatchBytes >= 1024 {
			translated, err := settings.Apply(settings.Defaults(3), 3, set, reset)
			require.NoError(t, err)
			require.Equal(t, values.ForLevel1(), translated.ForLevel1())
		}
	})
}
