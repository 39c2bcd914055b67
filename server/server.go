// Package server runs an EchoLog broker inside a Go program or test. The echolog
// command's serve is a thin layer over it.
//
// This package is a public API. Those below it are not.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/build"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/metrics"
	"github.com/echolog/echolog/server/reactor"
	"github.com/echolog/echolog/server/session"
	"github.com/echolog/echolog/server/transaction"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/zkmeta"
)

const (
	// A stop spends at most handOverTime on passing leadership on, and then
	// drainTime on the requests in flight.
	handOverTime = 10 * time.Second
	drainTime    = 5 * time.Second
)

// Server is a running broker.
type Server struct {
	config    Config
	addresses []string
	metrics   *metrics.Metrics
	web       *web
	reactor   *reactor.Reactor
	broker    *broker.Broker
	adapters  adapters
	keyring   keyring
	examiner  examiner
	failed    chan error

	// undo has what Start has set up, to be run last first.
	undo    []func(context.Context) error
	stop    sync.Once
	stopErr error
}

// Start opens the data directory, joins the cluster if there is one, and returns
// once the broker serves. ctx bounds only that; call Stop to end the broker.
func Start(ctx context.Context, config Config) (*Server, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, metrics: metrics.New(), keyring: keyring{logger: config.Logger}, failed: make(chan error, 1)}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Stop(context.WithoutCancel(ctx)))
	}
	config.Logger.Info("serving", "version", build.Version(), "commit", build.Commit(),
		"listen", s.reactor.Addrs(), "metrics", s.MetricsAddr(), "data_dir", config.DataDir, "cluster", s.broker.View().ClusterID)
	return s, nil
}

func (s *Server) start(ctx context.Context) error {
	logins, err := s.config.loginConfig()
	if err != nil {
		return err
	}
	// The lock comes first, so that a second broker on one directory hears of
	// that, and not of the ports that it shares as well.
	dir, err := storage.OpenDir(vfs.OS, s.config.DataDir, s.config.BrokerID)
	if err != nil {
		return err
	}
	s.onStop(func(context.Context) error { return dir.Close() })
	dir.SetCacheWindow(s.config.CacheWindowBytes)
	if err := limitLogFiles(dir); err != nil {
		return err
	}
	if err := s.listen(); err != nil {
		return err
	}
	if err := s.startBroker(ctx, dir); err != nil {
		return err
	}

	groups := group.Start(s.broker, group.Config{
		SessionTimeout: s.config.ConsumerSessionTimeout, HeartbeatInterval: s.config.ConsumerHeartbeatInterval,
		OffsetsRetention: s.config.OffsetsRetention, Logger: s.config.Logger, Events: s.broker.Events(),
	})
	transactions := transaction.Start(s.broker, groups, transaction.Config{MaxTimeout: s.config.MaxTransactionTimeout, Logger: s.config.Logger})
	topicDefaults, _ := s.config.topicDefaults() // They were checked.
	core := session.NewCore(session.Config{
		RequireAuth: s.config.RequireAuth, Login: logins,
		Broker: s.broker, Groups: groups, Transactions: transactions, TopicDefaults: topicDefaults,
		DecodedBytes: s.config.decodedBytes(), AutoCreateTopics: s.config.AutoCreateTopics, Logger: s.config.Logger,
	})
	s.adapters = adapters{core: core, native: s.protocol("native"), kafka: s.protocol("kafka")}
	s.onStop(func(context.Context) error {
		transactions.Close()
		groups.Close()
		core.Close()
		return nil
	})
	s.examiner = examiner{Server: s, dir: dir, groups: groups, transactions: transactions}
	s.keepLogins(core)
	s.metrics.Watch(metrics.Sources{Broker: s.broker, Reactor: s.reactor, Core: core, Groups: groups, Transactions: transactions, Dir: dir, BudgetBytes: s.config.MemoryBytes, Certificates: s.keyring.states})
	s.onStop(s.keyring.follow())
	s.reactor.Start()
	s.onStop(s.drain)
	s.watchForFailure()
	s.web.setReady(s.broker.Ready)
	return nil
}

func (s *Server) protocol(name string) session.Protocol {
	return session.Protocol{Name: name, Observe: s.metrics.RequestObserver(name)}
}

func (s *Server) onStop(undo func(context.Context) error) { s.undo = append(s.undo, undo) }

func (s *Server) listen() (err error) {
	secured, err := s.listenerTLS()
	if err != nil {
		return err
	}
	s.reactor, err = reactor.Listen(reactor.Config{
		TLS: secured, RefusePlain: refusePlain,
		Listen: hostPorts(s.config.Listen), MaxConnections: s.config.MaxConnections,
		MaxFrameBytes: codec.MaxFrameBytes, BudgetBytes: s.config.inboundBytes(),
		Logger: s.config.Logger, Accept: s.adapters.accept,
	})
	if err != nil {
		return err
	}
	s.onStop(s.reactor.Stop)
	for i, bound := range s.reactor.Addrs() {
		var given string
		if len(s.config.Advertise) > 0 {
			given = s.config.Advertise[i]
		}
		address, err := advertised("advertise", given, s.config.Listen[i], bound)
		if err != nil {
			return err
		}
		s.addresses = append(s.addresses, address)
	}
	s.warnOfUnnamedHosts()
	if s.web, err = startWeb(s.config, s.metrics.Handler()); err != nil {
		return err
	}
	s.onStop(s.web.stop)
	return nil
}

func (s *Server) startBroker(ctx context.Context, dir *storage.Dir) (err error) {
	config := broker.Config{
		Dir:         dir,
		Self:        zkmeta.Broker{Member: codec.Member{ID: s.config.BrokerID}, Addresses: s.addresses, Rack: s.config.Rack},
		DialPeer:    new(net.Dialer).DialContext,
		JoinTimeout: s.config.joinTimeout(),
		MaxLag:      s.config.ReplicaLag, Memory: s.config.brokerMemory(), Rebuild: s.config.RebuildMetadata, Logger: s.config.Logger,
		ScrubRate: s.config.ScrubRate, MoveRate: s.config.MoveRate, Condition: s.examiner.condition,
		OnSync: s.metrics.ObserveSync, OnCommit: s.metrics.ObserveCommit, OnStoreWrite: s.metrics.ObserveStoreWrite,
	}
	config.Self.TLSListeners, config.Self.PeerTLS = s.config.tlsListeners(), s.config.peersUseTLS()
	if config.PeerTrust, err = s.peerTrust(); err != nil {
		return err
	}
	if s.config.ZooKeeper == "" {
		config.Store, err = s.config.openMetadataFile(dir)
	} else if config.PeerListener, config.Self.PeerAddress, err = s.listenForPeers(); err == nil {
		config.Store, err = s.openZooKeeper()
	}
	if err != nil {
		return err
	}
	if err := s.config.foundCluster(ctx, dir, config.Store); err != nil {
		return errors.Join(err, config.Store.Close())
	}
	if s.broker, err = broker.Start(ctx, config); err != nil {
		return s.config.explainUnreadable(s.config.explainNoCluster(dir, err))
	}
	s.onStop(func(context.Context) error { return s.broker.Close() })
	if s.config.ZooKeeper != "" {
		// A broker with a full disk must still start, so that room can be made.
		if err := dir.NoteZooKeeper(); err != nil {
			s.config.Logger.Warn("cannot note in the data directory that it is a cluster member's", "error", err)
		}
	}
	return nil
}

func (s *Server) listenForPeers() (listener net.Listener, address string, err error) {
	if listener, err = net.Listen("tcp", hostPort(s.config.PeerListen)); err != nil {
		return nil, "", fmt.Errorf("%w; choose another peer-listen address", err)
	}
	s.onStop(func(context.Context) error {
		listener.Close() // The broker has done so already, unless it failed to start.
		return nil
	})
	address, err = advertised("peer-advertise", s.config.PeerAdvertise, s.config.PeerListen, listener.Addr().String())
	return listener, address, err
}

func (s *Server) watchForFailure() {
	stopped := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case err := <-s.reactor.Failed():
			s.failed <- err
		case err := <-s.broker.Failed():
			s.failed <- err
		case <-stopped:
		}
	})
	s.onStop(func(context.Context) error {
		close(stopped)
		watcher.Wait()
		return nil
	})
}

func (s *Server) drain(ctx context.Context) error {
	s.config.Logger.Info("stopping: handing leadership over, and answering what is in flight")
	s.web.setReady(func() error { return errors.New("stopping") })
	handingOver, cancel := context.WithTimeout(ctx, handOverTime)
	defer cancel()
	s.broker.HandOver(handingOver)

	draining, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	if err := s.reactor.Stop(draining); err != nil {
		s.config.Logger.Warn("closed connections with requests unanswered", "error", err)
	}
	s.broker.AwaitCommits(draining)
	return nil
}

// Addr is the address that clients dial: the first advertised one, as HOST:PORT.
func (s *Server) Addr() string { return s.addresses[0] }

// MetricsAddr is where /metrics is served, or "" if it is not.
func (s *Server) MetricsAddr() string { return s.web.address }

// Failed delivers an error if the broker cannot go on. Call Stop then.
func (s *Server) Failed() <-chan error { return s.failed }

// Stop hands leadership over, answers the requests in flight, and closes the
// logs. If ctx ends first, it skips what is left of the first two; nothing that
// was committed depends on them. Further calls return the same error.
func (s *Server) Stop(ctx context.Context) error {
	s.stop.Do(func() {
		for _, undo := range slices.Backward(s.undo) {
			s.stopErr = errors.Join(s.stopErr, undo(ctx))
		}
		if s.broker != nil && s.stopErr == nil {
			s.config.Logger.Info("stopped")
		}
	})
	return s.stopErr
}
