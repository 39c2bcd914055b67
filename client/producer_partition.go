package client

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// provenFor is how long after an acknowledgement the leader is taken to
// remember this producer.
const provenFor = 10 * time.Second

// identity is how a partition's leader tells a retry from a new batch.
type identity struct {
	id           int64
	epoch        int16
	nextSequence int32
}

// producedPartition is the queue of one partition. Replies are acted on in the
// order of batches, and any failure sends everything again from the first.
type producedPartition struct {
	index   int32
	topicID codec.TopicID
	identity
	// batches[:inFlight] were sent to leader in this round. Replies of an
	// earlier round are ignored.
	batches  []*batch
	inFlight int
	round    uint64
	leader   leader
	// conn carries all that is in flight, or a batch could overtake an earlier one.
	conn *conn
	// provenAt is the last acknowledgement of this round. Without a recent one,
	// batches go one at a time: a leader of the first release takes any sequence from a
	// producer that it forgot, and would store a second batch after refusing the first.
	provenAt time.Time
	// probing says that batches[0] was sent with nothing ahead of it.
	probing bool

	// busy says that the producer lists the partition; ready, that it may send now.
	busy, ready    bool
	lastBatchBytes int
	patience
}

// recall ends the round. What is in flight may or may not be stored.
func (part *producedPartition) recall() {
	for _, b := range part.batches[:part.inFlight] {
		b.answered = false
	}
	part.inFlight, part.provenAt = 0, time.Time{}
	part.round++
}

// renumber starts the sequence again under a higher epoch, which also fences
// any copy of an earlier batch that is still on its way.
func (part *producedPartition) renumber() {
	part.recall()
	for _, b := range part.batches {
		b.numbered = false
	}
	if part.id == codec.NoProducer {
		return
	}
	if part.epoch == math.MaxInt16-1 {
		part.identity = identity{id: codec.NoProducer}
		return
	}
	part.identity = identity{id: part.id, epoch: part.epoch + 1}
}

// takeReplies acts on the replies that have come for the oldest batches.
func (p *Producer) takeReplies(part *producedPartition, now time.Time) {
	for part.inFlight > 0 && part.batches[0].answered {
		b := part.batches[0]
		if b.err != nil {
			p.refused(part, fromLeader(b.err), now)
			return
		}
		part.batches = slices.Delete(part.batches, 0, 1)
		part.inFlight--
		part.patience, part.provenAt, part.probing = patience{}, now, false
		part.lastBatchBytes = b.builder.Bytes()
		p.finished = append(p.finished, b)
	}
}

// refused decides what follows the failure of an attempt at the oldest batch.
func (p *Producer) refused(part *producedPartition, err error, now time.Time) {
	forgotten := errors.Is(err, errcode.ForgottenProducer)
	outOfOrder := forgotten || errors.Is(err, errcode.OutOfOrderSequence) || errors.Is(err, errcode.UnknownProducer)
	// Under new numbers, a batch that the leader may have would be stored twice.
	if p.config.LeaderEpoch != nil || forgotten && part.batches[0].resent || !outOfOrder && !retriable(err) {
		p.abort(part, err)
		return
	}
	if forgotten || outOfOrder && part.probing {
		if p.outlet != nil {
			// Only the coordinator raises a transaction's epoch, and that ends it.
			p.abort(part, err)
			return
		}
		p.restartSequence(part)
	}
	part.recall()
	part.retryLater(err, now)
	p.client.directory.suspect()
}

// restartSequence follows a leader's word that it lacks what precedes our
// oldest batch: it has forgotten us, or a failover lost a tail that only AcksLeader
// had acknowledged. So it has none of our batches, and they can take new numbers.
//
// A former leader may still have some under the old numbers. Should leadership
// move again before they are acknowledged, they fail and are not stored twice.
func (p *Producer) restartSequence(part *producedPartition) {
	for _, b := range part.batches {
		if b.sent && b.firstEpoch != part.leader.epoch {
			b.pinned, b.onlyEpoch = true, part.leader.epoch
		}
	}
	part.renumber()
}

var errOutcomeUnknown = errors.New("its leader changed twice and lost acknowledged records, so a retry might store it twice; use acks=all to rule this out")

// abort fails every batch of the partition for good.
func (p *Producer) abort(part *producedPartition, cause error) {
	name := TopicPartition{p.topic, part.index}
	first := &PartitionError{name, cause}
	behind := &PartitionError{name, fmt.Errorf("%w: %w", ErrAborted, cause)}
	if p.outlet != nil {
		// This stops run, so no batch goes out under the epoch that renumber makes up.
		p.outlet.fail(first)
	}
	part.renumber()
	for _, b := range part.batches {
		b.err = behind
		if b.unawaited && p.failure == nil {
			p.failure = first
			close(p.failed)
		}
	}
	part.batches[0].err = first
	p.firstLost = min(p.firstLost, part.batches[0].firstRecord)
	p.finished = append(p.finished, part.batches...)
	part.batches, part.patience = nil, patience{}
}

// route finds the partition's leader, and reports whether batches can go there now.
func (p *Producer) route(part *producedPartition, view *topicView, now time.Time) bool {
	to, err := view.leader(part.index)
	// Without acknowledgements, sending a batch again could store it twice.
	if part.inFlight > 0 && p.acks == codec.AcksNone {
		return to == part.leader
	}
	if err != nil {
		if !view.asked.After(part.batches[0].opened) {
			err = staleError{err}
		}
		if errors.As(err, new(staleError)) && p.config.LeaderEpoch != nil {
			p.client.directory.suspect()
		} else if !now.Before(part.retryAt) {
			part.probing = false
			p.refused(part, err, now)
		}
		return false
	}
	if to != part.leader && (part.inFlight == 0 || p.config.LeaderEpoch == nil) {
		part.recall()
		part.leader, part.retryAt = to, time.Time{}
	}
	if part.leader.id.Topic != part.topicID {
		if p.outlet != nil {
			p.abort(part, ErrTopicRecreated)
			return false
		}
		// Whatever the deleted topic stored is gone with it.
		part.topicID = part.leader.id.Topic
		part.renumber()
		for _, b := range part.batches {
			b.sent, b.pinned = false, false
		}
	}
	if b := part.batches[0]; b.pinned && b.onlyEpoch != to.epoch {
		p.abort(part, errOutcomeUnknown)
		return false
	}
	if part.inFlight > 0 {
		return true
	}
	if now.Before(part.retryAt) {
		return false
	}
	part.conn, err = p.client.conn(to.address, laneProduce)
	return err == nil
}

// window is how many batches the partition may have in flight now.
func (p *Producer) window(part *producedPartition, now time.Time) int {
	// The first release has no transactions.
	if p.outlet == nil && p.acks != codec.AcksNone && now.Sub(part.provenAt) > provenFor {
		return 1
	}
	return p.config.BatchesInFlight
}
