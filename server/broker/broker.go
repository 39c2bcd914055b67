// Package broker keeps the cluster's view and the replicas that it assigns here,
// and carries their messages to and from other brokers. It does what it is asked:
// what a client may ask is decided above it, in package session.
//
// This package is not a public Go API.
package broker

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/history"
	"github.com/echolog/echolog/server/peer"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta"
)

const (
	clusterReplicas = 3
	maxSyncs        = 64
	maxReads        = 8
	minLinkTimeout  = 5 * time.Second
	pollInterval    = 5 * time.Millisecond
)

// Memory is the replicas' shares of the broker's budget. They are apart from each
// other and from that of producers, so that a full broker still commits and serves.
type Memory struct {
	TailBytes, FetchBytes, ReplicationBytes, CompactionBytes int64
}

// Config describes a broker. Start takes over Store and, if it succeeds, PeerListener.
type Config struct {
	Dir   *storage.Dir
	Store zkmeta.Store
	Self  zkmeta.Broker
	// PeerListener is nil on the single broker.
	PeerListener net.Listener
	DialPeer     peer.DialFunc
	// PeerTrust is nil for a peer port without TLS.
	PeerTrust   *peer.Trust
	JoinTimeout time.Duration
	MaxLag      time.Duration
	Memory      Memory
	// ScrubRate is in bytes per second. Unless it is above 0, there is no scrub.
	ScrubRate int64
	// MoveRate is as in replica.Config.
	MoveRate int64
	// Rebuild offers what Dir knows of its topics to a ZooKeeper that lost them.
	Rebuild bool
	Logger  *slog.Logger

	OnSync       func(took time.Duration, batches int)
	OnCommit     func(took time.Duration)
	OnStoreWrite func(took time.Duration, bytes int)
	// Condition, if set, answers clients that ask how this broker stands.
	Condition func(context.Context) *codec.BrokerCondition
}

// Broker is one member of a cluster, with its replicas.
type Broker struct {
	config Config
	host   *replica.Host
	links  *links
	// history logs what the views show.
	history *history.History
	// node is nil until the broker has joined.
	node atomic.Pointer[zkmeta.Node]
	// cluster is nil until the first view.
	cluster atomic.Pointer[Cluster]
	// leaders has each view before the replicas do, so that one which stops leading can name its successor.
	leaders atomic.Pointer[Cluster]

	fetchBudget, replicationBudget *buffer.Budget
	producerIDs                    producerIDs
	failover                       failover
	policy                         policyCopies
	// askingSpace has a token while the disk is asked for its space.
	askingSpace chan struct{}

	// assigned is for applyView alone.
	assigned map[codec.PartitionID]*writer
	writers  writers

	// damaged has the replicas that wait to be mended.
	damaged readyQueue
	// unread has those that wait to read their whole logs.
	unread   readyQueue
	scrubber scrubber

	moveMeter moveMeter

	stopMaintenance context.CancelFunc
	maintenance     sync.WaitGroup
	// stopTicks comes last, since ticks are what frees those who wait for a hung disk.
	stopTicks func()
}

// Start joins the cluster and opens the replicas. ctx bounds only that.
func Start(ctx context.Context, config Config) (*Broker, error) {
	b := &Broker{
		config:            config,
		fetchBudget:       buffer.NewBudget(config.Memory.FetchBytes),
		replicationBudget: buffer.NewBudget(config.Memory.ReplicationBytes),
		producerIDs:       producerIDs{turn: make(chan struct{}, 1)},
		askingSpace:       make(chan struct{}, 1),
		assigned:          make(map[codec.PartitionID]*writer),
		writers:           writers{open: make(map[codec.PartitionID]*writer)},
	}
	b.history, b.links = history.New(config.Logger), newLinks(b)
	b.damaged.init()
	b.unread.init()
	b.host = replica.NewHost(replica.Config{
		Dir: config.Dir, Network: b.links, Logger: b.Events(), Now: time.Now, Leased: b.Leased, Replacing: b.replacing, LessFit: b.lessFit,
		MaxLag: config.MaxLag, Alone: b.alone(), TailBytes: config.Memory.TailBytes,
		MaxSyncs: maxSyncs, MaxReads: maxReads,
		CopyNetwork: copyLinks{b.links}, MoveRate: config.MoveRate, Copies: b.copiesBeside, ReadReady: b.unread.add,
		MendReady: b.damaged.add, OnSync: config.OnSync, OnCommit: config.OnCommit,
	})
	node, err := b.join(ctx)
	if err != nil {
		b.links.close()
		return nil, errors.Join(err, b.closeWriters())
	}
	b.node.Store(node)
	b.links.start(config.PeerListener)
	b.startMaintenance()
	b.awaitReplicas(ctx)
	return b, nil
}

// Events is the logger for lines that may come once for each of many partitions or groups.
func (b *Broker) Events() *slog.Logger { return b.history.Throttled() }

func (b *Broker) alone() bool { return b.config.PeerListener == nil }

func (b *Broker) join(ctx context.Context) (*zkmeta.Node, error) {
	config := zkmeta.Config{
		Store: b.config.Store, Broker: b.config.Self, DefaultReplicas: clusterReplicas, Logger: b.config.Logger,
		ClusterID: b.config.Dir.ClusterID(), AdoptClusterID: b.config.Dir.SetClusterID, DirLevel: b.config.Dir.FeatureLevel(),
		OnView: b.applyView, Probe: b.probe, OnWrite: b.config.OnStoreWrite,
		PolicyCopy: b.policyCopy,
	}
	if err := b.loadPolicyCopy(); err != nil {
		return nil, errors.Join(err, config.Store.Close())
	}
	if b.alone() {
		config.DefaultReplicas = 1
	}
	if b.config.Rebuild {
		var err error
		if config.Rebuild, err = b.inventory(); err != nil {
			return nil, errors.Join(err, config.Store.Close())
		}
	}
	ctx, cancel := context.WithTimeout(ctx, b.config.JoinTimeout)
	defer cancel()
	return zkmeta.Join(ctx, config)
}

// awaitReplicas waits until the logs are open and, on the single broker, until
// each sound one is led, so that the first client meets no error.
func (b *Broker) awaitReplicas(ctx context.Context) {
	for _, p := range b.Cluster().Partitions {
		awaitRole(ctx, p)
	}
	if !b.alone() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	b.pollPartitions(ctx, func(p *replica.Partition) bool {
		status := p.Status()
		return status.Err != nil && !status.Faulty
	})
}

// pollPartitions returns once pending is false of every partition, or ctx ends.
func (b *Broker) pollPartitions(ctx context.Context, pending func(*replica.Partition) bool) {
	for ctx.Err() == nil {
		cluster, done := b.Cluster(), true
		for _, p := range cluster.Partitions {
			done = !pending(p) && done
		}
		if done {
			return
		}
		select {
		case <-cluster.Replaced:
			for _, p := range b.Cluster().Partitions {
				awaitRole(ctx, p)
			}
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

// Failed delivers the error that ends this broker's part in the cluster.
func (b *Broker) Failed() <-chan error { return b.node.Load().Failed() }

// Leased reports whether the broker's session is known to be alive.
func (b *Broker) Leased() bool {
	node := b.node.Load()
	return node != nil && node.Leased()
}

// Connected reports whether the broker has a connection to its store.
func (b *Broker) Connected() bool { return b.node.Load().Connected() }

// MemoryUsed is what is held of each share now. Compaction is not counted.
func (b *Broker) MemoryUsed() Memory {
	return Memory{TailBytes: b.host.TailBytes(), FetchBytes: b.fetchBudget.UsedBytes(), ReplicationBytes: b.replicationBudget.UsedBytes()}
}
