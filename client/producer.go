package client

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/echolog/echolog/codec"
)

// Ack says where a record is stored. Offset is -1 with an error, and with AcksNone.
type Ack struct {
	Partition int32
	Offset    int64
}

// Producer sends records to one topic. It is safe for concurrent use.
//
// A partition stores records in the order in which the producer accepted them,
// each once, however often a batch has to be sent again.
//
// When a record fails for good, so do all behind it in its partition, with
// ErrAborted: none is stored unless the first is. The producer then refuses
// records until Flush has returned that failure, so a stream never goes on past
// a hole unnoticed. Failures that SendSync returns need no Flush.
type Producer struct {
	client      *Client
	topic       string
	config      ProducerConfig
	acks        codec.Acks
	compression codec.Compression
	ctx         context.Context
	cancel      context.CancelFunc
	// outlet is nil unless the producer sends in transactions.
	outlet *outlet
	// wake rouses run, which closes stopped.
	wake, stopped chan struct{}

	mu     sync.Mutex
	closed bool
	// first is the identity that each partition begins with.
	first identity
	// view is the latest that had the topic; the next three derive from it.
	view           *topicView
	partitionCount int
	maxBatchBytes  int
	requireKeys    bool

	// partitions never shrinks. busy lists those with batches.
	partitions, busy []*producedPartition
	// sticky is the partition for records with no key. It has had stickyBytes of them.
	sticky, stickyBytes int
	// finished are batches whose callbacks are due or running.
	finished []*batch

	// accepted counts records, and so numbers them. firstLost is the lowest
	// number that failed.
	accepted, firstLost int64
	bufferedBytes       int
	// failure waits for Flush; failed is closed meanwhile.
	failure error
	failed  chan struct{}
	// changed, if not nil, is closed when batches finish. Nothing lingers while
	// someone waits for it.
	changed chan struct{}
	// nowMillis is read when a batch opens and on each pass of run.
	nowMillis int64
	headers   []codec.RecordHeader
}

// NewProducer returns a producer for a topic, or ErrUnknownTopic. ctx bounds
// only this call.
func (c *Client) NewProducer(ctx context.Context, topic string, config ProducerConfig) (*Producer, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	return c.newProducer(ctx, topic, config, nil)
}

func (c *Client) newProducer(ctx context.Context, topic string, config ProducerConfig, outlet *outlet) (*Producer, error) {
	config = config.withDefaults()
	compression, err := codec.ParseCompression(string(config.Compression))
	if err != nil {
		return nil, err
	}
	view, err := c.lookUp(ctx, topic)
	if err != nil {
		return nil, err
	}
	id, life := codec.NoProducer, c.ctx
	if outlet != nil {
		life = outlet.ctx
	} else if config.Acks != AcksNone {
		if id, err = c.newProducerID(ctx); err != nil {
			return nil, err
		}
	}
	p := &Producer{
		client: c, topic: topic, config: config, acks: wireAcks[config.Acks], compression: compression,
		wake: make(chan struct{}, 1), stopped: make(chan struct{}), failed: make(chan struct{}),
		outlet: outlet, first: identity{id: id}, firstLost: math.MaxInt64, sticky: rand.N(len(view.Partitions)),
	}
	p.adopt(view)
	p.ctx, p.cancel = context.WithCancel(life)
	c.directory.watch(view, p.wake)
	if err := c.spawn(p.run); err != nil {
		p.cancel()
		return nil, err
	}
	return p, nil
}

func (c *Client) newProducerID(ctx context.Context) (int64, error) {
	reply, err := callAny[codec.InitProducerReply](ctx, c, codec.TypeInitProducer, codec.Empty{})
	return reply.ProducerID, err
}

func (p *Producer) adopt(view *topicView) {
	if view == p.view || view.Err != nil {
		return
	}
	p.view, p.partitionCount = view, len(view.Partitions)
	p.maxBatchBytes, p.requireKeys = int(view.MaxBatchBytes), strings.HasPrefix(view.Settings["cleanup"], "compact")
	for index := len(p.partitions); index < p.partitionCount; index++ {
		p.partitions = append(p.partitions, &producedPartition{index: int32(index), topicID: view.ID, identity: p.first})
	}
}

// Send copies a record into a batch, and returns without waiting for the
// broker. A record with a key goes to the partition that Kafka's Java client
// would choose; records without one go round the partitions a batch at a time.
//
// Send blocks only while the buffer is full, and ctx bounds only that wait. If
// it returns an error, the record was not accepted and done is not called.
// Otherwise done, unless nil, is called once, in order within the partition.
// It runs on the producer's own goroutine, so it must be quick, and must not
// call Send, Flush or Close.
func (p *Producer) Send(ctx context.Context, record *Record, done func(Ack, error)) error {
	return p.accept(ctx, record, placement{}, done)
}

// SendTo is Send to a partition of the caller's choice.
func (p *Producer) SendTo(ctx context.Context, partition int32, record *Record, done func(Ack, error)) error {
	return p.accept(ctx, record, placement{explicit: true, partition: partition}, done)
}

// SendSync is Send, and waits for the outcome. If ctx ends first, the record
// may still be stored. Concurrent calls share batches.
func (p *Producer) SendSync(ctx context.Context, record *Record) (Ack, error) {
	return p.await(ctx, record, placement{awaited: true})
}

// SendSyncTo is SendSync to a partition of the caller's choice.
func (p *Producer) SendSyncTo(ctx context.Context, partition int32, record *Record) (Ack, error) {
	return p.await(ctx, record, placement{awaited: true, explicit: true, partition: partition})
}

func (p *Producer) await(ctx context.Context, record *Record, to placement) (Ack, error) {
	type outcome struct {
		ack Ack
		err error
	}
	unknown := Ack{Partition: -1, Offset: codec.NoOffset}
	if err := ctx.Err(); err != nil {
		return unknown, err
	}
	finished := make(chan outcome, 1)
	if err := p.accept(ctx, record, to, func(ack Ack, err error) { finished <- outcome{ack, err} }); err != nil {
		return unknown, err
	}
	select {
	case got := <-finished:
		return got.ack, got.err
	case <-ctx.Done():
		return unknown, ctx.Err()
	}
}

// Flush waits until every record accepted before it has its outcome, callback
// included. It returns the first failure since the last Flush, after which the
// producer takes records again. With AcksNone it also waits for the brokers to
// have read the records, so that closing the client cannot drop them.
func (p *Producer) Flush(ctx context.Context) error {
	if err := p.awaitOutcomes(ctx); err != nil || p.acks != codec.AcksNone {
		return err
	}
	return p.client.awaitReading(ctx)
}

func (p *Producer) awaitOutcomes(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	// With a failure, nothing more is accepted, and all that was must get its outcome.
	for target := p.accepted; p.firstUnreported() < target || (p.failure != nil && p.bufferedBytes > 0); {
		if err := p.waitForChange(ctx); err != nil {
			return err
		}
	}
	failure := p.failure
	if failure != nil {
		p.failure, p.failed = nil, make(chan struct{})
	}
	return failure
}

// waitForChange gives up p.mu until some batch has finished.
func (p *Producer) waitForChange(ctx context.Context) error {
	if p.changed == nil {
		p.changed = make(chan struct{})
		signal(p.wake)
	}
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// firstUnreported is the number of the oldest record whose callback is yet to return.
func (p *Producer) firstUnreported() int64 {
	first := p.firstPending()
	for _, b := range p.finished {
		first = min(first, b.firstRecord)
	}
	return first
}

// firstPending is the number of the oldest record that has no outcome yet.
func (p *Producer) firstPending() int64 {
	first := p.accepted
	for _, part := range p.busy {
		if len(part.batches) > 0 {
			first = min(first, part.batches[0].firstRecord)
		}
	}
	return first
}

// Stored returns N such that the first N accepted records are all acknowledged.
// It stays at the first that fails, though records after that one may be stored
// in other partitions.
func (p *Producer) Stored() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(p.firstPending(), p.firstLost)
}

// Failed returns a channel that is closed once a failure waits for Flush. Take
// it again after that Flush.
func (p *Producer) Failed() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed
}

// Partitions is the topic's partition count, as last seen.
func (p *Producer) Partitions() int32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return int32(p.partitionCount)
}

// MaxRecordBytes is the longest value that the topic takes in a record with no
// key and no headers.
func (p *Producer) MaxRecordBytes() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.maxBatchBytes - codec.BatchHeaderBytes - codec.RecordBytes(nil, nil, nil) - longLengthBytes
}

// longLengthBytes is how much more room the length of a long value takes than a null's.
const longLengthBytes = 3

// Close fails the records that have no outcome with ErrClosed, though some may
// yet be stored, and waits for their callbacks. Call Flush first.
func (p *Producer) Close() {
	p.cancel()
	<-p.stopped
}
