package zkmeta

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/zkmeta/tree"
)

// inventoryBytes keeps a node of an inventory under half of ZooKeeper's limit.
const inventoryBytes = 400 << 10

// refusal is an error that no retry can cure.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (r refusal) Unwrap() error { return r.error }

// isFatal gives up on unknown errors while starting. A running broker keeps
// trying, since a disk that is full can be freed.
func (n *Node) isFatal(err error) bool {
	if _, refused := errors.AsType[refusal](err); refused || errors.Is(err, tree.ErrUnreadable) {
		return true
	}
	return !isClosed(n.joined) && !errors.Is(err, ErrUnavailable) && !errors.Is(err, tree.ErrConflict)
}

// enter makes the broker a member. It can be repeated after any failure.
func (m *membership) enter() error {
	if err := m.session.Sync(); err != nil {
		return err
	}
	if err := m.checkCluster(); err != nil {
		return err
	}
	if err := m.checkLevel(); err != nil {
		return err
	}
	if err := m.handInInventory(); err != nil {
		return err
	}
	if err := m.register(); err != nil {
		return err
	}
	return m.createHealth()
}

func (m *membership) checkCluster() error {
	config := &m.node.config
	cluster, _, err := read[tree.Cluster](m.session, tree.ClusterPath)
	if errors.Is(err, ErrNoNode) {
		cluster, err = m.bootstrap()
	}
	m.expireOffsets = cluster.ExpireOffsets
	switch {
	case err != nil:
		return err
	case config.ClusterID == "":
		if err := config.AdoptClusterID(cluster.ID); err != nil {
			return refuse("record the cluster id in the data directory: %w", err)
		}
		config.ClusterID = cluster.ID
	case config.ClusterID != cluster.ID:
		return refuse("the data directory belongs to cluster %q, but %s holds cluster %q: correct --zookeeper or --data-dir", config.ClusterID, config.Store, cluster.ID)
	}
	return nil
}

func (m *membership) bootstrap() (cluster tree.Cluster, err error) {
	if err := m.awaitFounding(); err != nil {
		return cluster, err
	}
	switch config := &m.node.config; {
	case config.ClusterID != "" && config.Rebuild == nil:
		return cluster, refuse("the data directory belongs to cluster %q, but %s %w: correct --zookeeper; "+
			"if the metadata is lost, restore it from a backup or start every broker with --rebuild-metadata", config.ClusterID, config.Store, ErrNoCluster)
	case config.ClusterID == "" && config.Rebuild != nil:
		return cluster, refuse("this data directory is new, so %s cannot be rebuilt from it: first start a broker that has data", config.Store)
	case config.ClusterID == "":
		cluster = tree.Cluster{ID: codec.NewTopicID().String(), FeatureLevel: feature.Highest, ExpireOffsets: true}
	default:
		// No directory says whether offsets expired, and keeping them loses nothing.
		cluster = tree.Cluster{ID: config.ClusterID, FeatureLevel: feature.Stated(config.DirLevel)}
	}
	return cluster, m.session.Commit(append(tree.Bootstrap(cluster), m.awaitPolicyOps()...))
}

// handInInventory comes before the registration, which makes the controller
// look for it. It is done once, since later some of those topics may be deleted.
func (m *membership) handInInventory() error {
	config := &m.node.config
	if config.Rebuild == nil {
		return nil
	}
	if _, err := m.topicCache.refresh(m.session); err != nil {
		return err
	}
	lacking := slices.DeleteFunc(slices.Clone(config.Rebuild), func(p StoredPartition) bool { return !m.topicCache.catalog.Lacks(config.Broker.ID, p.Partition) })
	for _, partitions := range splitInventory(lacking) {
		m.inventoryParts++
		path := tree.InventoryPath(m.sessionID, m.inventoryParts)
		if err := m.session.Commit([]tree.Op{{Kind: tree.Create, Path: path, Data: tree.Encode(tree.Inventory{Partitions: partitions})}}); err != nil {
			return err
		}
	}
	config.Rebuild = nil
	return nil
}

// splitInventory goes by size, since a topic's settings may be long.
func splitInventory(partitions []StoredPartition) (parts [][]StoredPartition) {
	first, sizeBytes := 0, 0
	for i := range partitions {
		sizeBytes += len(tree.Encode(tree.Inventory{Partitions: partitions[i : i+1]}))
		if sizeBytes >= inventoryBytes || i == len(partitions)-1 {
			parts, first, sizeBytes = append(parts, partitions[first:i+1]), i+1, 0
		}
	}
	return parts
}

func (m *membership) register() error {
	broker := m.node.config.Broker
	path := tree.BrokerPath(broker.ID)
	for {
		changed, err := m.session.Watch(Watched{Path: path})
		if err != nil {
			return err
		}
		holder, node, err := read[tree.Registration](m.session, path)
		switch {
		case errors.Is(err, ErrNoNode):
			err = m.session.Commit([]tree.Op{{Kind: tree.CreateEphemeral, Path: path, Data: tree.Encode(tree.Registration{
				ID: broker.ID, Addresses: broker.Addresses, PeerAddress: broker.PeerAddress, Rack: broker.Rack, SessionMillis: m.session.Timeout().Milliseconds(),
				TLSListeners: broker.TLSListeners, PeerTLS: broker.PeerTLS,
				Levels: tree.BrokerLevels{InUse: feature.Stated(m.node.config.DirLevel), Highest: feature.Highest},
			})}})
		case err != nil:
		case node.Owner == m.sessionID:
			m.self = codec.Member{ID: broker.ID, Epoch: node.Created}
			return nil
		default:
			err = m.outwait(holder, node, changed)
		}
		if err != nil {
			return err
		}
	}
}

// outwait waits for another session's registration of this id to go. A dead
// broker's goes within its timeout and one tick, which is at most half of that.
func (m *membership) outwait(holder tree.Registration, node Entry, changed <-chan struct{}) error {
	if err := m.evictPredecessor(holder, node); err != nil || isClosed(changed) {
		return err
	}
	config := &m.node.config
	patience := time.Duration(holder.SessionMillis)*time.Millisecond*3/2 + time.Second
	config.Logger.Info("waiting for an earlier registration of this broker id to expire", "broker", holder.ID, "at_most", patience)
	connected := m.session.ConnectedSince()
	select {
	case <-changed:
		return nil
	case <-m.session.Ended():
		return fmt.Errorf("%w: the session ended while broker id %d was still registered to an earlier one", ErrUnavailable, holder.ID)
	case <-time.After(patience):
	}
	if err := m.session.Sync(); err != nil {
		return err
	}
	// A server that restarts gives every session its full time again.
	if isClosed(changed) || !m.session.ConnectedSince().Equal(connected) || node.Owner == m.previousID {
		return nil
	}
	return refuse("broker id %d is in use by a running broker at %q: stop that one, or give this one another --broker-id", holder.ID, holder.Addresses)
}
