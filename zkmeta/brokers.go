package zkmeta

import (
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// brokerFollower is a session's copy of the registrations.
type brokerFollower struct {
	live map[int32]Broker
	// changed is nil, or closed, when they must be read.
	changed <-chan struct{}
}

// followBrokers costs a view no round trip unless a broker has come or gone, or somebody waits in Sync.
func (m *membership) followBrokers(controller codec.Member) (map[int32]Broker, error) {
	f := &m.brokers
	if f.changed != nil && !isClosed(f.changed) && len(m.node.unsynced) == 0 && !f.predates(controller, m.topicCache.catalog) {
		return f.live, nil
	}
	live, err := readBrokers(m.session)
	if *f = (brokerFollower{live: live}); err == nil {
		f.changed = m.watches[brokersWatch]
	}
	return live, err
}

// predates reports whether a member may have registered since the copy was read. The watch may tell of that later.
func (f *brokerFollower) predates(controller codec.Member, catalog *tree.Catalog) bool {
	var latestEpoch int64
	for _, broker := range f.live {
		latestEpoch = max(latestEpoch, broker.Epoch)
	}
	later := func(member codec.Member) bool { return member.Epoch > latestEpoch }
	for _, topic := range catalog.Topics() {
		for i := range topic.Partitions {
			if state := &topic.Partitions[i]; later(state.Leader) || slices.ContainsFunc(state.ISR, later) {
				return true
			}
		}
	}
	return later(controller)
}

func readBrokers(s Session) (map[int32]Broker, error) {
	paths, err := list(s, tree.BrokersDir)
	if err != nil {
		return nil, err
	}
	entries, err := getAll(s, paths)
	if err != nil {
		return nil, err
	}
	brokers := make(map[int32]Broker, len(paths))
	for i, node := range entries {
		if node.Data == nil {
			continue
		}
		r, err := tree.Decode[tree.Registration](paths[i], node.Data)
		if err != nil {
			return nil, err
		}
		brokers[r.ID] = Broker{Member: codec.Member{ID: r.ID, Epoch: node.Created}, Addresses: r.Addresses, TLSListeners: r.TLSListeners, PeerAddress: r.PeerAddress, Rack: r.Rack, PeerTLS: r.PeerTLS, Levels: r.Levels}
	}
	return brokers, nil
}

// readController returns codec.NoMember while there is no controller.
func readController(s Session) (codec.Member, error) {
	claim, _, err := read[tree.ControllerClaim](s, tree.ControllerPath)
	if errors.Is(err, ErrNoNode) {
		return codec.NoMember, nil
	}
	return claim.Controller, err
}
