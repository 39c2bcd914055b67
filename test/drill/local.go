package drill

import (
	"context"
	"path/filepath"

	"github.com/echolog/echolog/test/harness"
)

// local is a Cluster of processes on loopback.
type local struct{ *harness.Cluster }

// Local adapts a cluster of three brokers, which must be Proxied.
func Local(cluster *harness.Cluster) Cluster { return local{cluster} }

func (l local) Kill(_ context.Context, ids ...int32) error {
	// Frozen first, so that none of them sees another die.
	for _, id := range ids {
		if err := l.Broker(id).Pause(); err != nil {
			return err
		}
	}
	for _, id := range ids {
		l.Broker(id).Kill()
	}
	return nil
}

func (l local) Terminate(ctx context.Context, id int32) error { return l.Broker(id).Terminate(ctx) }

func (l local) Start(ctx context.Context, ids ...int32) error {
	for _, id := range ids {
		if err := l.Broker(id).Launch(); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := l.Broker(id).AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l local) Pause(_ context.Context, id int32) error  { return l.Broker(id).Pause() }
func (l local) Resume(_ context.Context, id int32) error { return l.Broker(id).Resume() }

func (l local) Isolate(_ context.Context, id int32) error {
	l.Broker(id).PeerProxy.Cut()
	l.Broker(id).ZooKeeperProxy.Cut()
	return nil
}

func (l local) Reconnect(_ context.Context, id int32) error {
	l.Broker(id).PeerProxy.Heal()
	l.Broker(id).ZooKeeperProxy.Heal()
	return nil
}

func (l local) Replace(_ context.Context, id int32) (string, error) {
	broker := l.Broker(id)
	if err := broker.Wipe(); err != nil {
		return "", err
	}
	if err := broker.Move(); err != nil {
		return "", err
	}
	return broker.Addr(), nil
}

func (l local) KillZooKeeper(context.Context) error {
	l.ZooKeeper.Kill()
	return nil
}

func (l local) StartZooKeeper(ctx context.Context) error { return l.ZooKeeper.Start(ctx) }

func (l local) CopyData(ctx context.Context, id int32, name, to string) error {
	return runCommand(ctx, "cp", "-R", filepath.Join(l.Broker(id).DataDir(), name), to)
}

func (l local) Logs(context.Context) string { return l.LogTails() }

func (l local) Restore(ctx context.Context) error {
	if !l.ZooKeeper.Running() {
		if err := l.StartZooKeeper(ctx); err != nil {
			return err
		}
	}
	for _, id := range brokerIDs {
		if err := l.Reconnect(ctx, id); err != nil {
			return err
		}
		if l.Broker(id).Running() {
			if err := l.Resume(ctx, id); err != nil {
				return err
			}
		}
	}
	return l.StartBrokers(ctx)
}
