package client

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/echolog/echolog/codec"
)

// maxIdleTopics bounds the producers that are kept for later transactions.
const maxIdleTopics = 64

// outlet has a Producer for each topic that transactions write. It lasts from
// one commit to the next, and the first failure or abort stops it with all its
// producers. So a transaction always begins with empty queues.
type outlet struct {
	client *Client
	config ProducerConfig
	ctx    context.Context
	fail   context.CancelCauseFunc

	mu sync.Mutex
	as codec.Producer
	// active are those of the current transaction, and idle those of earlier ones.
	active, idle map[string]*Producer
}

func newOutlet(c *Client, config ProducerConfig) *outlet {
	o := &outlet{client: c, config: config, active: map[string]*Producer{}, idle: map[string]*Producer{}}
	o.ctx, o.fail = context.WithCancelCause(c.ctx)
	return o
}

// failure is why the outlet stopped, or nil.
func (o *outlet) failure() error {
	if o.ctx.Err() != nil && o.client.ctx.Err() != nil {
		return ErrClosed
	}
	return context.Cause(o.ctx)
}

// begin is called while nothing is being sent.
func (o *outlet) begin(as codec.Producer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for topic, p := range o.idle {
		if len(o.idle) > maxIdleTopics {
			p.Close()
			delete(o.idle, topic)
		}
	}
	maps.Copy(o.idle, o.active)
	clear(o.active)
	o.as = as
}

// producer blocks only to look up a topic that is new to the outlet.
func (o *outlet) producer(ctx context.Context, topic string) (*Producer, error) {
	if p := o.activate(topic, nil); p != nil {
		return p, nil
	}
	ctx, release := o.bound(ctx)
	defer release()
	fresh, err := o.client.newProducer(ctx, topic, o.config, o)
	if err != nil {
		return nil, err
	}
	p := o.activate(topic, fresh)
	if p != fresh {
		fresh.Close()
	}
	return p, nil
}

// activate returns the topic's producer, ready for this transaction, or fresh if it has none.
func (o *outlet) activate(topic string, fresh *Producer) *Producer {
	o.mu.Lock()
	defer o.mu.Unlock()
	p := o.active[topic]
	if p != nil {
		return p
	}
	if p = o.idle[topic]; p == nil {
		p = fresh
	}
	if p != nil {
		delete(o.idle, topic)
		o.active[topic] = p
		p.beginEpoch(o.as)
	}
	return p
}

// beginEpoch starts every sequence again, in a producer that holds no batch.
func (p *Producer) beginEpoch(as codec.Producer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.first = identity{id: as.ID, epoch: as.Epoch}
	for _, part := range p.partitions {
		part.identity, part.topicID = p.first, p.view.ID
	}
}

// bound returns a context that also ends when the outlet stops.
func (o *outlet) bound(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(o.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// flush returns when every record is acknowledged or the outlet has stopped.
func (o *outlet) flush() {
	o.mu.Lock()
	active := slices.Collect(maps.Values(o.active))
	o.mu.Unlock()
	// All at once, since a batch lingers until its producer is flushed. A failure stops the outlet.
	var flushes sync.WaitGroup
	for _, p := range active {
		flushes.Go(func() { _ = p.Flush(o.ctx) })
	}
	flushes.Wait()
}

// close stops the outlet, and waits for the callbacks of its records.
func (o *outlet) close(cause error) {
	o.fail(cause)
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.Copy(o.idle, o.active)
	for _, p := range o.idle {
		p.Close()
	}
}
