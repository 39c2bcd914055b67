package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
)

const (
	// maxFetchBytes bounds a reply, but for its first batch. Kafka fills a reply with part
	// of a batch, which is fetched again, so smaller ones waste more.
	maxFetchBytes = 8 << 20
	// repliesInMemory is how many fit in the mirror's memory, at least.
	repliesInMemory = 4
	// windowBytes is what one partition may have on its way, so that one that is stuck leaves memory to the others.
	windowBytes = 8 << 20
	// A fetch waits briefly while it leaves out a partition that may be due at any moment.
	longWait, briefWait = 500 * time.Millisecond, 10 * time.Millisecond
	// runOverheadBytes stands for the request of a run, which may have no batch.
	runOverheadBytes = 256
)

// fetcher reads the partitions that one broker of the source leads. It sends their batches
// on without waiting for the target, so both sides work at once.
type fetcher struct {
	mirror *Mirror
	broker int32
	wake   chan struct{}

	// mirror.mu guards these. partitions are grouped by topic.
	partitions []*partition
	started    bool
	// turn rotates the partitions, since the first ones fill a reply.
	turn int
}

// fetchKey is how a reply names a partition: by its topic's name, or from version 13 by its id.
type fetchKey struct {
	topic   string
	topicID [16]byte
	index   int32
}

// asked is one partition of a fetch.
type asked struct {
	partition *partition
	attempt   int64
	offset    int64
	sifter
}

func (f *fetcher) run(ctx context.Context) {
	// Whoever finds room may overdraw it by one reply.
	for f.mirror.budget.Acquire(ctx, 0) == nil && ctx.Err() == nil {
		if request, plan := f.plan(); len(plan) == 0 {
			await(ctx, f.wake, longWait)
		} else {
			f.fetch(ctx, request, plan)
		}
	}
}

func (f *fetcher) plan() (*kmsg.FetchRequest, map[fetchKey]*asked) {
	m, request, plan := f.mirror, kmsg.NewPtrFetchRequest(), map[fetchKey]*asked{}
	fetchBytes := int32(min(maxFetchBytes, m.config.MemoryBytes/repliesInMemory+1))
	request.ReplicaID, request.SessionEpoch, request.IsolationLevel, request.MinBytes, request.MaxBytes = -1, -1, readCommitted, 1, fetchBytes
	m.mu.Lock()
	defer m.mu.Unlock()
	wait := longWait
	f.turn %= max(len(f.partitions), 1)
	for _, p := range slices.Concat(f.partitions[f.turn:], f.partitions[:f.turn]) {
		t := p.topic
		switch {
		case t.refusal != nil || !m.config.Follow && p.resumed && p.sentAll():
			continue
		case !p.resumed || p.inFlightBytes >= windowBytes:
			if p.retry.lasting(quietTrouble) == nil && t.retry.lasting(quietTrouble) == nil {
				wait = briefWait
			}
			continue
		}
		if p.witness != nil && p.witness.offset < p.sourceStart {
			p.witness = nil
		}
		a := &asked{partition: p, attempt: p.attempt, offset: max(p.sentTo, p.sourceStart), sifter: sifter{sentTo: p.sentTo, witness: p.witness, compacted: t.wanted.compacted}}
		if p.witness != nil {
			a.offset = p.witness.offset
		}
		if !m.config.Follow || a.offset > p.sentTo {
			wait = briefWait
		}
		plan[fetchKey{topic: t.name, index: p.index}], plan[fetchKey{topicID: t.origin.topicID, index: p.index}] = a, a
		if count := len(request.Topics); count == 0 || request.Topics[count-1].Topic != t.name {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: t.name, TopicID: t.origin.topicID})
		}
		wanted, topic := kmsg.NewFetchRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		wanted.Partition, wanted.CurrentLeaderEpoch, wanted.FetchOffset, wanted.PartitionMaxBytes = p.index, p.leaderEpoch, a.offset, fetchBytes
		topic.Partitions = append(topic.Partitions, wanted)
	}
	request.MaxWaitMillis = int32(wait.Milliseconds())
	return request, plan
}

func (f *fetcher) fetch(ctx context.Context, request *kmsg.FetchRequest, plan map[fetchKey]*asked) {
	m := f.mirror
	response, err := request.RequestWith(ctx, m.source.kafka.Broker(int(f.broker)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, a := range plan {
			m.interrupt(a.partition, a.attempt, onSource(err))
		}
		return
	}
	reply := m.hold(response)
	defer reply.release()
	var lastServed *partition
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			fetched := &topic.Partitions[i]
			a := plan[fetchKey{topic.Topic, topic.TopicID, fetched.Partition}]
			if a == nil {
				continue
			}
			if m.take(a, fetched, reply); a.sawBatch {
				lastServed = a.partition
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if lastServed != nil {
		f.turn = slices.Index(f.partitions, lastServed) + 1
	}
}

// take sends on one partition of a reply.
func (m *Mirror) take(a *asked, fetched *kmsg.FetchResponseTopicPartition, reply *heldReply) {
	err := onSource(kerr.ErrorForCode(fetched.ErrorCode))
	if err == nil {
		err = a.sift(fetched.RecordBatches, fetched.AbortedTransactions)
	}
	m.mu.Lock()
	p := a.partition
	if err != nil {
		m.interrupt(p, a.attempt, err)
	}
	if a.attempt != p.attempt {
		m.mu.Unlock()
		return
	}
	a.passVacancy(fetched, reply.vacant)
	if missed := min(a.offset, a.sentTo) - p.sentTo; missed > 0 && p.sentTo > 0 {
		p.missedOffsets += missed
		m.config.Note(fmt.Sprintf("topic %s partition %d: the source removed offsets %d to %d before they were copied; raise its retention", p.topic.name, p.index, p.sentTo, p.sentTo+missed-1))
	}
	p.learnEnd(fetched.LastStableOffset)
	p.sourceStart, p.sentTo, p.witness = max(p.sourceStart, fetched.LogStartOffset), a.sentTo, a.witness
	for _, r := range a.runs {
		p.inFlightBytes += len(r.batches) + runOverheadBytes
	}
	if p.copiedTo >= p.sentTo && p.witness == nil {
		p.retry.note(nil)
	}
	id, source := p.targetID(), p.topic.mirrorOf
	m.mu.Unlock()

	for _, r := range a.runs {
		reply.retain()
		m.target.Append(p.topic.name, id, codec.MirrorSpan{Source: source, From: r.from, Until: r.until}, r.batches, func(_ int64, err error) {
			reply.release()
			m.appended(p, a.attempt, r, err)
		})
	}
}

// passVacancy moves past offsets for which the source has no batch. The caller holds m.mu.
func (a *asked) passVacancy(fetched *kmsg.FetchResponseTopicPartition, replyVacant bool) {
	p := a.partition
	switch vacantUntil := p.vacantUntil; {
	case a.sawBatch:
		p.vacantUntil = 0
	case a.witness == nil && a.offset == fetched.HighWatermark:
		a.skipTo(a.offset) // Retention has emptied the log.
	case !replyVacant || !a.compacted:
	case vacantUntil > a.offset:
		// Compaction has removed the last batches. These offsets were stable before this fetch, which had room for them.
		a.witness, p.vacantUntil = nil, 0
		a.skipTo(vacantUntil)
	default:
		p.vacantUntil = fetched.LastStableOffset
	}
}

func (m *Mirror) appended(p *partition, attempt int64, r run, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil {
		m.interrupt(p, attempt, onTarget(err))
		return
	}
	m.records, m.bytes, m.progressedAt = m.records+r.records, m.bytes+int64(len(r.batches)), time.Now()
	if attempt != p.attempt {
		return
	}
	p.copiedTo, p.inFlightBytes = max(p.copiedTo, r.until), p.inFlightBytes-len(r.batches)-runOverheadBytes
	p.retry.note(nil)
	if f := m.fetchers[p.leader]; f != nil {
		signal(f.wake)
	}
	if !m.config.Follow && p.sentAll() {
		signal(m.changed)
	}
}
