package client

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// staleGrace is how long a topic's metadata is held against brokers that tell
// of an earlier state. After that they are believed: ZooKeeper may have been rebuilt.
const staleGrace = 10 * time.Second

// topicView is what one metadata reply said of a topic. It is immutable.
type topicView struct {
	codec.TopicMetadata
	addresses map[int32]string
	// asked is when the request left, so the view is no older than that.
	asked time.Time
	// formerID is that of the deleted topic of this name, if we knew it.
	formerID codec.TopicID
}

// leader is where to send a partition's requests.
type leader struct {
	id      codec.PartitionID
	epoch   int32
	address string
}

func newTopicView(topic codec.TopicMetadata, addresses map[int32]string, asked time.Time) *topicView {
	return &topicView{TopicMetadata: topic, addresses: addresses, asked: asked}
}

func addressesOf(brokers []codec.BrokerAddress) map[int32]string {
	addresses := make(map[int32]string, len(brokers))
	for _, broker := range brokers {
		addresses[broker.ID] = broker.Address
	}
	return addresses
}

func (v *topicView) checkPartition(index int32) error {
	if v.Err != nil {
		return v.Err
	}
	if index < 0 || int(index) >= len(v.Partitions) {
		return errcode.Errorf(errcode.UnknownPartition, "topic %q has partitions 0 to %d, and no partition %d", v.Name, len(v.Partitions)-1, index)
	}
	return nil
}

func (v *topicView) leader(index int32) (leader, error) {
	if err := v.checkPartition(index); err != nil {
		return leader{}, err
	}
	partition := &v.Partitions[index]
	if address, live := v.addresses[partition.Leader]; live {
		return leader{codec.PartitionID{Topic: v.ID, Index: index}, partition.LeaderEpoch, address}, nil
	}
	if partition.Offline != "" {
		return leader{}, errcode.Errorf(errcode.PartitionOffline, "%s", partition.Offline)
	}
	return leader{}, errcode.Errorf(errcode.LeaderNotAvailable, "a new leader is being elected")
}

// precedes reports whether v tells of an earlier state than known does.
func (v *topicView) precedes(known *topicView) bool {
	switch {
	case v.asked.Before(known.asked):
		return true
	case v.Err != nil || v.asked.Sub(known.asked) > staleGrace:
		return false
	case v.ID != known.ID:
		return v.ID == known.formerID
	case len(v.Partitions) < len(known.Partitions):
		return true
	}
	for i := range known.Partitions {
		if v.Partitions[i].LeaderEpoch < known.Partitions[i].LeaderEpoch {
			return true
		}
	}
	return false
}

// directory holds the brokers, and the topics that producers and consumers watch.
type directory struct {
	seeds    []string
	suspects chan struct{}

	mu      sync.Mutex
	brokers []codec.BrokerAddress
	// source is the address that last answered.
	source string
	topics map[string]*watchedTopic
}

type watchedTopic struct {
	view     *topicView
	watchers map[chan<- struct{}]struct{}
}

func newDirectory(seeds []string) directory {
	return directory{seeds: seeds, source: seeds[0], suspects: make(chan struct{}, 1), topics: map[string]*watchedTopic{}}
}

// suspect asks for fresh metadata soon. It does not block.
func (d *directory) suspect() { signal(d.suspects) }

// watch keeps view's topic fresh, and signals wake after each refresh.
func (d *directory) watch(view *topicView, wake chan<- struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	topic := d.topics[view.Name]
	if topic == nil {
		topic = &watchedTopic{view: view, watchers: map[chan<- struct{}]struct{}{}}
		d.topics[view.Name] = topic
	}
	topic.learn(view)
	topic.watchers[wake] = struct{}{}
}

func (d *directory) unwatch(name string, wake chan<- struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if topic := d.topics[name]; topic != nil {
		delete(topic.watchers, wake)
		if len(topic.watchers) == 0 {
			delete(d.topics, name)
		}
	}
}

// view returns the latest view of a topic that the caller watches.
func (d *directory) view(name string) *topicView {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.topics[name].view
}

func (d *directory) watched() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.topics))
}

func (d *directory) lastSource() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source
}

// sources lists every known address, beginning with the one that last answered
// or, with rotate, the one after it.
func (d *directory) sources(rotate bool) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var addresses []string
	for _, broker := range d.brokers {
		addresses = append(addresses, broker.Address)
	}
	live := len(addresses)
	for _, seed := range d.seeds {
		if !slices.Contains(addresses, seed) {
			addresses = append(addresses, seed)
		}
	}
	first := max(slices.Index(addresses, d.source), 0)
	if rotate && live > 0 {
		first = (first + 1) % live
	}
	return slices.Concat(addresses[first:], addresses[:first])
}

func (d *directory) learn(source string, reply *codec.MetadataReply, asked time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.source, d.brokers = source, reply.Brokers
	addresses := addressesOf(reply.Brokers)
	for _, metadata := range reply.Topics {
		if topic := d.topics[metadata.Name]; topic != nil {
			topic.learn(newTopicView(metadata, addresses, asked))
		}
	}
}

func (t *watchedTopic) learn(view *topicView) {
	if retriable(view.Err.Err()) || view.precedes(t.view) {
		return
	}
	view.formerID = t.view.formerID
	if t.view.Err == nil && view.ID != t.view.ID {
		view.formerID = t.view.ID
	}
	t.view = view
	for wake := range t.watchers {
		signal(wake)
	}
}
