package drill

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/echolog/echolog/test/harness"
)

// These mirror docker-compose.yml.
const (
	zooKeeperContainer    = "echolog-zookeeper"
	clusterNetwork        = "echolog-cluster"
	containerDataDir      = "/data"
	composeSessionTimeout = 6 * time.Second
)

func brokerContainer(id int32) string { return fmt.Sprintf("echolog-broker-%d", id) }

func brokerContainers(ids []int32) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = brokerContainer(id)
	}
	return names
}

// compose is the Cluster of docker-compose.yml. It reaches the containers by their published
// loopback ports, and breaks them with the docker command.
type compose struct {
	subnet netip.Prefix
	// hosts is the last byte of each broker's address, which Docker forgets on a disconnect.
	hosts map[int32]int32
}

// Compose returns the compose cluster once it is ready. If its containers do not
// exist it builds and starts them, and writes Compose's output to progress.
func Compose(ctx context.Context, progress io.Writer) (Cluster, error) {
	if _, err := docker(ctx, "version"); err != nil {
		return nil, fmt.Errorf("%w\nStart Docker, or use --local or --namespaces to run on local processes", err)
	}
	if _, err := docker(ctx, append([]string{"container", "inspect", zooKeeperContainer}, brokerContainers(brokerIDs)...)...); err != nil {
		if err := composeUp(ctx, progress); err != nil {
			return nil, err
		}
	}
	subnet, err := docker(ctx, "network", "inspect", "--format", "{{(index .IPAM.Config 0).Subnet}}", clusterNetwork)
	if err != nil {
		return nil, err
	}
	c := &compose{hosts: map[int32]int32{}}
	if c.subnet, err = netip.ParsePrefix(strings.TrimSpace(string(subnet))); err != nil {
		return nil, err
	}
	for _, id := range brokerIDs {
		found, err := inspect(ctx, brokerContainer(id))
		if err != nil {
			return nil, err
		}
		c.hosts[id] = homeHost + id
		if found.NetworkSettings.Networks[clusterNetwork].IPAMConfig.IPv4Address == c.address(spareHost+id) {
			c.hosts[id] = spareHost + id
		}
	}
	return c, c.Restore(ctx)
}

func composeUp(ctx context.Context, progress io.Writer) error {
	root, err := harness.Root()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, filepath.Join(root, "scripts", "compose.sh"), "start")
	cmd.Stdout, cmd.Stderr = progress, progress
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("start the compose cluster: %w", err)
	}
	return nil
}

func (c *compose) Addrs() []string {
	return []string{"127.0.0.1:19092", "127.0.0.1:29092", "127.0.0.1:39092"}
}

func (c *compose) SessionTimeout() time.Duration { return composeSessionTimeout }

func (c *compose) Kill(ctx context.Context, ids ...int32) error {
	return kill(ctx, brokerContainers(ids)...)
}

func (c *compose) Terminate(ctx context.Context, id int32) error {
	if _, err := docker(ctx, "stop", brokerContainer(id)); err != nil {
		return err
	}
	found, err := inspect(ctx, brokerContainer(id))
	if err == nil && found.State.ExitCode != 0 {
		err = fmt.Errorf("broker %d exited with status %d", id, found.State.ExitCode)
	}
	return err
}

func (c *compose) Start(ctx context.Context, ids ...int32) error {
	// Broker 3's ports lie in Linux's ephemeral range, where any connection may hold one for a while.
	err := await(ctx, "the containers to start", func(context.Context) error {
		_, err := docker(ctx, append([]string{"start"}, brokerContainers(ids)...)...)
		return err
	})
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := awaitReady(ctx, id, fmt.Sprintf("127.0.0.1:%d9404", id)); err != nil {
			return err
		}
	}
	return nil
}

func (c *compose) Pause(ctx context.Context, id int32) error {
	_, err := docker(ctx, "pause", brokerContainer(id))
	return err
}

func (c *compose) Resume(ctx context.Context, id int32) error {
	_, err := docker(ctx, "unpause", brokerContainer(id))
	return err
}

func (c *compose) Isolate(ctx context.Context, id int32) error {
	_, err := docker(ctx, "network", "disconnect", clusterNetwork, brokerContainer(id))
	return err
}

func (c *compose) Reconnect(ctx context.Context, id int32) error {
	_, err := docker(ctx, "network", "connect", "--ip", c.address(c.hosts[id]),
		"--alias", peerName(id), clusterNetwork, brokerContainer(id))
	return err
}

// Replace keeps the broker's host name, so its peers have to look that up again.
func (c *compose) Replace(ctx context.Context, id int32) (string, error) {
	if err := wipe(ctx, id); err != nil {
		return "", err
	}
	if err := c.Isolate(ctx, id); err != nil {
		return "", err
	}
	c.hosts[id] = otherHost(id, c.hosts[id])
	return c.address(c.hosts[id]), c.Reconnect(ctx, id)
}

func (c *compose) address(host int32) string {
	octets := c.subnet.Addr().As4()
	octets[3] = byte(host)
	return netip.AddrFrom4(octets).String()
}

func (c *compose) KillZooKeeper(ctx context.Context) error { return kill(ctx, zooKeeperContainer) }

func (c *compose) StartZooKeeper(ctx context.Context) error {
	if _, err := docker(ctx, "start", zooKeeperContainer); err != nil {
		return err
	}
	return await(ctx, "ZooKeeper to be healthy", func(ctx context.Context) error {
		found, err := inspect(ctx, zooKeeperContainer)
		if err == nil && found.State.Health.Status != "healthy" {
			err = fmt.Errorf("it is %s", found.State.Health.Status)
		}
		return err
	})
}

func (c *compose) CopyData(ctx context.Context, id int32, name, to string) error {
	_, err := docker(ctx, "cp", brokerContainer(id)+":"+path.Join(containerDataDir, name), to)
	return err
}

func (c *compose) Logs(ctx context.Context) string {
	var logs strings.Builder
	for _, name := range brokerContainers(brokerIDs) {
		// If docker fails, its complaint takes the place of the log.
		output, _ := exec.CommandContext(ctx, "docker", "logs", "--tail", "60", name).CombinedOutput()
		fmt.Fprintf(&logs, "=== log of %s\n%s", name, output)
	}
	return logs.String()
}

func (c *compose) Restore(ctx context.Context) error {
	if err := c.StartZooKeeper(ctx); err != nil {
		return err
	}
	for _, id := range brokerIDs {
		found, err := inspect(ctx, brokerContainer(id))
		if err != nil {
			return err
		}
		if found.State.Paused {
			if err := c.Resume(ctx, id); err != nil {
				return err
			}
		}
		if _, connected := found.NetworkSettings.Networks[clusterNetwork]; !connected {
			if err := c.Reconnect(ctx, id); err != nil {
				return err
			}
		}
	}
	return c.Start(ctx, brokerIDs...)
}
