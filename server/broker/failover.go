package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta"
)

// failoverTime is how long requests wait for an election that is under way. A
// client that is told of no leader, or of the dead one, pauses for far longer
// than the election takes: franz-go, as it comes, for five seconds.
const failoverTime = time.Second

// failover knows whether elections are under way, from the first sign of them.
type failover struct {
	mu     sync.Mutex
	until  time.Time
	hungUp []codec.Member
	checks []*lifeCheck
}

func (f *failover) begin() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.until = time.Now().Add(failoverTime)
}

func (f *failover) setHungUp(member codec.Member, hungUp bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hungUp = slices.DeleteFunc(f.hungUp, func(m codec.Member) bool { return m == member })
	if hungUp {
		f.hungUp, f.until = append(f.hungUp, member), time.Now().Add(failoverTime)
	}
}

func (f *failover) addCheck(check *lifeCheck) (remove func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.checks = append(f.checks, check)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.checks = slices.DeleteFunc(f.checks, func(other *lifeCheck) bool { return other == check })
	}
}

// checkLives returns once each other broker has answered a ping or hung up, or after lifeCheckTime.
func (f *failover) checkLives(ctx context.Context) {
	var pending []<-chan struct{}
	f.mu.Lock()
	for _, check := range f.checks {
		if done := check.request(); done != nil {
			pending = append(pending, done)
		}
	}
	f.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, lifeCheckTime)
	defer cancel()
	for _, done := range pending {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func (f *failover) underWay() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Now().Before(f.until)
}

// replacing reports whether a partition's leader, which may be codec.NoMember, is about to be replaced.
func (f *failover) replacing(view *zkmeta.View, leader codec.Member) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return (view.Brokers[leader.ID].Member != leader || slices.Contains(f.hungUp, leader)) && time.Now().Before(f.until)
}

// noteView begins a failover if a broker has left, or a partition has lost its leader.
func (f *failover) noteView(before, view *zkmeta.View) {
	for id, broker := range before.Brokers {
		if view.Brokers[id].Member != broker.Member {
			f.begin()
			return
		}
	}
	for name, topic := range view.Topics {
		former := before.Topics[name]
		if former == nil || former == topic {
			continue
		}
		for i := range min(len(former.Partitions), len(topic.Partitions)) {
			if topic.Partitions[i].Leader == codec.NoMember && former.Partitions[i].Leader != codec.NoMember {
				f.begin()
				return
			}
		}
	}
}

// replacing is for the replicas, which may ask before the first view is published.
func (b *Broker) replacing(leader codec.Member) bool {
	cluster := b.Cluster()
	return cluster != nil && b.failover.replacing(cluster.View, leader)
}

// awaitElections waits, for a bounded time, until the topics asked for have their new leaders.
func (b *Broker) awaitElections(ctx context.Context, request *codec.MetadataRequest) {
	if b.alone() || !request.AllTopics && len(request.Topics) == 0 {
		return
	}
	if b.failover.checkLives(ctx); !b.failover.underWay() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, failoverTime)
	defer cancel()
	for cluster := b.Cluster(); ctx.Err() == nil && b.electing(cluster.View, request); cluster = b.Cluster() {
		select {
		case <-cluster.Replaced:
		case <-time.After(retryPause):
		case <-ctx.Done():
		}
	}
}

func (b *Broker) electing(view *zkmeta.View, request *codec.MetadataRequest) bool {
	isLive := func(id int32) bool { return view.Brokers[id].Epoch != 0 }
	names := request.Topics
	if request.AllTopics {
		names = slices.Collect(maps.Keys(view.Topics))
	}
	seen := make(map[*zkmeta.Topic]bool)
	for _, name := range names {
		topic := view.Topics[name]
		if topic == nil || seen[topic] {
			continue
		}
		seen[topic] = true
		for _, state := range topic.Partitions {
			if b.failover.replacing(view, state.Leader) && slices.ContainsFunc(state.Replicas, isLive) {
				return true
			}
		}
	}
	return false
}
