package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	sessionTimeout = 2 * time.Second
	pingInterval   = sessionTimeout / 8
)

// zooKeeper models what the brokers rely on: sessions that expire, atomic writes
// behind a fence, and views that arrive in order but late.
type zooKeeper struct {
	process
	*cluster
	nodes    tree.Nodes
	catalog  *tree.Catalog
	sessions []*session
	office   *session
	fence    int64
	view     *view
	// rebuilt says that this ZooKeeper replaces one that was lost.
	rebuilt     bool
	inventories []controller.InventoryFound
}

// session is one broker's registration. Only ZooKeeper knows that it has expired.
type session struct {
	broker  *broker
	member  codec.Member
	heardAt time.Time
	expired bool
	// inventory is handed in with the registration.
	inventory []tree.StoredPartition
}

type view struct {
	revision   int64
	live       []codec.Member
	controller codec.Member
	topics     map[string]*tree.Topic
	// deleted has, by broker, the topics whose files it is to remove.
	deleted     map[int32][]codec.TopicID
	inventories []controller.InventoryFound
}

func (v *view) stateOf(s *stream) tree.PartitionState {
	if topic := v.topics[s.topic]; topic != nil && topic.ID == s.id.Topic && int(s.id.Index) < len(topic.Partitions) {
		return topic.Partitions[s.id.Index]
	}
	return tree.PartitionState{Leader: codec.NoMember, LeaderEpoch: codec.NoEpoch}
}

// pong is ZooKeeper's answer to a ping. nodes is set if it gives the office.
type pong struct {
	view    *view
	member  codec.Member
	expired bool
	fence   int64
	nodes   tree.Nodes
}

func startZooKeeper(c *cluster) *zooKeeper {
	z := &zooKeeper{cluster: c, nodes: tree.Nodes{}, catalog: tree.NewCatalog(), view: &view{}}
	c.must(z.nodes.Apply(tree.Bootstrap("simulated")))
	c.every(&z.process, sessionTimeout/4, func() {
		for _, s := range slices.Clone(z.sessions) {
			if z.now.Sub(s.heardAt) > sessionTimeout {
				z.expire(s)
			}
		}
	})
	return z
}

func (z *zooKeeper) expire(s *session) {
	z.logger.Info("session expires", "member", s.member)
	s.expired = true
	z.sessions = slices.DeleteFunc(z.sessions, func(other *session) bool { return other == s })
	if z.office == s {
		z.office = nil
	}
	z.publish()
}

// ping registers s or keeps it alive. It has no answer while the broker's former session lasts.
func (z *zooKeeper) ping(s *session, wantsOffice bool) (pong, bool) {
	switch {
	case s.expired:
		return pong{expired: true}, true
	case !slices.Contains(z.sessions, s):
		if slices.ContainsFunc(z.sessions, func(other *session) bool { return other.broker == s.broker }) {
			return pong{}, false
		}
		s.member = codec.Member{ID: s.broker.id, Epoch: z.view.revision + 1}
		z.sessions = append(z.sessions, s)
		z.takeInventory(s)
		z.publish()
	}
	s.heardAt = z.now
	answer := pong{member: s.member}
	if wantsOffice && (z.office == nil || z.office == s) {
		z.office = s
		z.fence++
		answer.fence, answer.nodes = z.fence, maps.Clone(z.nodes)
		z.publish()
	}
	answer.view = z.view
	return answer, true
}

func (z *zooKeeper) takeInventory(s *session) {
	lacking := slices.DeleteFunc(slices.Clone(s.inventory), func(p tree.StoredPartition) bool { return !z.catalog.Lacks(s.member.ID, p.Partition) })
	if len(lacking) > 0 {
		found := controller.InventoryFound{Path: tree.InventoryPath(s.member.Epoch, 1), Inventory: tree.Inventory{Partitions: lacking}}
		z.must(z.nodes.Apply([]tree.Op{{Kind: tree.Create, Path: found.Path, Data: tree.Encode(found.Inventory)}}))
		z.inventories = append(z.inventories, found)
	}
}

// write checks only the fence, since a real client may send it on a later session.
func (z *zooKeeper) write(fence int64, ops []tree.Op) (written bool) {
	if fence != z.fence {
		return false
	}
	z.must(z.nodes.Apply(ops))
	for _, op := range ops {
		z.catalog.Put(op.Path, z.nodes[op.Path])
	}
	changed, err := z.catalog.Decode()
	z.must(err)
	if changed {
		z.publish()
	}
	return true
}

func (z *zooKeeper) publish() {
	z.inventories = slices.DeleteFunc(z.inventories, func(found controller.InventoryFound) bool { return z.nodes[found.Path] == nil })
	next := &view{
		revision: z.view.revision + 1, controller: codec.NoMember, topics: z.catalog.Topics(),
		deleted: make(map[int32][]codec.TopicID), inventories: slices.Clone(z.inventories),
	}
	if z.office != nil {
		next.controller = z.office.member
	}
	for _, s := range z.sessions {
		next.live = append(next.live, s.member)
		next.deleted[s.member.ID] = z.catalog.Deleted(s.member.ID)
		z.sendOnce(&z.process, &s.broker.process, func() { s.broker.watchFired(s, next) })
	}
	z.view = next
}
