package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTopicLifecycle(t *testing.T) {
	sh := newShell(t)
	require.JSONEq(t, "[]", sh.ok("topic list --json"))
	created := sh.ok("topic create orders --set segment-bytes=64MiB")
	for _, setting := range []string{"min-isr +1", "cleanup +delete", "retention-time +7d", "retention-bytes +unlimited", "segment-bytes +64MiB", "max-batch-bytes"} {
		require.Regexp(t, setting, created)
	}
	sh.refused(1, "exists", "", "topic create orders")
	require.Equal(t, created, sh.ok("topic create orders --partitions 9 --if-not-exists"))

	sh.ok("topic alter orders --partitions 2 --set retention-time=36h")
	sh.feed(numbered(0, 10), "produce orders --partition 1")
	described := parseJSON[struct {
		Name       string
		Settings   map[string]string
		Partitions []map[string]any
	}](t, sh.ok("topic describe orders --json"))
	require.Equal(t, "orders", described.Name)
	require.Equal(t, "1d12h", described.Settings["retention-time"])
	require.Len(t, described.Partitions, 2)
	require.Subset(t, described.Partitions[1], map[string]any{
		"partition": 1.0, "leader": 1.0, "leader_epoch": 0.0, "replicas": []any{1.0}, "isr": []any{1.0}, "start_offset": 0.0, "high_watermark": 10.0,
	})
	require.Positive(t, described.Partitions[1]["bytes"])
	require.Regexp(t, `(?m)^1 +1 +0 +1 +1 +0 +10 +10 `, sh.ok("topic describe orders"))
	require.Regexp(t, `(?m)^orders +2 +1 `, sh.ok("topic list"))
	require.Regexp(t, "retention-time +7d", sh.ok("topic alter orders --reset retention-time"))

	altered := sh.ok("topic alter orders --set cleanup=delete,compact --set min-compaction-lag=1h --set timestamp-type=append")
	require.Regexp(t, "(?s)cleanup +compact,delete.*min-compaction-lag +1h.*timestamp-type +append", altered)
	sh.refused(1, "key", "no key\n", "produce orders")

	sh.ok("topic delete orders")
	sh.ok("topic create orders --partitions 2")
	require.Empty(t, sh.ok("consume orders"))
}

func TestBadTopicRequestsChangeNothing(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create orders --partitions 2")
	before := sh.ok("topic list --json")
	for _, name := range []string{"", "..", "a/b", "a b", "\x1b[2J", strings.Repeat("n", 250)} {
		sh.refused(1, "1 to 249", "", "topic create", name)
	}
	for command, cause := range map[string]string{
		"topic create a --replicas 3":                  "broker",
		"topic create a --min-isr 2":                   "min-isr",
		"topic create a --set colour=red":              "colour",
		"topic alter orders --set retention-time=week": "7d",
		"topic alter orders --partitions 1":            "partition",
		"topic trim orders --before 5":                 "out of range",
		"topic trim orders --before end --partition 2": "no partition 2",
		"produce orders --partition 2":                 "no partition 2",
		"consume orders --partition 2":                 "no partition 2",
	} {
		sh.refused(1, cause, "", command)
	}
	for _, command := range []string{"topic describe", "topic delete", "topic alter --partitions 3", "topic trim --before end", "produce", "consume", "consume --group g"} {
		require.Contains(t, sh.refused(1, "unknown topic", "line\n", command, "missing"), "missing")
	}
	require.Equal(t, before, sh.ok("topic list --json"))
}

func TestTrimHoldsAcrossACrash(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	sh.feed(numbered(0, 100), "produce events")
	require.JSONEq(t, `[{"partition": 0, "start_offset": 80}]`, sh.ok("topic trim events --before -20 --json"))
	require.NoError(t, sh.broker.Restart(sh.context()))
	require.Equal(t, numbered(80, 100), sh.ok("consume events"))
	sh.refused(1, "starts at 80 and ends at 100", "", "consume events --from 79")
	sh.refused(1, "starts at 80 and ends at 100", "", "consume events --from 101")
}
