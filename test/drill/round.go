package drill

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/check"
)

// Round is a scenario's topic, as code outside this package sees it.
type Round struct {
	Client    *client.Client
	Topic     string
	TopicID   string
	Histories []*check.History // by partition

	run *run
}

// NewScenario returns a scenario that brings its own clients and faults. Once play has
// healed the cluster and stopped its clients, their histories are checked against the replicas.
func NewScenario(name, summary string, play func(context.Context, *Round) error) Scenario {
	return NewWideScenario(name, summary, loadPartitions, play)
}

// NewWideScenario is NewScenario with a topic of so many partitions.
func NewWideScenario(name, summary string, partitions int32, play func(context.Context, *Round) error) Scenario {
	return Scenario{Name: name, Summary: summary, play: func(r *run, ctx context.Context) error {
		if err := r.createTopic(ctx, partitions); err != nil {
			return err
		}
		if err := play(ctx, &Round{Client: r.client, Topic: r.topic, TopicID: r.topicID, Histories: r.histories, run: r}); err != nil {
			return err
		}
		return r.verify(ctx)
	}}
}

// Say prints a step, with the time since the scenario began.
func (r *Round) Say(format string, args ...any) { r.run.say(format, args...) }

// Totals sums the histories' counts.
func (r *Round) Totals() check.Counts { return r.run.totals() }

// Follow reads the topic into the histories, until ctx ends or the consumer fails.
// It keeps count of the records in read.
func (r *Round) Follow(ctx context.Context, name string, read *atomic.Int64) error {
	return r.run.consume(ctx, name, func(next []int64) bool {
		read.Store(sum(next))
		return false
	})
}

// ReadUpTo reads the topic from its start into the histories, until each partition has reached its end offset.
func (r *Round) ReadUpTo(ctx context.Context, name string, ends []int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var reached []int64
	err := r.run.consume(ctx, name, func(next []int64) bool {
		reached = next
		return allReached(next, ends)
	})
	if err != nil {
		return fmt.Errorf("%s got to offsets %v of %v: %w", name, reached, ends, err)
	}
	return nil
}

// CreateTopic makes a further topic, which is deleted with the round's.
func (r *Round) CreateTopic(ctx context.Context, spec client.TopicSpec) (client.Topic, error) {
	r.run.created = append(r.run.created, spec.Name)
	return r.Client.CreateTopic(ctx, spec)
}

// EachStoredBatch visits what a broker's files hold of a topic, which must be idle.
func (r *Round) EachStoredBatch(ctx context.Context, id int32, topicID string, visit func(partition int32, batch codec.Batch) error) error {
	return r.run.eachStoredBatch(ctx, id, topicID, visit)
}

// AwaitHealthy waits until every broker is present and every replica is in sync.
func (r *Round) AwaitHealthy(ctx context.Context) error { return r.run.awaitHealthy(ctx) }

// Await polls until the condition returns nil, for far longer than any healthy recovery takes.
func (r *Round) Await(ctx context.Context, what string, condition func(context.Context) error) error {
	return await(ctx, what, condition)
}

// AwaitCommitted waits until the cluster is healthy and all is committed, and returns the end offsets.
func (r *Round) AwaitCommitted(ctx context.Context) ([]int64, error) {
	if err := r.run.awaitHealthy(ctx); err != nil {
		return nil, err
	}
	return r.run.awaitCommitted(ctx)
}
