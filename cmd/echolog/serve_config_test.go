//go:build !windows

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func configure(t *testing.T, file string, variables map[string]string, args ...string) (*serveOptions, error) {
	path := filepath.Join(t.TempDir(), "broker.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	options := addServeFlags(flags)
	require.NoError(t, flags.Parse(append(args, "--config", path)))
	return options, completeFlags(flags, func(name string) string { return variables[name] })
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	options, err := configure(t, "broker-id: 3\ndata-dir: file\nreplica-lag: 3s\nlisten: [c:1]\nadvertise: [c:2]\n",
		map[string]string{"ECHOLOG_BROKER_ID": "2", "ECHOLOG_DATA_DIR": "variable\r", "ECHOLOG_LISTEN": "b:1", "ECHOLOG_ADVERTISE": "b:2, b:3"},
		"--broker-id", "1", "--listen", "a:1", "--listen", "a:2")
	require.NoError(t, err)
	require.EqualValues(t, 1, options.server.BrokerID)
	require.Equal(t, "variable", options.server.DataDir)
	require.Equal(t, 3*time.Second, options.server.ReplicaLag)
	require.Equal(t, 6*time.Second, options.server.SessionTimeout)
	require.Equal(t, []string{"a:1", "a:2"}, options.server.Listen)
	require.Equal(t, []string{"b:2", "b:3"}, options.server.Advertise)
}

func TestConfigFileAsUsersSaveIt(t *testing.T) {
	const plain = "listen:\n  - a:1\n  - b:1\nzookeeper: z1:2181,z2:2181/echolog\nmemory: 1GiB\npprof: true\nlog-level: debug\n"
	want, err := configure(t, plain, nil)
	require.NoError(t, err)
	require.Equal(t, []string{"a:1", "b:1"}, want.server.Listen)
	require.EqualValues(t, 1<<30, want.server.MemoryBytes)
	require.True(t, want.server.Pprof)
	for text, retention := range map[string]time.Duration{"30d": 30 * 24 * time.Hour, "unlimited": -1} {
		got, err := configure(t, "offsets-retention: "+text, nil)
		require.NoError(t, err)
		require.Equal(t, retention, got.server.OffsetsRetention)
	}

	for name, file := range map[string]string{
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"byte order mark": "\uFEFF" + plain,
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
		"document marks":  "# broker\n\n---\n" + plain + "---\n",
		"other spellings": "LISTEN: a:1, b:1\nZooKeeper: [z1:2181, z2:2181/echolog]\nMemory: 1 gib\npprof: Yes\nlog_level: 'DEBUG'",
	} {
		got, err := configure(t, file, nil)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestConfigErrorsNameLineAndCause(t *testing.T) {
	for file, cause := range map[string]string{
		"\ndata-dri: x":                  `line 2: unknown key "data-dri"`,
		"config: other.yaml":             "unknown key",
		"broker-id: 1\nBroker_ID: 2":     "line 2: broker-id is already set on line 1",
		"broker-id: 0":                   "from 1 up",
		"broker-id: 4294967297":          "too large",
		"broker-id: [1, 2]":              "one value",
		"session-timeout: 6":             "with its unit",
		"memory: 1,5GiB":                 "give a size",
		"pprof: maybe":                   "true or false",
		"offsets-retention: 0s":          "or unlimited",
		"zookeeper:":                     "value is missing",
		"listen: {host: a}":              "one value or a list",
		"```yaml\npprof: true\n```":      "plain YAML",
		"data-dir=x":                     `"key: value"`,
		"a: b\n\tc: d":                   "line 2",
		strings.Repeat("#", 1<<20) + "#": "larger than the limit",
	} {
		_, err := configure(t, file, nil)
		require.ErrorContains(t, err, cause, "%.40s", file)
	}
	_, err := configure(t, "", map[string]string{"ECHOLOG_BROKER_ID": "two"})
	require.ErrorContains(t, err, `ECHOLOG_BROKER_ID: "two"`)
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte("listen: &a [a:1]\nadvertise: *a\nbroker-id: 2\npprof: on\nreplica-lag: 1d\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
		options := addServeFlags(flags)
		if applyConfig(flags, content) == nil {
			require.Positive(t, options.server.BrokerID)
			require.Positive(t, options.server.MemoryBytes)
			require.GreaterOrEqual(t, options.server.ReplicaLag, time.Duration(0))
		}
	})
}

func TestAScrubRateOfZeroTurnsTheScrubOff(t *testing.T) {
	for file, want := range map[string]int64{"": 8 << 20, "scrub-rate: 0\n": -1, "scrub-rate: 1MiB\n": 1 << 20} {
		options, err := configure(t, file, nil)
		require.NoError(t, err)
		require.Equal(t, want, options.server.ScrubRate, file)
	}
	_, err := configure(t, "", map[string]string{"ECHOLOG_SCRUB_RATE": "-1"})
	require.ErrorContains(t, err, "0 for none")
}

func TestACacheWindowOfZeroLeavesThePageCacheAlone(t *testing.T) {
	for file, want := range map[string]int64{"": 2 << 30, "cache-window: 0\n": -1, "cache-window: 16GiB\n": 16 << 30} {
		options, err := configure(t, file, nil)
		require.NoError(t, err)
		require.Equal(t, want, options.server.CacheWindowBytes, file)
	}
}
