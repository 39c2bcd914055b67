// Package transaction coordinates transactions, for both protocols, and is how the
// rest of a broker reaches their coordinators. It is not a public API.
//
// A transactional id belongs to one partition of naming.TransactionsTopic, and that
// partition's leader coordinates it. Package rules decides, package shard stores what
// was decided, and this package then brings the markers to partitions and groups.
package transaction

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/peer"
	"github.com/echolog/echolog/server/shard"
	"github.com/echolog/echolog/server/transaction/rules"
)

const (
	// DefaultMaxTimeout is Kafka's.
	DefaultMaxTimeout = 15 * time.Minute
	// Partitions is the count with which the transactions topic is created.
	Partitions = 6

	defaultOrphanInterval = 5 * time.Second
)

// Broker is what a Coordinator needs of its broker, and the seam for faults.
type Broker interface {
	shard.Broker
	Cluster() *broker.Cluster
	InitProducer(context.Context) (int64, error)
	WriteMarker(codec.PartitionID, codec.Marker, replica.Acknowledger)
	AbortOrphan(codec.PartitionID, codec.OpenTransaction, replica.Acknowledger)
	OpenTransactions() []codec.OpenTransaction
	CallPeer(ctx context.Context, to int32, kind codec.Type, request []byte) ([]byte, error)
	ServeCalls(peer.CallHandler)
}

// Groups is what a Coordinator needs of its broker's group coordinator.
type Groups interface {
	EndOffsets(ctx context.Context, group string, marker codec.Marker) error
	Pending(context.Context) []codec.PendingOffsets
	DropOrphan(context.Context, codec.PendingOffsets) error
}

// Config describes a Coordinator. The zero value of a time is its default.
type Config struct {
	// MaxTimeout is the longest that a producer may ask its transactions to last.
	MaxTimeout time.Duration
	// OrphanInterval is how often coordinators are asked about transactions that have been open for as long.
	OrphanInterval time.Duration
	Logger         *slog.Logger
}

// transactionsTopic leaves its replica count to the controller. Its segments are small
// because the newest is never compacted, and a coordinator reads all of it.
var transactionsTopic = codec.CreateTopicRequest{
	Name:       naming.TransactionsTopic,
	Partitions: Partitions,
	Settings: map[string]string{
		settings.Cleanup:       "compact",
		settings.SegmentBytes:  "1MiB",
		settings.TombstoneTime: "10m",
		settings.MaxBatchBytes: "32MiB",
	},
}

// Coordinator serves the transactional ids of the partitions that its broker leads.
// Its methods may be called from any goroutine, and keep their requests' slices.
type Coordinator struct {
	broker Broker
	groups Groups
	config Config
	shards *shard.Set[*machine, rules.Reply]
	counts counts

	// ctx ends at Close.
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// Start returns a Coordinator that follows b's leaderships, and answers its peers, until Close.
func Start(b Broker, groups Groups, config Config) *Coordinator {
	config.MaxTimeout = cmp.Or(config.MaxTimeout, DefaultMaxTimeout)
	config.OrphanInterval = cmp.Or(config.OrphanInterval, defaultOrphanInterval)
	c := &Coordinator{broker: b, groups: groups, config: config}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.shards = shard.Start(shard.Config{Broker: b, Topic: transactionsTopic, Subject: "transactional id", Logger: config.Logger}, c.newMachine)
	b.ServeCalls(c.serveCall)
	c.tasks.Go(c.watchForOrphans)
	return c
}

// Close sends waiting requests away with a retriable error, and ends all goroutines.
func (c *Coordinator) Close() {
	c.stop()
	c.shards.Close()
	c.tasks.Wait()
}

// MaxTimeout is the longest that a transaction may last.
func (c *Coordinator) MaxTimeout() time.Duration { return c.config.MaxTimeout }

func (c *Coordinator) checkLevel() error {
	return c.broker.View().FeatureLevel.Require(feature.Level2, "a transaction")
}

// keyOf says where a transactional id belongs. So does each producer id that it is given.
func (c *Coordinator) keyOf(transactionalID string) (shard.Key, error) {
	return shard.KeyOf(transactionalID), cmp.Or(c.checkLevel(), naming.CheckTransactionalID(transactionalID))
}

// Find returns the coordinator of a transactional id. The first call in a
// cluster's life creates the transactions topic.
func (c *Coordinator) Find(ctx context.Context, listener int, transactionalID string) (codec.BrokerAddress, error) {
	key, err := c.keyOf(transactionalID)
	if err != nil {
		return codec.BrokerAddress{}, err
	}
	return c.shards.Find(ctx, listener, key)
}
