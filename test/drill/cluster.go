// Package drill breaks a real three-broker cluster in named ways, while clients use
// it, and has package check judge what they saw against the replicas' files.
//
// This package is not a public Go API.
package drill

import (
	"context"
	"time"
)

// brokerIDs are the brokers of every Cluster.
var brokerIDs = []int32{1, 2, 3}

// Where brokers have IP addresses of their own, a broker's address on the network of its
// peers ends in homeHost plus its id, or in spareHost plus its id after a move.
const homeHost, spareHost = 10, 110

func otherHost(id, host int32) int32 {
	if host == homeHost+id {
		return spareHost + id
	}
	return homeHost + id
}

// Cluster is the seam between the scenarios and what they break: processes on loopback,
// processes in network namespaces, or containers.
type Cluster interface {
	// Addrs returns the brokers' present client addresses.
	Addrs() []string
	SessionTimeout() time.Duration

	// Kill is kill -9, of all the given brokers at once.
	Kill(ctx context.Context, ids ...int32) error
	// Terminate sends SIGTERM and requires exit status 0.
	Terminate(ctx context.Context, id int32) error
	// Start starts stopped brokers and waits until they are ready.
	Start(ctx context.Context, ids ...int32) error
	Pause(ctx context.Context, id int32) error
	Resume(ctx context.Context, id int32) error
	// Isolate silently cuts a broker off from ZooKeeper and its followers. Clients still
	// reach it, which gives it every chance to acknowledge what it should not.
	Isolate(ctx context.Context, id int32) error
	Reconnect(ctx context.Context, id int32) error
	// Replace gives a stopped broker an empty disk and another address, which it returns.
	Replace(ctx context.Context, id int32) (string, error)
	KillZooKeeper(ctx context.Context) error
	StartZooKeeper(ctx context.Context) error

	// CopyData copies a file or folder, named from the top of a broker's data directory,
	// to a path on this machine whose parent exists. The broker may be running.
	CopyData(ctx context.Context, id int32, name, to string) error
	// Logs returns the end of each broker's output.
	Logs(ctx context.Context) string
	// Restore undoes every fault, whatever state a scenario stopped in.
	Restore(ctx context.Context) error
}
