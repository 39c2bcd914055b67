package drill

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/echolog/echolog/test/harness"
)

// The network has the shape of docker-compose.yml's. Each broker has a namespace, with one
// link to each of two bridges. The drill and ZooKeeper are in the namespace of the bridges.
const (
	clientsBridge, clientsSubnet = "clients", "10.0.1."
	clusterBridge, clusterSubnet = "cluster", "10.0.2."
	bridgeHost                   = 1

	// scratchDir is a private tmpfs. It holds the names of the namespaces, and all data and logs.
	scratchDir = "/run"
	hostsFile  = scratchDir + "/hosts"
	// outerVariable tells the program which namespaces it was first started in.
	outerVariable = "FAULT_DRILL_OUTER_NAMESPACES"
)

// enterPrivateNamespaces starts this program again in a network and a mount namespace of its own,
// and returns nil only there. The kernel removes both with their last process, however that ends.
func enterPrivateNamespaces() error {
	own := make([]string, 2)
	for i, kind := range []string{"net", "mnt"} {
		var err error
		if own[i], err = os.Readlink("/proc/self/ns/" + kind); err != nil {
			return fmt.Errorf("network namespaces need Linux: %w", err)
		}
	}
	if outer := os.Getenv(outerVariable); outer != "" {
		if !strings.HasPrefix(outer, "net:") || slices.ContainsFunc(own, func(id string) bool { return strings.Contains(outer, id) }) {
			return fmt.Errorf("%s is set, but the drill has no namespaces of its own: unset it", outerVariable)
		}
		return nil
	}
	if os.Geteuid() != 0 {
		return errors.New("making network namespaces takes root: use sudo, or --local")
	}
	// Built here, where missing modules can still be downloaded.
	binary, err := harness.Binary()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	return syscall.Exec(unshare, slices.Concat([]string{"unshare", "--net", "--mount", self}, os.Args[1:]),
		append(os.Environ(), outerVariable+"="+strings.Join(own, " "), "HARNESS_BINARY="+binary))
}

// buildNetwork must run in private namespaces only.
func buildNetwork(ctx context.Context) error {
	commands := []string{
		"mount --no-mtab -t tmpfs -o size=1g tmpfs " + scratchDir,
		"touch " + hostsFile,
		"mount --no-mtab --bind " + hostsFile + " /etc/hosts",
		"ip link set dev lo up",
	}
	for _, id := range brokerIDs {
		commands = append(commands, "ip netns add "+namespaceOf(id), "ip -n "+namespaceOf(id)+" link set dev lo up")
	}
	for bridge, subnet := range map[string]string{clientsBridge: clientsSubnet, clusterBridge: clusterSubnet} {
		commands = append(commands,
			fmt.Sprintf("ip link add name %s up type bridge", bridge),
			fmt.Sprintf("ip address add %s%d/24 dev %s", subnet, bridgeHost, bridge))
		for _, id := range brokerIDs {
			commands = append(commands,
				fmt.Sprintf("ip link add name %s up master %s type veth peer name %[2]s netns %s", linkOf(bridge, id), bridge, namespaceOf(id)),
				fmt.Sprintf("ip -n %s address add %s%d/24 dev %s", namespaceOf(id), subnet, homeHost+id, bridge),
				fmt.Sprintf("ip -n %s link set dev %s up", namespaceOf(id), bridge))
		}
	}
	return runEach(ctx, commands...)
}

func namespaceOf(id int32) string { return fmt.Sprint("broker-", id) }

// linkOf names the bridge's end of a broker's link.
func linkOf(bridge string, id int32) string { return fmt.Sprint(bridge, "-", id) }

// connectFrom opens and closes a TCP connection from inside a broker's namespace.
func connectFrom(ctx context.Context, id int32, address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	return runCommand(ctx, "ip", "netns", "exec", namespaceOf(id), "timeout", "1", "bash", "-c", `: <"/dev/tcp/$0/$1"`, host, port)
}

// runEach runs commands whose arguments hold no spaces, until one fails.
func runEach(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if err := runCommand(ctx, strings.Fields(command)...); err != nil {
			return err
		}
	}
	return nil
}

func runCommand(ctx context.Context, command ...string) error {
	output, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, strings.TrimSpace(string(output)))
	}
	return nil
}
