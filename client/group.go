package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// GroupConsumer shares topics with the other members of a group, and goes on
// from the group's committed offsets. Each record is delivered at least once:
// after a crash, those since the last commit come again. For exactly once, see
// [Client.Process].
//
// It keeps up its membership in the background, but partitions come and go only
// inside Poll, when the program holds no records. One goroutine at a time may
// call Poll or Close; the other methods may be called from any.
type GroupConsumer struct {
	client      *Client
	config      GroupConfig
	consumer    *Consumer
	coordinator *coordinator
	// original is the topics as they were at the start.
	original topicShapes

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	// rejoin asks for a rebalance, rebalanced hurries the heartbeats after one,
	// and polling says that the program is alive.
	rejoin, rebalanced, polling chan struct{}

	// committing is held for a whole commit, and guards commitSequence.
	committing     chan struct{}
	commitSequence int64

	// mu is taken before the consumer's.
	mu     sync.Mutex
	member codec.GroupMember
	// joining says that member may be out of date, so refusals of it mean nothing.
	joining bool
	// assignedFor is the topics that the last rebalance knew.
	assignedFor topicShapes
	// owned has the partitions that Poll has taken up and that may be committed.
	owned map[TopicPartition]*ownedPartition
	// stable says that owned is this member's whole share.
	stable bool
	// releasedAt is when Poll last let go of partitions.
	releasedAt time.Time
	news       groupNews
	// interrupt ends the wait of the Poll in progress.
	interrupt context.CancelFunc
}

type ownedPartition struct {
	TopicPartition
	// finished is how far the program is done, and committed what the group has of that.
	finished, committed cursor
	// resume is the last commit that is known to have succeeded, or where reading began.
	resume cursor
}

// groupNews waits for Poll, which takes it in the order of the fields.
type groupNews struct {
	lost       []TopicPartition
	fatal      error
	revocation *revocation
	arrival    *arrival
	// trouble is returned once, and the work that met it goes on.
	trouble error
}

func (n *groupNews) any() bool {
	return len(n.lost) > 0 || n.fatal != nil || n.revocation != nil || n.arrival != nil || n.trouble != nil
}

type revocation struct {
	partitions []TopicPartition
	// done is closed when the program has let go of them.
	done chan struct{}
}

// arrival is what a rebalance added to this member's share.
type arrival struct {
	places    map[TopicPartition]place
	committed map[TopicPartition]cursor
	// final says that no partitions are still on their way between members.
	final bool
}

// NewGroupConsumer checks that the topics exist, and begins to join the group.
// ctx bounds only the check.
func (c *Client) NewGroupConsumer(ctx context.Context, config GroupConfig) (*GroupConsumer, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	original, err := c.shapes(ctx, config.Topics)
	if err != nil {
		return nil, err
	}
	for _, topic := range config.Topics {
		if original[topic].partitions == 0 {
			return nil, errcode.Errorf(errcode.UnknownTopic, "there is no topic %q; create it first", topic)
		}
	}
	consumer, err := c.NewConsumer(config.ConsumerConfig)
	if err != nil {
		return nil, err
	}
	g := &GroupConsumer{
		client: c, config: config, consumer: consumer, coordinator: c.coordinatorOf(config.Group), original: original,
		rejoin: make(chan struct{}, 1), rebalanced: make(chan struct{}, 1), polling: make(chan struct{}, 1), committing: make(chan struct{}, 1),
		member: config.newcomer(), owned: map[TopicPartition]*ownedPartition{}, interrupt: func() {},
	}
	g.ctx, g.cancel = context.WithCancel(c.ctx)
	g.tasks.Go(g.keepShare)
	g.tasks.Go(g.keepSession)
	g.tasks.Go(g.watchTopics)
	if !config.ManualCommit {
		g.tasks.Go(g.keepCommitting)
	}
	if err := c.spawn(g.tasks.Wait); err != nil {
		g.stop()
		return nil, err
	}
	return g, nil
}

// Poll is like [Consumer.Poll], and also runs the callbacks. Calling it says
// that the program has finished with all records that it was given before.
//
// It returns no records and no error after each change of the assignment. The
// consumer stays usable after ErrTimeout and after a *PartitionError. Other
// refusals by the coordinator, such as ErrFencedInstance, are for good.
func (g *GroupConsumer) Poll(ctx context.Context, maxRecords int) ([]Record, error) {
	if g.ctx.Err() != nil {
		return nil, ErrClosed
	}
	signal(g.polling)
	if !g.config.ManualCommit {
		g.finishPolled()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	waiting, interrupt := context.WithCancel(ctx)
	defer interrupt()
	g.mu.Lock()
	if g.interrupt = interrupt; g.news.any() {
		interrupt()
	}
	g.mu.Unlock()

	records, err := g.consumer.Poll(waiting, maxRecords)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return nil, g.takeNews(ctx)
	}
	if failed, ok := errors.AsType[*PartitionError](err); ok {
		return nil, g.followTopic(ctx, failed)
	}
	return records, err
}

// followTopic gets over the failures that a recreated topic causes, whatever
// the out-of-range policy: the group's offsets went with the old topic.
func (g *GroupConsumer) followTopic(ctx context.Context, failed *PartitionError) error {
	if errors.Is(failed, ErrUnknownPartition) {
		// The new topic has fewer partitions, and watchTopics will have this one revoked.
		return nil
	}
	if !errors.Is(failed, ErrTopicRecreated) {
		return failed
	}
	before, _ := g.consumer.Progress(failed.TopicPartition)
	if err := g.Seek(ctx, failed.TopicPartition, Start()); errors.Is(err, ErrPartitionsLost) {
		return nil
	} else if err != nil {
		return err
	}
	if after, assigned := g.consumer.Progress(failed.TopicPartition); assigned && g.config.OnSkip != nil {
		g.config.OnSkip(Skip{TopicPartition: failed.TopicPartition, From: before.Offset, To: after.Offset, Recreated: true})
	}
	return nil
}

// tell changes the news, and has Poll look at it.
func (g *GroupConsumer) tell(change func(*groupNews)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.news)
	g.interrupt()
}

// report has Poll return an error of the background, unless Close caused it.
func (g *GroupConsumer) report(doing string, err error) {
	if g.ctx.Err() == nil {
		g.tell(func(n *groupNews) { n.trouble = fmt.Errorf("group %q: %s: %w", g.config.Group, doing, err) })
	}
}

func (g *GroupConsumer) takeNews(ctx context.Context) error {
	g.mu.Lock()
	var then func()
	var err error
	switch news := &g.news; {
	case len(news.lost) > 0:
		lost := news.lost
		g.releasedAt = time.Now()
		news.lost, then = nil, func() { notify(ctx, g.config.OnLose, lost) }
	case news.fatal != nil:
		err = news.fatal
	case news.revocation != nil:
		revoked := news.revocation
		news.revocation, then = nil, func() {
			notify(ctx, g.config.OnRevoke, revoked.partitions)
			g.mu.Lock()
			g.releasedAt = time.Now()
			g.mu.Unlock()
			g.consumer.Unassign(revoked.partitions...)
			close(revoked.done)
		}
	case news.arrival != nil:
		added := sortedPartitions(news.arrival.places)
		err = g.takeUp(news.arrival)
		news.arrival, then = nil, func() { notify(ctx, g.config.OnAssign, added) }
	default:
		err, news.trouble = news.trouble, nil
	}
	g.mu.Unlock()
	if then != nil && err == nil {
		then()
	}
	return err
}

func (g *GroupConsumer) takeUp(a *arrival) error {
	for partition, at := range a.places {
		owned := &ownedPartition{TopicPartition: partition, finished: a.committed[partition], committed: a.committed[partition]}
		g.owned[partition], owned.resume = owned, cursor{at.view.ID, at.offset}
		if !g.config.ManualCommit {
			// A start such as End is committed too, or the next owner would skip to a later one.
			owned.finished = cursor{at.view.ID, at.offset}
		}
	}
	g.stable = a.final
	g.consumer.mu.Lock()
	defer g.consumer.mu.Unlock()
	return g.consumer.assignAll(a.places)
}

func notify(ctx context.Context, callback func(context.Context, []TopicPartition), partitions []TopicPartition) {
	if callback != nil && len(partitions) > 0 {
		callback(ctx, slices.Clone(partitions))
	}
}

func sortedPartitions[V any](m map[TopicPartition]V) []TopicPartition {
	return slices.SortedFunc(maps.Keys(m), comparePartitions)
}

// Buffered reports whether Poll has something to return without waiting.
func (g *GroupConsumer) Buffered() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.news.any() || g.consumer.Buffered()
}

// Assignment returns the progress in this member's partitions. Until stable, a
// rebalance may add more. A spare member is stable and has none.
func (g *GroupConsumer) Assignment() (partitions map[TopicPartition]Progress, stable bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.consumer.Assignment(), g.stable
}

// Seek moves one of this member's partitions, and fails with ErrPartitionsLost
// for any other. The next commit follows it, also backwards.
func (g *GroupConsumer) Seek(ctx context.Context, partition TopicPartition, position Position) error {
	err := g.consumer.Seek(ctx, partition, position)
	if errors.Is(err, errNotAssigned) {
		return &PartitionError{partition, ErrPartitionsLost}
	}
	return err
}

// Pause keeps partitions out of Poll until Resume, or until they are revoked,
// as all are in each rebalance of the Range assignor.
func (g *GroupConsumer) Pause(partitions ...TopicPartition) { g.consumer.Pause(partitions...) }

// Resume goes on where Pause stopped.
func (g *GroupConsumer) Resume(partitions ...TopicPartition) { g.consumer.Resume(partitions...) }

// Close calls OnRevoke, commits what the program had finished with before its
// last Poll, and leaves the group, so that the others take over at once. To
// include the last Poll's records, call Commit first. A static member does not
// leave: its partitions wait for it until its session ends.
//
// The consumer is closed even if ctx ends or there is an error.
func (g *GroupConsumer) Close(ctx context.Context) error {
	if g.ctx.Err() != nil {
		g.stop()
		return nil
	}
	// One timeout for all steps, since they all wait for the same broker.
	ctx, cancel := g.client.withTimeout(ctx)
	defer cancel()
	g.mu.Lock()
	lost, held := g.news.lost, sortedPartitions(g.consumer.Assignment())
	g.news.lost = nil
	g.mu.Unlock()
	notify(ctx, g.config.OnLose, lost)
	notify(ctx, g.config.OnRevoke, held)
	err := g.commitFinished(ctx)
	g.stop()
	if g.config.InstanceID == "" {
		err = cmp.Or(err, g.leave(ctx, g.identity()))
	}
	if err != nil {
		return fmt.Errorf("leaving group %q: %w", g.config.Group, err)
	}
	return nil
}

func (g *GroupConsumer) stop() {
	g.cancel()
	g.tasks.Wait()
	g.consumer.Close()
}

func (g *GroupConsumer) identity() codec.GroupMember {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.member
}
