package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/naming"
)

// OutOfRange says what a consumer does when a partition does not have the
// offset that it is at, as when retention has passed it.
type OutOfRange int8

const (
	// OutOfRangeFail has Poll return ErrOffsetOutOfRange, or ErrTopicRecreated,
	// about once a second until the partition is moved or unassigned.
	OutOfRangeFail OutOfRange = iota
	// OutOfRangeNearest goes on from the start, or from the end if the offset is past it.
	OutOfRangeNearest
	// OutOfRangeEnd goes on from the end.
	OutOfRangeEnd
)

// Skip reports that a consumer moved by itself from one offset to another.
type Skip struct {
	TopicPartition
	From, To int64
	// Recreated says that From was in a deleted topic. Every policy but
	// OutOfRangeFail reads its successor from offset 0.
	Recreated bool
}

// ConsumerConfig tunes a Consumer. The zero value works.
type ConsumerConfig struct {
	// FetchBytes bounds one reply of one broker, though a larger batch still
	// comes whole. The default is 2 MiB.
	FetchBytes int
	// BufferBytes is how much may wait for Poll before fetching stops. Replies
	// on their way, one per broker, come on top. The default is 16 MiB.
	BufferBytes int
	OutOfRange  OutOfRange
	// OnSkip is called by Poll, between the records before a skip and those
	// after it. It may call any method of the consumer but Poll.
	OnSkip func(Skip)
	// Uncommitted also delivers the records of transactions that are open or
	// aborted. Otherwise a partition is read only up to its oldest open
	// transaction, and the records of aborted ones are left out.
	Uncommitted bool
	// Rack, if set, reads each partition from a replica in sync in the brokers' rack of
	// that name, and from the leader while there is none. The records are the same.
	Rack string
}

const (
	defaultFetchBytes          = 2 << 20
	defaultConsumerBufferBytes = 16 << 20
)

func (c *ConsumerConfig) check() error {
	switch {
	case c.FetchBytes < 0 || c.FetchBytes > codec.MaxBatchBytes:
		return fmt.Errorf("fetch bytes is %d: give 1 to %d, or 0 for the default", c.FetchBytes, codec.MaxBatchBytes)
	case c.BufferBytes < 0:
		return fmt.Errorf("buffer bytes is %d: give a positive size, or 0 for the default", c.BufferBytes)
	case c.OutOfRange < OutOfRangeFail || c.OutOfRange > OutOfRangeEnd:
		return fmt.Errorf("out-of-range policy %d is none of the OutOfRange constants", c.OutOfRange)
	}
	return naming.CheckRack(c.Rack)
}

// view returns a position as this consumer takes it.
func (c *ConsumerConfig) view(position Position) Position {
	if c.Uncommitted {
		return position.Uncommitted()
	}
	return position
}

// Consumer reads committed records from the partitions assigned to it, each in
// offset order, and fetches ahead in the background.
//
// One goroutine at a time may call Poll. The other methods may be called from
// any goroutine, also during a Poll, and hold for every record taken after they return.
type Consumer struct {
	client *Client
	config ConsumerConfig
	ctx    context.Context
	cancel context.CancelFunc
	// wake rouses run, which closes stopped; arrived rouses Poll.
	wake, arrived, stopped chan struct{}

	mu      sync.Mutex
	topics  map[string]*consumedTopic
	fetches map[string]*fetch // by address
	inbox   inbox
	polled  polled
}

// consumedTopic is a topic with at least one assigned partition.
type consumedTopic struct {
	partitions map[int32]*consumedPartition
	// subscribed, if not 0, is how many partitions a subscription has seen.
	subscribed int32
	// knownAt is when the view of the latest assignment was asked for. An older
	// view says nothing about these partitions.
	knownAt time.Time
}

// cursor is an offset, and the topic in which it counts.
type cursor struct {
	topicID codec.TopicID
	offset  int64
}

type consumedPartition struct {
	TopicPartition
	// The inbox holds exactly what lies between position and fetched.
	position, fetched cursor
	highWatermark     int64
	paused            bool

	// fetch is the only request whose reply counts.
	fetch  *fetch
	source source
	// leaderUntil follows a failure at a follower.
	leaderUntil time.Time
	// failing says that an error waits in the inbox.
	failing bool
	patience
}

// NewConsumer returns a consumer with no partitions. It does not block.
func (c *Client) NewConsumer(config ConsumerConfig) (*Consumer, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.FetchBytes = cmp.Or(config.FetchBytes, defaultFetchBytes)
	config.BufferBytes = cmp.Or(config.BufferBytes, defaultConsumerBufferBytes)
	k := &Consumer{
		client: c, config: config,
		wake: make(chan struct{}, 1), arrived: make(chan struct{}, 1), stopped: make(chan struct{}),
		topics: map[string]*consumedTopic{}, fetches: map[string]*fetch{},
	}
	k.inbox.reader.Reuse = true
	k.ctx, k.cancel = context.WithCancel(c.ctx)
	if err := c.spawn(k.run); err != nil {
		k.cancel()
		return nil, err
	}
	return k, nil
}

// Close stops fetching, and ends a waiting Poll with ErrClosed. The records of
// the last Poll stay valid.
func (k *Consumer) Close() {
	k.cancel()
	<-k.stopped
}

// Assign adds partitions, and moves those that are assigned already. It
// resolves the positions before it returns, so End misses no record produced
// after that. On an error nothing changes.
func (k *Consumer) Assign(ctx context.Context, positions map[TopicPartition]Position) error {
	viewed := make(map[TopicPartition]Position, len(positions))
	for partition, position := range positions {
		viewed[partition] = k.config.view(position)
	}
	places, err := k.client.resolve(ctx, viewed)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.assignAll(places)
}

// Subscribe assigns every partition of a topic at one position. Partitions that
// are added later are noticed within seconds, and read from offset 0.
func (k *Consumer) Subscribe(ctx context.Context, topic string, position Position) error {
	places, err := k.client.resolveTopic(ctx, topic, k.config.view(position))
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.assignAll(places); err != nil {
		return err
	}
	k.topics[topic].subscribed = int32(len(places))
	return nil
}

var errNotAssigned = errors.New("not assigned to this consumer")

// Seek moves an assigned partition, and drops what was fetched ahead for it.
func (k *Consumer) Seek(ctx context.Context, partition TopicPartition, position Position) error {
	places, err := k.client.resolve(ctx, map[TopicPartition]Position{partition: k.config.view(position)})
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ctx.Err() == nil && k.find(partition) == nil {
		return &PartitionError{partition, errNotAssigned}
	}
	return k.assignAll(places)
}

func (k *Consumer) assignAll(places map[TopicPartition]place) error {
	if k.ctx.Err() != nil {
		return ErrClosed
	}
	for partition, at := range places {
		k.assign(partition, at)
	}
	return nil
}

func (k *Consumer) assign(partition TopicPartition, at place) {
	topic := k.topics[partition.Topic]
	if topic == nil {
		topic = &consumedTopic{partitions: map[int32]*consumedPartition{}}
		k.topics[partition.Topic] = topic
	}
	if at.view.asked.After(topic.knownAt) {
		topic.knownAt = at.view.asked
		k.client.directory.watch(at.view, k.wake)
	}
	p := topic.partitions[partition.Partition]
	if p == nil {
		p = &consumedPartition{TopicPartition: partition}
		topic.partitions[partition.Partition] = p
	}
	p.position, p.highWatermark = cursor{at.view.ID, at.offset}, codec.NoOffset
	k.rewind(p)
}

// rewind forgets what was fetched ahead of p's position.
func (k *Consumer) rewind(p *consumedPartition) {
	k.inbox.drop(p)
	p.fetched, p.fetch, p.failing, p.patience = p.position, nil, false, patience{}
	signal(k.wake)
}

func (k *Consumer) find(partition TopicPartition) *consumedPartition {
	if topic := k.topics[partition.Topic]; topic != nil {
		return topic.partitions[partition.Partition]
	}
	return nil
}

// Unassign removes partitions. A subscription ends with its last partition.
// Like Pause and Resume, it does not block, and ignores what is not assigned.
func (k *Consumer) Unassign(partitions ...TopicPartition) { k.each(partitions, k.unassign) }

func (k *Consumer) unassign(p *consumedPartition) {
	k.rewind(p)
	topic := k.topics[p.Topic]
	delete(topic.partitions, p.Partition)
	if len(topic.partitions) == 0 {
		delete(k.topics, p.Topic)
		k.client.directory.unwatch(p.Topic, k.wake)
	}
}

// Pause keeps partitions out of Poll. They hold their positions, and no memory.
func (k *Consumer) Pause(partitions ...TopicPartition) {
	k.each(partitions, func(p *consumedPartition) {
		p.paused = true
		k.rewind(p)
	})
}

// Resume goes on where Pause stopped.
func (k *Consumer) Resume(partitions ...TopicPartition) {
	k.each(partitions, func(p *consumedPartition) { p.paused = false })
	signal(k.wake)
}

func (k *Consumer) each(partitions []TopicPartition, change func(*consumedPartition)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, partition := range partitions {
		if p := k.find(partition); p != nil {
			change(p)
		}
	}
}

// Progress is how far a consumer is in a partition.
type Progress struct {
	// Offset is where the next Poll goes on. It moves over gaps too, so it
	// reaches an end that follows compacted records or the end of a transaction.
	Offset int64
	// HighWatermark is the committed end as last fetched, and -1 before that. Unless
	// the consumer is Uncommitted, it stops at the oldest open transaction, as End does.
	HighWatermark int64
	Paused        bool

	topicID codec.TopicID
}

func (p *consumedPartition) progress() Progress {
	return Progress{Offset: p.position.offset, HighWatermark: p.highWatermark, Paused: p.paused, topicID: p.position.topicID}
}

// Progress returns a partition's progress, and whether it is assigned.
func (k *Consumer) Progress(partition TopicPartition) (Progress, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if p := k.find(partition); p != nil {
		return p.progress(), true
	}
	return Progress{}, false
}

// Assignment returns the progress of every assigned partition.
func (k *Consumer) Assignment() map[TopicPartition]Progress {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := map[TopicPartition]Progress{}
	for _, topic := range k.topics {
		for _, p := range topic.partitions {
			all[p.TopicPartition] = p.progress()
		}
	}
	return all
}
