package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	ensembleServers = 3
	// initLimit is how long a server may take to catch up with its leader.
	initLimit = 20 * time.Second
	// syncLimit is how long the servers wait for a silent leader or follower.
	syncLimit = 2 * time.Second
)

// Ensemble is three ZooKeeper servers that replicate one tree. Each can be killed, paused
// and started by itself. The Start of one server returns only once there is a quorum.
type Ensemble struct {
	Servers []*ZooKeeper

	dir workDir
}

// StartEnsemble starts an ensemble and returns once all its servers serve. options.Port is ignored.
func StartEnsemble(ctx context.Context, options ZooKeeperOptions) (*Ensemble, error) {
	dir, err := newWorkDir(options.Dir)
	if err != nil {
		return nil, err
	}
	e := &Ensemble{dir: dir}
	if err = e.prepare(options); err == nil {
		err = e.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Ensemble) prepare(options ZooKeeperOptions) error {
	var members strings.Builder
	for id := 1; id <= ensembleServers; id++ {
		options.Port, options.Dir = 0, e.dir.join(fmt.Sprintf("zookeeper-%d", id))
		z, err := prepareZooKeeper(options)
		if err != nil {
			return err
		}
		z.id, z.name = id, fmt.Sprintf("ZooKeeper %d", id)
		e.Servers = append(e.Servers, z)
		quorumAddr, quorumErr := z.ports.take(0)
		electionAddr, electionErr := z.ports.take(0)
		_, electionPort, splitErr := net.SplitHostPort(electionAddr)
		if err := errors.Join(quorumErr, electionErr, splitErr); err != nil {
			return err
		}
		fmt.Fprintf(&members, "server.%d=%s:%s\n", id, quorumAddr, electionPort)
	}
	for _, z := range e.Servers {
		z.members = members.String()
	}
	return nil
}

// Addr returns the servers' HOST:PORT with commas between, as --zookeeper takes them.
func (e *Ensemble) Addr() string {
	addrs := make([]string, len(e.Servers))
	for i, z := range e.Servers {
		addrs[i] = z.Addr()
	}
	return strings.Join(addrs, ",")
}

// Start starts the stopped servers and resumes the paused ones. It returns once all serve.
func (e *Ensemble) Start(ctx context.Context) error {
	for _, z := range e.Servers {
		start := z.Launch
		if z.Running() {
			start = z.Resume
		}
		if err := start(); err != nil {
			return err
		}
	}
	for _, z := range e.Servers {
		if err := z.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Leader waits until a server leads, and returns it. Each paused server delays that by two seconds.
func (e *Ensemble) Leader(ctx context.Context) (*ZooKeeper, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		for _, z := range e.Servers {
			if status, _ := z.Ask(ctx, "srvr"); strings.Contains(status, "Mode: leader") {
				return z, nil
			}
		}
		if err := Sleep(ctx, pollInterval); err != nil {
			return nil, fmt.Errorf("no ZooKeeper server leads: %w\n%s", err, e.LogTails())
		}
	}
}

// Others returns all servers but one. The others of the leader are its followers.
func (e *Ensemble) Others(server *ZooKeeper) []*ZooKeeper {
	return slices.DeleteFunc(slices.Clone(e.Servers), func(z *ZooKeeper) bool { return z == server })
}

// Kill kills every server.
func (e *Ensemble) Kill() {
	for _, z := range e.Servers {
		z.Kill()
	}
}

// Wipe kills every server and deletes all that they stored.
func (e *Ensemble) Wipe() error {
	e.Kill()
	var errs []error
	for _, z := range e.Servers {
		errs = append(errs, z.Wipe())
	}
	return errors.Join(errs...)
}

// LogTails returns the end of each server's log.
func (e *Ensemble) LogTails() string {
	var tails strings.Builder
	for _, z := range e.Servers {
		tails.WriteString(z.LogTail())
	}
	return tails.String()
}

// Close kills the servers and removes their directory, if that was temporary.
func (e *Ensemble) Close() error {
	var errs []error
	for _, z := range e.Servers {
		errs = append(errs, z.Close())
	}
	return errors.Join(append(errs, e.dir.remove())...)
}
