package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta"
)

// Ready says why clients are better off with another broker, or is nil.
func (b *Broker) Ready() error {
	if !b.Leased() {
		return errors.New("out of touch with ZooKeeper")
	}
	if health, self := b.node.Load().Health(), b.View().Self; health.CutOff(self) {
		return fmt.Errorf("cut off from brokers %v; check --peer-advertise and the network", health[self].BrokenLinks)
	}
	return b.DiskHang()
}

// DiskHang names a call to the disk that does not return, and is nil if there is none.
func (b *Broker) DiskHang() error { return b.host.DiskHang() }

// BrokenLinks are the brokers that this one cannot reach, or that cannot reach it.
func (b *Broker) BrokenLinks() []int32 { return b.node.Load().Health()[b.View().Self].BrokenLinks }

// sickBrokers lists those with a hung disk, and for each broken link the end that is worse off, or both.
func (b *Broker) sickBrokers(view *zkmeta.View) (sick []codec.SickBroker) {
	health := b.node.Load().Health()
	for id, broker := range view.Brokers {
		condition := health[broker.Member]
		entry := codec.SickBroker{ID: id, DiskHung: condition.DiskHung || id == view.Self.ID && b.DiskHang() != nil}
		for _, otherID := range condition.BrokenLinks {
			if other, live := view.Brokers[otherID]; live && !health.BetterConnected(broker.Member, other.Member) {
				entry.CutOffFrom = append(entry.CutOffFrom, otherID)
			}
		}
		if entry.DiskHung || len(entry.CutOffFrom) > 0 {
			sick = append(sick, entry)
		}
	}
	slices.SortFunc(sick, func(a, b codec.SickBroker) int { return cmp.Compare(a.ID, b.ID) })
	return sick
}

// lessFit reports whether another broker is worse connected than this one, or has a hung disk.
func (b *Broker) lessFit(other int32) bool {
	cluster := b.Cluster()
	health, member := b.node.Load().Health(), cluster.Brokers[other].Member
	return health[member].DiskHung || health.BetterConnected(cluster.Self, member)
}
