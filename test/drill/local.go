package drill

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/echolog/echolog/test/harness"
)

// local is a Cluster of processes on loopback.
type local struct{ *harness.Cluster }

// Local adapts a cluster of three brokers. Only one that is Proxied can be cut.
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

// Isolate returns once both of the broker's proxies have dropped something.
func (l local) Isolate(ctx context.Context, id int32) error {
	peers, zooKeeper := l.Broker(id).PeerProxy, l.Broker(id).ZooKeeperProxy
	if peers == nil {
		return errors.New("the cluster is not Proxied, so it cannot be cut")
	}
	peerHits, zooKeeperHits := peers.Hits(), zooKeeper.Hits()
	peers.Cut()
	zooKeeper.Cut()
	return await(ctx, "the cut to take effect", func(context.Context) error {
		if peers.Hits() == peerHits || zooKeeper.Hits() == zooKeeperHits {
			return errors.New("a proxy has dropped nothing")
		}
		return nil
	})
}

func (l local) Reconnect(_ context.Context, id int32) error {
	if broker := l.Broker(id); broker.PeerProxy != nil {
		broker.PeerProxy.Heal()
		broker.ZooKeeperProxy.Heal()
	}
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
	if l.Ensemble != nil {
		l.Ensemble.Kill()
	} else {
		l.ZooKeeper.Kill()
	}
	return nil
}

func (l local) StartZooKeeper(ctx context.Context) error {
	switch {
	case l.Ensemble != nil:
		return l.Ensemble.Start(ctx)
	case l.ZooKeeper.Running():
		return nil
	}
	return l.ZooKeeper.Start(ctx)
}

func (l local) CopyData(ctx context.Context, id int32, name, to string) error {
	return runCommand(ctx, "cp", "-R", filepath.Join(l.Broker(id).DataDir(), name), to)
}

func (l local) Logs(context.Context) string { return l.LogTails() }

func (l local) Restore(ctx context.Context) error {
	if err := l.StartZooKeeper(ctx); err != nil {
		return err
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
