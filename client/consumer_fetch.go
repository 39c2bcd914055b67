package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	// longPoll is how long a broker may hold a fetch that has no data.
	longPoll = 500 * time.Millisecond
	// shortPoll is that for a fetch that replaces another. An abandoned fetch
	// keeps its slot on the connection until it is answered, and changes come in bursts.
	shortPoll = 25 * time.Millisecond
	// minShareBytes keeps reads large when many partitions share a fetch.
	minShareBytes = 512 << 10
	// failureInterval is how soon a partition is tried again after Poll's error.
	failureInterval = time.Second
)

// fetch is the one request in flight to a broker, for all that is read there.
type fetch struct {
	address    string
	partitions []*consumedPartition
	request    codec.FetchRequest
	started    time.Time
	cancel     context.CancelFunc
}

// wanted is a partition that can be fetched now.
type wanted struct {
	partition *consumedPartition
	from      leader
	source    source
}

// run keeps a fetch in flight to each leader while the inbox has room.
func (k *Consumer) run() {
	defer close(k.stopped)
	var fetching sync.WaitGroup
	timer := time.NewTimer(0)
	defer timer.Stop()
	for k.ctx.Err() == nil {
		select {
		case <-k.wake:
		case <-timer.C:
		case <-k.ctx.Done():
		}
		k.mu.Lock()
		now := time.Now()
		if next := k.schedule(&fetching, now); !next.IsZero() {
			timer.Reset(next.Sub(now))
		}
		k.mu.Unlock()
	}
	fetching.Wait()

	// Positions outlive Close, for a last commit.
	k.mu.Lock()
	defer k.mu.Unlock()
	for name := range k.topics {
		k.client.directory.unwatch(name, k.wake)
	}
	for len(k.inbox.deliveries) > 0 {
		k.inbox.pop()
	}
}

// schedule starts the fetches that are due, and returns when to look again.
func (k *Consumer) schedule(fetching *sync.WaitGroup, now time.Time) (next time.Time) {
	full := k.inbox.bytes >= k.config.BufferBytes
	byAddress, racks := map[string][]wanted{}, k.racks()
	for name, topic := range k.topics {
		view := k.client.directory.view(name)
		k.followSubscription(topic, view)
		for _, p := range topic.partitions {
			if p.paused || p.failing || (full && p.fetch == nil) {
				p.since = time.Time{}
				continue
			}
			if from, ok := k.route(p, topic, view, now); ok {
				w := k.nearest(p, from, view, racks, now)
				byAddress[w.from.address] = append(byAddress[w.from.address], w)
			}
			next = earliest(next, now.Add(maxBackoff))
			if p.retryAt.After(now) {
				next = earliest(next, p.retryAt)
			}
		}
	}
	for address, all := range byAddress {
		current := k.fetches[address]
		left := func(w wanted) bool { return w.partition.fetch != current }
		if current != nil && !slices.ContainsFunc(all, left) {
			if now.Sub(current.started) > longPoll+suspectAfter {
				k.client.directory.suspect()
			}
		} else if !full {
			k.start(fetching, address, all, now)
		}
	}
	return next
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

func (k *Consumer) followSubscription(topic *consumedTopic, view *topicView) {
	count := int32(len(view.Partitions))
	if topic.subscribed == 0 || count == 0 || view.asked.Before(topic.knownAt) {
		return
	}
	for ; topic.subscribed < count; topic.subscribed++ {
		if topic.partitions[topic.subscribed] == nil {
			k.assign(TopicPartition{view.Name, topic.subscribed}, place{view, 0})
		}
	}
	// Only a topic that was created again can have fewer. The last partition
	// stays, or the subscription would end.
	for ; topic.subscribed > count && len(topic.partitions) > 1; topic.subscribed-- {
		if p := topic.partitions[topic.subscribed-1]; p != nil {
			k.unassign(p)
		}
	}
}

// route returns p's leader if p can be fetched now, and otherwise notes why not.
func (k *Consumer) route(p *consumedPartition, topic *consumedTopic, view *topicView, now time.Time) (leader, bool) {
	k.client.throttles[laneFetch].excuse(&p.patience, now)
	if err := p.check(k.client.config.Timeout, now); err != nil {
		k.fail(p, err, now)
		return leader{}, false
	}
	if now.Before(p.retryAt) {
		return leader{}, false
	}
	from, err := view.leader(p.Partition)
	if err == nil && view.ID != p.fetched.topicID {
		err = ErrTopicRecreated
	}
	switch {
	case err == nil:
		return from, true
	case view.asked.Before(topic.knownAt):
		k.refused(p, staleError{err}, now)
	case errors.Is(err, ErrTopicRecreated) && k.config.OutOfRange != OutOfRangeFail:
		p.highWatermark = codec.NoOffset
		k.skip(p, cursor{view.ID, 0})
		return from, true
	default:
		k.refused(p, err, now)
	}
	return leader{}, false
}

// start replaces the broker's fetch, so that a partition that has just become
// ready does not wait out the others' long poll.
func (k *Consumer) start(fetching *sync.WaitGroup, address string, all []wanted, now time.Time) {
	wait := longPoll
	if current := k.fetches[address]; current != nil {
		current.cancel()
		wait = shortPoll
	}
	if timeout := k.client.config.Timeout; timeout > 0 {
		wait = min(wait, timeout/4)
	}
	ctx, cancel := context.WithCancel(k.ctx)
	f := &fetch{address: address, started: now, cancel: cancel}
	f.request = codec.FetchRequest{MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: int32(k.config.FetchBytes), Uncommitted: k.config.Uncommitted}
	shareBytes := min(k.config.FetchBytes, max(k.config.FetchBytes/len(all), minShareBytes))

	// A reply fills up partition by partition, so a fixed order would favour some.
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, w := range all {
		w.partition.fetch, w.partition.source = f, w.source
		f.request.AnyReplica = f.request.AnyReplica || w.source != leadersRecords
		f.partitions = append(f.partitions, w.partition)
		f.request.Partitions = append(f.request.Partitions, codec.FetchPartition{
			Partition: w.from.id, LeaderEpoch: w.from.epoch, Offset: w.partition.fetched.offset, MaxBytes: int32(shareBytes),
		})
		if w.source == leadersBounds {
			f.request.Partitions[len(f.request.Partitions)-1].MaxBytes = 0
		}
		if w.partition.highWatermark == codec.NoOffset {
			f.request.MaxWaitMillis = 0
		}
	}
	k.fetches[address] = f
	fetching.Go(func() {
		defer cancel()
		k.fetch(ctx, f)
	})
}

func (k *Consumer) fetch(ctx context.Context, f *fetch) {
	results, owner, err := k.exchange(ctx, f)
	if err == nil {
		defer owner.Release()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.fetches[f.address] == f {
		delete(k.fetches, f.address)
	}
	now := time.Now()
	abandoned := ctx.Err() != nil || errors.Is(err, ErrClosed)
	dry := !slices.ContainsFunc(results, func(r fetchResult) bool { return len(r.batches) > 0 })
	reply := &fetchReply{owner: owner}
	for i, p := range f.partitions {
		if p.fetch != f {
			continue
		}
		p.fetch = nil
		switch {
		case abandoned:
		case p.source == followersRecords && (err != nil || results[i].Err != nil):
			p.leaderUntil = now.Add(leaderTime) // Whatever is wrong is the leader's to say.
			k.client.directory.suspect()
		case err != nil:
			k.refused(p, err, now)
		default:
			k.receive(p, &results[i], reply, dry, now)
		}
	}
	signal(k.wake)
}

// fetchResult is one partition of a reply, with the lengths of its batches checked.
// Their CRCs wait for Poll, so that the next fetch does not wait for them.
type fetchResult struct {
	codec.Fetched
	// batches are those before any damage, and end at nextOffset.
	batches    []byte
	nextOffset int64
}

func (k *Consumer) exchange(ctx context.Context, f *fetch) ([]fetchResult, *buffer.Buffer, error) {
	connection, err := k.client.conn(f.address, laneFetch)
	if err != nil {
		return nil, nil, err
	}
	body, owner, err := connection.roundTrip(ctx, codec.TypeFetch, f.request.Append(nil))
	if f.request.Uncommitted && errors.Is(err, errcode.InvalidRequest) {
		// The first release does not know the flag, and has no transactions.
		f.request.Uncommitted = false
		body, owner, err = connection.roundTrip(ctx, codec.TypeFetch, f.request.Append(nil))
	}
	if err != nil {
		return nil, nil, err
	}
	partitions, err := codec.ParseFetchReply(body)
	if err == nil && len(partitions) != len(f.partitions) {
		err = errMiscount(len(f.partitions), len(partitions))
	}
	if err != nil {
		owner.Release()
		return nil, nil, err
	}
	results := make([]fetchResult, len(partitions))
	for i := range partitions {
		results[i] = frameBatches(partitions[i], f.request.Partitions[i].Offset)
	}
	return results, owner, nil
}

func frameBatches(fetched codec.Fetched, offset int64) fetchResult {
	result := fetchResult{Fetched: fetched, nextOffset: offset}
	if len(fetched.Batches) == 0 {
		return result
	}
	all := fetched.Batches[0]
	for len(result.batches) < len(all) {
		batch, _, err := codec.NextBatch(all[len(result.batches):])
		if err == nil && batch.NextOffset() <= result.nextOffset {
			// Left to Poll, damage that stalls the offset would be fetched again at once.
			err = batch.CheckCRC()
		}
		if err != nil {
			result.Err = err
			break
		}
		result.batches = all[:len(result.batches)+len(batch)]
		result.nextOffset = max(result.nextOffset, batch.NextOffset())
	}
	return result
}

// receive takes in one partition of a reply. dry says that none of them had data.
func (k *Consumer) receive(p *consumedPartition, result *fetchResult, reply *fetchReply, dry bool, now time.Time) {
	outOfRange := errors.Is(result.Err, errcode.OffsetOutOfRange)
	if result.Err == nil || outOfRange {
		if p.highWatermark == codec.NoOffset && len(result.batches) == 0 {
			k.deliver(delivery{partition: p}) // A caller may be waiting to learn that it is at the end.
		}
		if p.source != followersRecords || result.HighWatermark > p.highWatermark {
			p.highWatermark = result.HighWatermark
		}
	}
	if len(result.batches) > 0 {
		p.fetched.offset = result.nextOffset
		k.deliver(delivery{partition: p, batches: result.batches, reply: reply})
	}
	switch {
	case outOfRange:
		k.leaveRange(p, result, now)
	case result.Err != nil:
		k.refused(p, fromLeader(result.Err), now)
	case dry && p.source != leadersBounds && p.fetched.offset < result.HighWatermark:
		p.retryLater(errors.New("the leader has records that it does not send"), now)
	default:
		p.patience = patience{}
	}
}

func (k *Consumer) leaveRange(p *consumedPartition, result *fetchResult, now time.Time) {
	switch {
	case result.StartOffset <= p.fetched.offset && p.fetched.offset <= result.HighWatermark:
		// Retention overtook the read, after the leader had noted these bounds.
		p.retryLater(result.Err, now)
	case k.config.OutOfRange == OutOfRangeFail:
		k.fail(p, errcode.Errorf(errcode.OffsetOutOfRange, "offset %d is not between the start, %d, and the end, %d; read from one that is",
			p.fetched.offset, result.StartOffset, result.HighWatermark), now)
	case k.config.OutOfRange == OutOfRangeNearest && p.fetched.offset < result.StartOffset:
		k.skip(p, cursor{p.fetched.topicID, result.StartOffset})
	default:
		k.skip(p, cursor{p.fetched.topicID, result.HighWatermark})
	}
}

func (k *Consumer) skip(p *consumedPartition, to cursor) {
	p.fetched, p.fetch, p.patience = to, nil, patience{}
	k.deliver(delivery{partition: p, skipTo: &to})
}

func (k *Consumer) refused(p *consumedPartition, err error, now time.Time) {
	if !retriable(err) {
		k.fail(p, err, now)
		return
	}
	p.retryLater(err, now)
	k.client.directory.suspect()
}

// fail has Poll return err, after the records that are fetched already.
func (k *Consumer) fail(p *consumedPartition, err error, now time.Time) {
	p.failing, p.fetch, p.patience = true, nil, patience{retryAt: now.Add(failureInterval)}
	k.deliver(delivery{partition: p, err: &PartitionError{p.TopicPartition, err}})
}

func (k *Consumer) deliver(d delivery) {
	k.inbox.push(d)
	signal(k.arrived)
}
