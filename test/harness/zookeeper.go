package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const zooKeeperScript = "scripts/zookeeper.sh"

// defaultTick is short, so that sessions expire close to their timeout.
const defaultTick = 100 * time.Millisecond

// ZooKeeperOptions configures a ZooKeeper server. The zero value suits tests.
type ZooKeeperOptions struct {
	Tick time.Duration // defaultTick if 0. Sessions may last from two ticks to two minutes
	Host string        // for clients; loopback if empty
	Port int           // any free one if 0
	Dir  string        // kept after Close; a temporary directory if empty
	// FullJIT trades a slower start for the speed of a production server: for benchmarks.
	FullJIT bool
	// Settings are further lines of the configuration, each with its newline.
	Settings string
}

// ZooKeeper is a server, standalone or of an Ensemble. It keeps its address and data across restarts.
type ZooKeeper struct {
	process
	options ZooKeeperOptions
	dir     workDir
	ports   portSet
	addr    string
	// id and members, the server.ID lines of the configuration, are set only in an ensemble.
	id      int
	members string
}

var zooKeeperClassPath = sync.OnceValues(func() (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	cmd := exec.Command(filepath.Join(root, zooKeeperScript), "classpath")
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("find ZooKeeper: %w: %s", err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
})

// StartZooKeeper starts a server and returns once it serves.
func StartZooKeeper(ctx context.Context, options ZooKeeperOptions) (*ZooKeeper, error) {
	z, err := prepareZooKeeper(options)
	if err != nil {
		return nil, err
	}
	if err := z.Start(ctx); err != nil {
		return nil, errors.Join(err, z.Close())
	}
	return z, nil
}

func prepareZooKeeper(options ZooKeeperOptions) (*ZooKeeper, error) {
	options.Tick = cmp.Or(options.Tick, defaultTick)
	dir, err := newWorkDir(options.Dir)
	if err != nil {
		return nil, err
	}
	z := &ZooKeeper{options: options, dir: dir}
	z.name, z.logPath = "ZooKeeper", dir.join("zookeeper.log")
	if z.addr, err = z.ports.take(options.Port); err != nil {
		return nil, errors.Join(err, z.Close())
	}
	if options.Host != "" {
		z.addr = options.Host + strings.TrimPrefix(z.addr, "127.0.0.1")
	}
	return z, nil
}

// Addr returns the HOST:PORT for clients.
func (z *ZooKeeper) Addr() string { return z.addr }

// Tick returns the step in which sessions expire.
func (z *ZooKeeper) Tick() time.Duration { return z.options.Tick }

// DataDir returns the directory of the snapshots and the transaction log.
func (z *ZooKeeper) DataDir() string { return z.dir.join("zookeeper-data") }

// Start starts a stopped server again and returns once it serves.
func (z *ZooKeeper) Start(ctx context.Context) error {
	if err := z.Launch(); err != nil {
		return err
	}
	return z.AwaitReady(ctx)
}

// Launch starts a stopped server without waiting for it.
func (z *ZooKeeper) Launch() error {
	classPath, err := zooKeeperClassPath()
	if err != nil {
		return err
	}
	configPath, err := z.writeConfig()
	if err != nil {
		return err
	}
	args := []string{"-Xmx256m", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dzookeeper.jmx.log4j.disable=true"}
	if !z.options.FullJIT {
		args = append(args, "-XX:TieredStopAtLevel=1")
	}
	mainClass := "org.apache.zookeeper.server.ZooKeeperServerMain"
	if z.members != "" {
		mainClass = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
		if err := z.writeID(); err != nil {
			return err
		}
	}
	return z.launch("java", append(args, "-cp", classPath, mainClass, configPath), nil)
}

// AwaitReady waits until the server serves. In an ensemble, that takes a quorum.
func (z *ZooKeeper) AwaitReady(ctx context.Context) error {
	return z.await(ctx, func(ctx context.Context) error {
		status, err := z.Ask(ctx, "srvr")
		if err == nil && !strings.Contains(status, "Mode: ") {
			return fmt.Errorf("srvr answers %q", status)
		}
		return err
	})
}

func (z *ZooKeeper) writeID() error {
	if err := os.MkdirAll(z.DataDir(), 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(z.DataDir(), "myid"), fmt.Appendln(nil, z.id), 0o600)
}

func (z *ZooKeeper) writeConfig() (path string, err error) {
	host, port, err := net.SplitHostPort(z.addr)
	if err != nil {
		return "", err
	}
	config := fmt.Sprintf(`dataDir=%s
clientPortAddress=%s
clientPort=%s
tickTime=%d
initLimit=%d
syncLimit=%d
maxSessionTimeout=120000
maxClientCnxns=0
preAllocSize=4096
autopurge.purgeInterval=1
admin.enableServer=false
4lw.commands.whitelist=*
%s`, z.DataDir(), host, port, z.Tick().Milliseconds(), z.ticks(initLimit), z.ticks(syncLimit), z.options.Settings+z.members)
	path = z.dir.join("zoo.cfg")
	return path, os.WriteFile(path, []byte(config), 0o600)
}

func (z *ZooKeeper) ticks(limit time.Duration) int { return max(2, int(limit/z.Tick())) }

// Wipe kills the server and deletes all that it stored.
func (z *ZooKeeper) Wipe() error {
	z.Kill()
	return os.RemoveAll(z.DataDir())
}

// Ask sends a four-letter command, such as mntr, and returns the answer.
func (z *ZooKeeper) Ask(ctx context.Context, command string) (string, error) {
	// A starting server may accept a connection and never answer on it.
	const answerTimeout = 2 * time.Second
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", z.addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(answerTimeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, command); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// Close kills the server and removes its directory, if that was temporary.
func (z *ZooKeeper) Close() error {
	z.Kill()
	z.ports.release()
	return z.dir.remove()
}
