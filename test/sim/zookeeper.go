package sim

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

const sessionTimeout = 2 * time.Second

// zooKeeper models what the brokers rely on: atomic writes with version checks,
// sessions that expire, ephemeral nodes, and watches that fire once.
type zooKeeper struct {
	*world
	*process
	nodes           map[string]zkmeta.Entry
	lastTransaction int64
	sessions        []*session
	// rebuilt says that this ZooKeeper replaces one that was lost.
	rebuilt bool

	// catalog and topics are the nodes as the simulator's operator and checker read them.
	catalog *tree.Catalog
	topics  map[string]*tree.Topic
	// leaderships has each partition's latest, in this ZooKeeper or in one that was lost.
	leaderships map[codec.PartitionID]leadership
	// onChange follows each change of topics.
	onChange func(before map[string]*tree.Topic)
}

type leadership struct {
	epoch  int32
	leader codec.Member
	in     *zooKeeper
}

func startZooKeeper(w *world, leaderships map[codec.PartitionID]leadership, onChange func(map[string]*tree.Topic)) *zooKeeper {
	z := &zooKeeper{
		world: w, process: newProcess(new(host)), nodes: map[string]zkmeta.Entry{"/": {}},
		catalog: tree.NewCatalog(), leaderships: leaderships, onChange: onChange,
	}
	w.every(z.process, sessionTimeout/8, func() {
		for _, s := range slices.Clone(z.sessions) {
			s.ping()
		}
	})
	return z
}

// commit applies all of ops or none.
func (z *zooKeeper) commit(owner int64, ops []tree.Op) error {
	z.lastTransaction++
	staged := make(map[string]*zkmeta.Entry, len(ops)) // nil for a node that goes
	lookUp := func(path string) (zkmeta.Entry, bool) {
		if node, touched := staged[path]; touched && node == nil {
			return zkmeta.Entry{}, false
		} else if touched {
			return *node, true
		}
		node, exists := z.nodes[path]
		return node, exists
	}
	for _, op := range ops {
		node, exists := lookUp(op.Path)
		_, hasParent := lookUp(path.Dir(op.Path))
		creates := op.Kind == tree.Create || op.Kind == tree.CreateEphemeral
		checks := op.Kind == tree.SetIfVersion || op.Kind == tree.CheckVersion
		if creates == exists || !hasParent || checks && op.Version != node.Version {
			return fmt.Errorf("%s: %w", op.Path, tree.ErrConflict)
		}
		node.Data = append([]byte{}, op.Data...)
		switch op.Kind {
		case tree.CreateEphemeral:
			staged[op.Path] = &zkmeta.Entry{Data: node.Data, Created: z.lastTransaction, Owner: owner}
		case tree.Create:
			staged[op.Path] = &zkmeta.Entry{Data: node.Data, Created: z.lastTransaction}
		case tree.Set, tree.SetIfVersion:
			node.Version++
			staged[op.Path] = &node
		case tree.Delete:
			staged[op.Path] = nil
		case tree.CheckVersion:
		default:
			z.require(fmt.Errorf("the simulated ZooKeeper lacks the kind of write %d", op.Kind))
		}
	}
	for path, node := range staged {
		z.put(path, node)
	}
	changed, err := z.catalog.Decode()
	if z.require(err); changed {
		before := z.topics
		z.topics = z.catalog.Topics()
		z.checkEpochs()
		z.onChange(before)
	}
	return nil
}

// checkEpochs requires each new leadership to have an epoch above all before it.
func (z *zooKeeper) checkEpochs() {
	for _, topic := range z.topics {
		for index, state := range topic.Partitions {
			id, now := codec.PartitionID{Topic: topic.ID, Index: int32(index)}, leadership{state.LeaderEpoch, state.Leader, z}
			before, led := z.leaderships[id]
			// A scratch topic may be created again under an id that a rebuild has dropped.
			if state.Leader.ID == codec.NoBroker || now == before || strings.HasPrefix(topic.Name, scratchTopic) {
				continue
			}
			if led && now.epoch <= before.epoch {
				z.require(fmt.Errorf("%s/%d got leader epoch %d after %d", topic.Name, index, now.epoch, before.epoch))
			}
			z.leaderships[id] = now
			z.count("elections")
		}
	}
}

func (z *zooKeeper) put(name string, node *zkmeta.Entry) {
	_, existed := z.nodes[name]
	if node == nil {
		delete(z.nodes, name)
	} else {
		z.nodes[name] = *node
	}
	z.catalog.Put(name, z.nodes[name].Data)
	for _, s := range z.sessions {
		s.notify(zkmeta.Watched{Path: name})
		if existed != (node != nil) {
			s.notify(zkmeta.Watched{Path: path.Dir(name), Children: true})
		}
	}
}

func (z *zooKeeper) children(dir string) (names []string) {
	for name := range z.nodes {
		if tree.In(dir, name) {
			names = append(names, path.Base(name))
		}
	}
	return names
}

// expire ends a session. Its client hears of that only when it gets through.
func (z *zooKeeper) expire(s *session) {
	if s.expired {
		return
	}
	s.expired = true
	for _, name := range slices.Collect(maps.Keys(z.nodes)) {
		if z.nodes[name].Owner == s.id {
			z.logger.Info("an ephemeral node goes with its session", "path", name)
			z.put(name, nil)
		}
	}
}
