package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/check"
)

// run is one playing of a scenario.
type run struct {
	cluster Cluster
	client  *client.Client
	out     io.Writer
	began   time.Time

	created   []string // every topic to delete at the end
	topic     string   // the one under test
	topicID   string
	histories []*check.History // by partition
}

func (r *run) say(format string, args ...any) {
	fmt.Fprintf(r.out, "%6.1fs  %s\n", time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

// createTopic makes a topic with three replicas and min-isr 2 the one under test.
func (r *run) createTopic(ctx context.Context, partitions int32) error {
	r.topic = "drill-" + strings.ToLower(rand.Text()[:8])
	r.created = append(r.created, r.topic)
	r.histories = make([]*check.History, partitions)
	for i := range r.histories {
		r.histories[i] = new(check.History)
	}
	topic, err := r.client.CreateTopic(ctx, client.TopicSpec{
		Name: r.topic, Partitions: partitions, Replicas: 3, Settings: map[string]string{"min-isr": "2"},
	})
	r.topicID = topic.ID
	return err
}

func (r *run) cleanUp(ctx context.Context) error {
	if err := r.cluster.Restore(ctx); err != nil {
		return fmt.Errorf("restore the cluster: %w", err)
	}
	for _, topic := range r.created {
		if err := r.client.DeleteTopic(ctx, topic); err != nil && !errors.Is(err, client.ErrUnknownTopic) {
			return fmt.Errorf("delete topic %s: %w", topic, err)
		}
	}
	return nil
}

// awaitHealthy waits for what cluster status --wait-healthy does, with every broker present.
func (r *run) awaitHealthy(ctx context.Context) error {
	return await(ctx, "a healthy cluster", func(ctx context.Context) error {
		status, err := r.client.Cluster(ctx)
		if err == nil && (!status.Healthy() || len(status.Brokers) != len(brokerIDs)) {
			err = fmt.Errorf("%+v", status)
		}
		return err
	})
}

// awaitController returns the controller, once that is a broker other than former.
func (r *run) awaitController(ctx context.Context, former int32) (id int32, err error) {
	err = await(ctx, "a controller", func(ctx context.Context) error {
		status, err := r.client.Cluster(ctx)
		if id = status.Controller; err == nil && (id == client.NoBroker || id == former) {
			err = fmt.Errorf("controller %d", id)
		}
		return err
	})
	return id, err
}

// awaitPartition returns partition 0, which the faults are aimed at, once it meets the condition.
func (r *run) awaitPartition(ctx context.Context, what string, met func(client.Partition) bool) (p client.Partition, err error) {
	err = await(ctx, what, func(ctx context.Context) error {
		topic, err := r.client.Topic(ctx, r.topic)
		if err != nil {
			return err
		}
		if p = topic.Partitions[0]; p.Leader == client.NoBroker || !met(p) {
			return errors.New(describe(p))
		}
		return nil
	})
	return p, err
}

func (r *run) awaitFullISR(ctx context.Context) (client.Partition, error) {
	return r.awaitPartition(ctx, "a full ISR", func(p client.Partition) bool { return len(p.ISR) == len(p.Replicas) })
}

// awaitNewLeader waits for another broker to lead partition 0, and requires a higher epoch.
func (r *run) awaitNewLeader(ctx context.Context, before client.Partition) (client.Partition, error) {
	after, err := r.awaitPartition(ctx, "a new leader", func(p client.Partition) bool { return p.Leader != before.Leader })
	if err != nil {
		return after, err
	}
	if after.LeaderEpoch <= before.LeaderEpoch {
		return after, fmt.Errorf("the leader changed and the epoch did not rise: %s, then %s", describe(before), describe(after))
	}
	r.say("new leader: %s", describe(after))
	return after, nil
}

func describe(p client.Partition) string {
	if p.Leader == client.NoBroker {
		return fmt.Sprintf("partition %d is offline in epoch %d: %s", p.Partition, p.LeaderEpoch, p.Offline)
	}
	return fmt.Sprintf("broker %d leads partition %d in epoch %d, ISR %v", p.Leader, p.Partition, p.LeaderEpoch, p.ISR)
}

func allBut(id int32) []int32 {
	return slices.DeleteFunc(slices.Clone(brokerIDs), func(other int32) bool { return other == id })
}
