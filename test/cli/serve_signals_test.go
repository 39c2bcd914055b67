package cli_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

func awaitLogged(t *testing.T, broker *harness.Broker, pattern string) {
	t.Helper()
	require.Eventually(t, func() bool { return regexp.MustCompile(pattern).MatchString(broker.Log()) }, patience, pollInterval, pattern)
}

func TestSIGHUPReloadsTheLevelAndTheCertificates(t *testing.T) {
	t.Parallel()
	certs, secured := t.TempDir(), harness.NewAddr(t)
	local := shell{t: t}
	local.ok("certs", certs, "--host", "127.0.0.1")
	config := local.file("broker.yaml", "log-level: error\nmemory: 1100MiB\n")
	broker := harness.NewBroker(t, harness.BrokerOptions{Flags: []string{
		"--config", config, "--replica-lag", "7s", "--listen", "tls://" + secured,
		"--tls-cert", filepath.Join(certs, "broker.pem"), "--tls-key", filepath.Join(certs, "broker-key.pem"),
	}})
	sh := shell{t: t, broker: broker}
	reload := func(content, logged string) {
		require.NoError(t, os.WriteFile(config, []byte(content), 0o600))
		require.NoError(t, syscall.Kill(broker.PID(), syscall.SIGHUP))
		awaitLogged(t, broker, logged)
	}
	sh.ok("topic create before")

	// The command line beats the file, so replica-lag does not change.
	reload("log-level: info\nmemory: 1101MiB\nreplica-lag: 8s\npprof: yes\n", `need a restart" broker=1 settings=memory,pprof\n`)
	reload("log-levl: error\n", `cannot reload the configuration.*line 1: unknown key`)
	sh.ok("topic create after")
	awaitLogged(t, broker, "topic created.* topic=after")
	require.NotContains(t, broker.Log(), `msg="topic created" broker=1 topic=before`)

	// Only a reload on the signal writes this line: the broker's own polling has another.
	require.NoError(t, os.WriteFile(filepath.Join(certs, "broker.pem"), []byte("garbage"), 0o600))
	reload("memory: 1100MiB\n", "cannot reload a certificate; the one in force stays")
	local.ok("topic list --brokers", secured, "--tls-ca", filepath.Join(certs, "ca.pem"))
	require.Equal(t, 1, strings.Count(broker.Log(), "need a restart"))
}

func TestSystemdHearsOfStartAndStopAndVariablesAreChecked(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "notify")
	notices, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	defer notices.Close()
	require.NoError(t, notices.SetReadDeadline(time.Now().Add(patience)))
	next := func() string {
		notice := make([]byte, 4096)
		size, err := notices.Read(notice)
		require.NoError(t, err)
		return string(notice[:size])
	}
	broker := harness.NewBroker(t, harness.BrokerOptions{Environment: []string{
		"NOTIFY_SOCKET=" + path, "ECHOLOG_DATADIR=secret", "ECHOLOG_CHECK=true", "ECHOLOG_BROKERS=a:1", "ECHOLOG_MEMORY=64MiB",
	}})
	require.Equal(t, "READY=1\nSTATUS=serving on "+broker.Addr(), next())
	metrics, err := broker.Metrics(t.Context())
	require.NoError(t, err)
	build := regexp.MustCompile(`^echolog (\S+) (\S+) \S+ commit (\S+)\n$`).FindStringSubmatch(shell{t: t}.ok("version"))
	require.Contains(t, metrics, fmt.Sprintf(`echolog_build_info{commit=%q,go_version=%q,version=%q} 1`, build[3], build[2], build[1]))
	require.NoError(t, broker.Terminate(t.Context()))
	require.Contains(t, next(), "STOPPING=1")

	log := broker.Log()
	require.Contains(t, log, fmt.Sprintf("version=%s commit=%s", build[1], build[3]))
	require.Contains(t, log, "variable=ECHOLOG_DATADIR did_you_mean=ECHOLOG_DATA_DIR\n")
	require.Contains(t, log, "variable=ECHOLOG_CHECK\n")
	require.Equal(t, 2, strings.Count(log, "unknown variable"))
	require.NotContains(t, log, "secret")
}

func TestCheckFindsMistakesBesideARunningBroker(t *testing.T) {
	running := newShell(t).broker
	sh, unused := shell{t: t}, filepath.Join(t.TempDir(), "data")
	require.Contains(t, sh.run("", "serve --check --data-dir", running.DataDir(), "--listen", running.Addr()).Stderr, "is valid")
	sh.ok("serve --check --data-dir", unused, "--zookeeper", harness.NewAddr(t))
	require.NoDirExists(t, unused)

	sh.refused(2, "belongs to broker 1, not 2", "", "serve --check --broker-id 2 --data-dir", running.DataDir())
	for config, cause := range map[string]string{
		"require-auth: true\nadmin-password-file: missing.txt": "missing.txt",
		"check: true":                            "unknown key",
		"memory: 1MiB":                           "at least 12MiB",
		"listen: 0.0.0.0:9092":                   "wildcard",
		"listen: localhost\nadvertise: a:1":      "is not HOST:PORT",
		"metrics-listen: 9404":                   "is not HOST:PORT",
		"zookeeper: a:b":                         "ZooKeeper address",
		"zookeeper: a:1\npeer-listen: 0.0.0.0:1": "peer-advertise",
		"default-replicas: 3":                    "a single broker",
		"topic-defaults: {retention.ms: 1}":      "use retention-time",
		"topic-defaults: [min-isr=2]":            "above the replica count",
		"listen: tls://a:1\ntls-cert: missing.pem\ntls-key: missing.pem": "missing.pem",
	} {
		sh.refused(2, cause, "", "serve --check --data-dir", unused, "--config", sh.file("broker.yaml", config))
	}
}

func TestTopicCreateLeavesTheCountToTheBroker(t *testing.T) {
	t.Parallel()
	sh := shell{t: t, broker: harness.NewBroker(t, harness.BrokerOptions{Flags: []string{"--default-partitions", "3", "--topic-defaults", "retention-time=30d"}})}
	require.Regexp(t, `(?s)partitions +3\n.*retention-time +30d\n`, sh.ok("topic create orders"))
}
