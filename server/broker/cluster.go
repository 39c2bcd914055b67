package broker

import (
	"context"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/zkmeta"
)

const syncViewTimeout = 2 * time.Second

// Cluster is a view together with this broker's replicas in it. It is immutable.
type Cluster struct {
	*zkmeta.View
	Partitions map[codec.PartitionID]*replica.Partition
	// Replaced is closed once there is a newer Cluster.
	Replaced chan struct{}

	topicsByID map[codec.TopicID]*zkmeta.Topic
	copies     copyCounts
	// compacted and moving are among Partitions. They spare the sweeps of each second a look at all the others.
	compacted, moving map[codec.PartitionID]*replica.Partition
}

func (b *Broker) publish(cluster *Cluster) {
	cluster.Replaced, cluster.copies = make(chan struct{}), countCopies(cluster.View)
	if before := b.cluster.Swap(cluster); before != nil {
		close(before.Replaced)
	}
}

// Cluster is the latest view, with this broker's replicas in it.
func (b *Broker) Cluster() *Cluster { return b.cluster.Load() }

// View is the latest view.
func (b *Broker) View() *zkmeta.View { return b.Cluster().View }

// ViewChanged is closed at the next view. Take it before View.
func (b *Broker) ViewChanged() <-chan struct{} { return b.Cluster().Replaced }

// SyncView waits, for a bounded time, until the view has all that the store holds now.
func (b *Broker) SyncView(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncViewTimeout)
	defer cancel()
	if err := b.node.Load().Sync(ctx); err != nil {
		return errcode.Errorf(errcode.LeaderNotAvailable, "broker %d cannot read the cluster's state from ZooKeeper: %v", b.config.Self.ID, err)
	}
	return nil
}

// Topic returns nil if no topic has the id.
func (c *Cluster) Topic(id codec.TopicID) *zkmeta.Topic { return c.topicsByID[id] }
