package drill

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/echolog/echolog/test/harness"
)

// Namespaces is a Cluster of processes, each broker in a network namespace of its own.
// Its cuts are made by the kernel, as those of the compose cluster are, and it needs no Docker.
type Namespaces struct {
	zooKeeper *harness.ZooKeeper
	brokers   map[int32]*harness.Program
	// hosts is the last byte of each broker's address on the cluster bridge.
	hosts map[int32]int32
}

// StartNamespaces returns a cluster that is ready. It first starts the whole program
// again in private namespaces, so call it before doing anything else.
func StartNamespaces(ctx context.Context) (*Namespaces, error) {
	if err := enterPrivateNamespaces(); err != nil {
		return nil, err
	}
	if err := buildNetwork(ctx); err != nil {
		return nil, err
	}
	n := &Namespaces{brokers: map[int32]*harness.Program{}, hosts: map[int32]int32{}}
	for _, id := range brokerIDs {
		n.hosts[id] = homeHost + id
	}
	err := n.writeHosts()
	if err != nil {
		return nil, err
	}
	n.zooKeeper, err = harness.StartZooKeeper(ctx, harness.ZooKeeperOptions{Dir: scratchDir, Host: fmt.Sprint(clusterSubnet, bridgeHost)})
	if err != nil {
		return nil, err
	}
	if err := n.Start(ctx, brokerIDs...); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Close kills the servers. Their data and the network go when the program ends.
func (n *Namespaces) Close() error {
	for _, broker := range n.brokers {
		broker.Kill()
	}
	return n.zooKeeper.Close()
}

func clientsAddr(id int32, port int) string { return fmt.Sprint(clientsSubnet, homeHost+id, ":", port) }
func peerName(id int32) string              { return fmt.Sprintf("broker-%d-peer", id) }
func peerAddr(id int32) string              { return peerName(id) + ":9093" }
func dataDir(id int32) string               { return filepath.Join(scratchDir, namespaceOf(id)) }

func (n *Namespaces) peerIP(id int32) string { return fmt.Sprint(clusterSubnet, n.hosts[id]) }

func (n *Namespaces) writeHosts() error {
	machine, err := os.Hostname() // Java looks it up
	if err != nil {
		return err
	}
	hosts := fmt.Appendln(nil, "127.0.0.1 localhost", machine)
	for _, id := range brokerIDs {
		hosts = fmt.Appendln(hosts, n.peerIP(id), peerName(id))
	}
	return os.WriteFile(hostsFile, hosts, 0o600)
}

func (n *Namespaces) Addrs() (addrs []string) {
	for _, id := range brokerIDs {
		addrs = append(addrs, clientsAddr(id, 9092))
	}
	return addrs
}

func (n *Namespaces) SessionTimeout() time.Duration { return harness.DefaultSessionTimeout }

func (n *Namespaces) Kill(_ context.Context, ids ...int32) error {
	// Frozen first, so that none of them sees another die.
	for _, id := range ids {
		if err := n.brokers[id].Pause(); err != nil {
			return err
		}
	}
	for _, id := range ids {
		n.brokers[id].Kill()
	}
	return nil
}

func (n *Namespaces) Terminate(ctx context.Context, id int32) error {
	return n.brokers[id].Terminate(ctx)
}

func (n *Namespaces) Start(ctx context.Context, ids ...int32) error {
	for _, id := range ids {
		if err := n.launch(ctx, id); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := awaitReady(ctx, id, clientsAddr(id, 9404)); err != nil {
			return err
		}
	}
	return nil
}

// launch starts a broker, unless it is running, and does not wait for it.
func (n *Namespaces) launch(ctx context.Context, id int32) error {
	if broker := n.brokers[id]; broker != nil && broker.Running() {
		return nil
	}
	binary, err := harness.Binary()
	if err != nil {
		return err
	}
	broker, err := harness.StartProgram(ctx, dataDir(id)+".log", []string{
		"ip", "netns", "exec", namespaceOf(id), binary, "serve", "--broker-id", fmt.Sprint(id), "--data-dir", dataDir(id),
		"--listen", clientsAddr(id, 9092), "--metrics-listen", clientsAddr(id, 9404),
		"--zookeeper", n.zooKeeper.Addr() + "/echolog", "--peer-listen", peerAddr(id), "--peer-advertise", peerAddr(id),
		"--session-timeout", n.SessionTimeout().String(), "--replica-lag", n.SessionTimeout().String(),
	}, nil, func(context.Context) error { return nil })
	if err == nil {
		n.brokers[id] = broker
	}
	return err
}

func (n *Namespaces) Pause(_ context.Context, id int32) error  { return n.brokers[id].Pause() }
func (n *Namespaces) Resume(_ context.Context, id int32) error { return n.brokers[id].Resume() }

// Isolate takes the broker's link to the cluster bridge down. It proves the cut by
// connections that could be made just before it, and cannot be made after it.
func (n *Namespaces) Isolate(ctx context.Context, id int32) error {
	err := await(ctx, fmt.Sprintf("broker %d to be connected before the cut", id), func(ctx context.Context) error {
		_, closed := n.probe(ctx, id)
		return errors.Join(closed...)
	})
	if err != nil {
		return err
	}
	if err := runCommand(ctx, "ip", "link", "set", "dev", linkOf(clusterBridge, id), "down"); err != nil {
		return err
	}
	if open, _ := n.probe(ctx, id); len(open) > 0 {
		return fmt.Errorf("the cut did not take effect: %s", strings.Join(open, "; "))
	}
	if _, err := harness.Get(ctx, "http://"+clientsAddr(id, 9404)+"/metrics"); err != nil {
		return fmt.Errorf("the cut must leave broker %d to its clients: %w", id, err)
	}
	return nil
}

// probe tries every path that a cut of the broker closes: to ZooKeeper, and to and from each peer.
func (n *Namespaces) probe(ctx context.Context, id int32) (open []string, closed []error) {
	var mu sync.Mutex
	var probes sync.WaitGroup
	try := func(from int32, to string) {
		probes.Go(func() {
			err := connectFrom(ctx, from, to)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				closed = append(closed, err)
			} else {
				open = append(open, fmt.Sprintf("broker %d reaches %s", from, to))
			}
		})
	}
	try(id, n.zooKeeper.Addr())
	for _, other := range allBut(id) {
		try(id, peerAddr(other))
		try(other, peerAddr(id))
	}
	probes.Wait()
	return open, closed
}

func (n *Namespaces) Reconnect(ctx context.Context, id int32) error {
	return runCommand(ctx, "ip", "link", "set", "dev", linkOf(clusterBridge, id), "up")
}

// Replace keeps the broker's host name, so its peers have to look that up again.
func (n *Namespaces) Replace(ctx context.Context, id int32) (string, error) {
	if err := os.RemoveAll(dataDir(id)); err != nil {
		return "", err
	}
	n.hosts[id] = otherHost(id, n.hosts[id])
	err := runEach(ctx,
		fmt.Sprintf("ip -n %s address flush dev %s", namespaceOf(id), clusterBridge),
		fmt.Sprintf("ip -n %s address add %s/24 dev %s", namespaceOf(id), n.peerIP(id), clusterBridge))
	return n.peerIP(id), errors.Join(err, n.writeHosts())
}

func (n *Namespaces) KillZooKeeper(context.Context) error {
	n.zooKeeper.Kill()
	return nil
}

func (n *Namespaces) StartZooKeeper(ctx context.Context) error { return n.zooKeeper.Start(ctx) }

func (n *Namespaces) CopyData(ctx context.Context, id int32, name, to string) error {
	return runCommand(ctx, "cp", "-R", filepath.Join(dataDir(id), name), to)
}

func (n *Namespaces) Logs(context.Context) string {
	var logs strings.Builder
	for _, id := range brokerIDs {
		fmt.Fprintf(&logs, "=== broker %d\n%s", id, n.brokers[id].LogTail())
	}
	return logs.String()
}

func (n *Namespaces) Restore(ctx context.Context) error {
	if !n.zooKeeper.Running() {
		if err := n.StartZooKeeper(ctx); err != nil {
			return err
		}
	}
	for _, id := range brokerIDs {
		if err := n.Reconnect(ctx, id); err != nil {
			return err
		}
		if n.brokers[id].Running() {
			if err := n.Resume(ctx, id); err != nil {
				return err
			}
		}
	}
	return n.Start(ctx, brokerIDs...)
}
