package securing

import (
	"io"
	"log"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/certs"
	"github.com/echolog/echolog/test/harness"
)

func TestOneBroker(t *testing.T) {
	t.Parallel()
	r, steps := newReader(t, t.TempDir()), blocks(t, "One broker", "sh")
	require.Len(t, steps, 3)
	r.run(steps[0])
	r.serve(steps[1], 1)
	require.Contains(t, r.run(steps[2]), "hello\n")
	r.checkClientPort(r.address("127.0.0.1:9092"))
}

func TestClusters(t *testing.T) {
	t.Parallel()
	dir, steps := t.TempDir(), blocks(t, "A cluster", "sh")
	require.Len(t, steps, 3)
	newReader(t, dir).run(steps[0])
	secure := harness.NewAddr(t)
	_, port, _ := net.SplitHostPort(secure)
	settings := strings.NewReplacer("2281", port, "/etc/zookeeper", dir).Replace(blocks(t, "A cluster", "properties")[0])
	zooKeeper := harness.NewZooKeeper(t, harness.ZooKeeperOptions{Settings: settings + "secureClientPortAddress=127.0.0.1\n"})
	readerAt := func(t *testing.T, path string) *reader {
		r := newReader(t, dir)
		r.zooKeeper = map[string]string{"2181": zooKeeper.Addr() + path, "2281": secure + path}
		return r
	}

	t.Run("a new one", func(t *testing.T) {
		r := readerAt(t, "/new")
		for id := 1; id <= 3; id++ {
			r.serve(steps[1], id)
		}
		require.Contains(t, r.run(steps[2]), "hello\n")
		r.checkClientPort(r.address("broker2:9092"))
		r.checkInside(zooKeeper, "/new")

		// Over TLS too, a dead broker is evicted without a wait for its session.
		r.brokers[3].Kill()
		require.Eventually(t, func() bool { return strings.Contains(r.brokers[1].Log()+r.brokers[2].Log(), "evicted a broker") }, patience, 20*time.Millisecond)
	})
	t.Run("ZooKeeper with the wrong TLS", func(t *testing.T) { checkZooKeeperRefusals(t, filepath.Join(dir, "tls"), secure) })
	t.Run("a running one", func(t *testing.T) {
		r := readerAt(t, "/running")
		r.changeOver()
		r.checkClientPort(r.address("broker2:9094"))
		r.checkInside(zooKeeper, "/running")
	})
}

func (r *reader) changeOver() {
	t, steps := r.t, blocks(r.t, "A running cluster", "sh")
	require.Len(t, steps, 5)
	for id := 1; id <= 3; id++ {
		r.serve(steps[0], id)
	}
	plain := " --brokers " + strings.Join(r.all("9092"), ",")
	r.run("echolog topic create orders --partitions 3 --replicas 3" + plain)
	application := &load{t: t}
	application.start(client.Config{Brokers: r.all("9092")})
	roll := func(step, connection string) {
		for id := 1; id <= 3; id++ {
			r.serve(step, id)
			r.run("echolog cluster status --wait-healthy --timeout 1m" + connection)
			application.awaitProgress()
			require.NotRegexp(t, "level=ERROR|is cut off|would deny", r.brokers[1].Log()+r.brokers[2].Log()+r.brokers[3].Log())
		}
	}
	roll(steps[1], plain)
	roll(steps[2], plain)

	r.run(steps[3])
	trusted, err := certs.Read(certs.Files{CA: filepath.Join(r.dir, "tls/ca.pem")})
	require.NoError(t, err)
	application.stop()
	application.start(client.Config{Brokers: r.all("9094"), TLS: trusted.ClientConfig(), User: "shop", Password: r.secret("shop.txt")})
	roll(steps[4], "")
	application.stop()

	stored := strings.Fields(r.run("echolog consume orders 2>/dev/null"))
	require.ElementsMatch(t, application.records(), stored)
}

func (r *reader) refuses(command, reason string) {
	r.t.Helper()
	output, err := r.try(command)
	require.Error(r.t, err, "%s\n%s", command, output)
	require.Contains(r.t, output, reason, command)
}

func (r *reader) checkClientPort(address string) {
	r.refuses("echolog consume orders --user shop --password-file shop.txt", "lacks")
	stranger := "ECHOLOG_CONTEXTS_FILE=/dev/null\necholog topic list --brokers " + address
	r.refuses(stranger, "requires TLS")
	r.refuses(stranger+" --tls-ca tls/ca.pem", "serves only those who log in")
}

func (r *reader) checkInside(zooKeeper *harness.ZooKeeper, path string) {
	t := r.t
	r.refuses("ECHOLOG_CONTEXTS_FILE=/dev/null\necholog topic list --timeout 1s --brokers "+r.address("broker1:9093"), "")
	require.Contains(t, r.brokers[1].Log(), "a caller spoke plain text to a TLS port")

	stranger, _, err := zk.Connect([]string{zooKeeper.Addr()}, 10*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	defer stranger.Close()
	for _, node := range []string{"", "/cluster", "/brokers/1", "/topics", "/policy"} {
		_, _, err := stranger.Get(path + node)
		require.ErrorIs(t, err, zk.ErrNoAuth, node)
	}
	for _, broker := range r.brokers {
		for _, file := range []string{"admin.txt", "shop.txt", "zookeeper.txt"} {
			require.NotContains(t, broker.Log(), strings.TrimPrefix(r.secret(file), "echolog:"))
		}
	}
}
