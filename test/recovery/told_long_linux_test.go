//go:build long

package recovery

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/test/harness"
)

func TestAlertsOfCertificates(t *testing.T) {
	t.Parallel()
	issue := func(lifetime time.Duration) certs.Files {
		dir := t.TempDir()
		_, err := certs.Write(dir, certs.Order{Hosts: []string{"127.0.0.1"}, Validity: lifetime})
		require.NoError(t, err)
		return certs.In(dir, "broker")
	}
	used := issue(time.Hour)
	renew := func(with certs.Files) {
		require.NoError(t, os.Rename(with.Cert, used.Cert))
		require.NoError(t, os.Rename(with.Key, used.Key))
	}
	broker := harness.NewBroker(t, harness.BrokerOptions{Flags: []string{"--listen", "tls://" + harness.NewAddr(t), "--tls-cert", used.Cert, "--tls-key", used.Key}})
	o := operator{t, broker.Addr()}
	require.EqualValues(t, "critical", o.awaitFinding("certificate-expiring", "expires in (1h0m|5).* => Renew it").Severity)
	renew(issue(48 * time.Hour))
	require.EqualValues(t, "warning", o.awaitFinding("certificate-expiring", "expires in 4[78]h").Severity)

	require.NoError(t, os.WriteFile(used.Cert, []byte("garbage"), 0o600))
	o.awaitFinding("certificate-not-loaded", "would not start")
	awaitLog(t, broker, "loaded new TLS files", "cannot load the TLS files")
	renew(issue(365 * 24 * time.Hour))
	o.awaitAllWell()
}

func TestEveryBrokerLogsAMove(t *testing.T) {
	t.Parallel()
	cluster, o := startCluster(t)
	o.run("topic create orders --replicas 1")
	o.produce("orders", 0, 0, 100)
	from := o.describe("orders").Partitions[0].Leader
	to := cluster.Broker(from%3 + 1)
	o.run(fmt.Sprintf("topic move orders --partition 0 --to %d --wait", to.ID()))
	for _, broker := range cluster.Brokers {
		awaitLog(t, broker, fmt.Sprintf(`moves finished.* which=orders/0 first="from brokers \[%d\] to \[%d\]"`, from, to.ID()))
	}
	o.awaitAllWell()
}
