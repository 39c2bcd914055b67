package system

import (
	"context"
	"path/filepath"
	"strconv"
)

// RingBytes is how much CeilingDirect keeps before it overwrites the oldest.
const RingBytes = 3 << 30

var (
	// Ceiling is the least work that a durable log can do.
	Ceiling = System{Name: "ceiling", Durability: "synced", Syncs: true, Replicas: 1, start: startCeiling()}
	// CeilingDirect is the fastest durable way that is known to keep writing one log.
	CeilingDirect = System{Name: "ceiling-direct", Durability: "synced", Syncs: true, Replicas: 1, start: startCeiling("-ring-bytes", strconv.FormatInt(RingBytes, 10))}
	// Sink shows what the load generator and loopback can do.
	Sink = System{Name: "sink", Durability: "discarded", Replicas: 1, start: startCeiling("-discard")}
)

func startCeiling(flags ...string) func(context.Context, *Server, Options) error {
	return func(ctx context.Context, server *Server, options Options) (err error) {
		if server.Addrs, err = server.reserve(1); err != nil {
			return err
		}
		command := []string{
			filepath.Join(options.BinDir, "ceiling"),
			"-listen", server.Addrs[0], "-data-dir", server.Dir, "-partitions", strconv.Itoa(options.Partitions),
		}
		return server.launch(ctx, server.Addrs[0], append(command, flags...))
	}
}
