package workload

import (
	"context"
	"fmt"
	"os"

	"github.com/echolog/echolog/bench/system"
)

// host keeps a server and its directory from one trial to the next.
type host struct {
	dir    string
	server *system.Server
}

// ready leaves a server that is warm and has no topics.
func (h *host) ready(ctx context.Context, r *Runner, selected selection) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	if h.server != nil {
		return h.server.Clear(ctx)
	}
	on, settings := selected.system, r.Results.Settings
	parent := r.DataDir
	if on.InMemory {
		parent = r.MemoryDir
	}
	err := os.MkdirAll(parent, 0o700)
	if err != nil {
		return err
	}
	if h.dir, err = os.MkdirTemp(parent, "trial"); err != nil {
		return err
	}
	h.server, err = on.Start(ctx, system.Options{BinDir: r.BinDir, Dir: h.dir, Partitions: selected.workload.partitions, Quick: settings.Quick})
	if err != nil || !on.NeedsWarmup || settings.Quick || selected.workload.warmsItself {
		return err
	}
	if err := (&trial{server: h.server, settings: settings}).warmServer(ctx); err != nil {
		return fmt.Errorf("warm up: %w\n%s", err, h.server.LogTails())
	}
	return nil
}

func (h *host) close() {
	if h.server != nil {
		h.server.Close()
	}
	if h.dir != "" {
		_ = os.RemoveAll(h.dir) // The run removes its parent too.
	}
	*h = host{}
}
