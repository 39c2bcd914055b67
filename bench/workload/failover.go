package workload

import (
	"context"
	"slices"
	"time"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/perf"
)

const failoverShape = "From kill -9 of a leader, the controller if it is one, until the client has written to every partition again. " +
	"Allowed: a tenth of the session timeout"

func failover(partitions int) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		topic := system.Topic{Name: "failover", Partitions: partitions}
		if err := t.server.Create(ctx, topic); err != nil {
			return err
		}
		writer, err := newSweeper(ctx, t, topic.Name)
		if err != nil {
			return err
		}
		if err := writer.sweep(ctx); err != nil {
			return err
		}
		victim, err := chooseVictim(ctx, writer.client, topic.Name)
		if err != nil {
			return err
		}
		cluster, began := t.server.Cluster, time.Now()
		cluster.Broker(victim).Kill()
		if err := writer.sweep(ctx); err != nil {
			return err
		}
		const phase = "writes resume"
		t.recordElapsed(phase, time.Since(began))
		t.record(phase, report.Allowed, (cluster.SessionTimeout()/10).Seconds()*1e3)
		return consumeExactly(ctx, t, topic, writer.sent, perf.NewMeter())
	}
}

func chooseVictim(ctx context.Context, admin *client.Client, name string) (int32, error) {
	cluster, err := admin.Cluster(ctx)
	if err != nil {
		return 0, err
	}
	topic, err := admin.Topic(ctx, name)
	if err != nil {
		return 0, err
	}
	led := slices.IndexFunc(topic.Partitions, func(p client.Partition) bool { return p.Leader == cluster.Controller })
	return topic.Partitions[max(led, 0)].Leader, nil
}

// sweeper writes one record to each partition of a topic at a time.
type sweeper struct {
	client   *client.Client
	producer *client.Producer
	pool     *perf.Pool
	sent     perf.Tally
}

func newSweeper(ctx context.Context, t *trial, topic string) (*sweeper, error) {
	connected, err := t.server.Dial(ctx)
	if err != nil {
		return nil, err
	}
	producer, err := connected.NewProducer(ctx, topic, client.ProducerConfig{})
	if err != nil {
		return nil, err
	}
	t.server.OnClose(producer.Close)
	return &sweeper{client: connected, producer: producer, pool: perf.RandomPool(100)}, nil
}

// sweep returns once every partition has acknowledged its record.
func (s *sweeper) sweep(ctx context.Context) error {
	for partition := range s.producer.Partitions() {
		values, tally := s.pool.Take(s.sent.Records, 1, 0)
		if err := s.producer.SendTo(ctx, partition, &client.Record{Value: values[0]}, nil); err != nil {
			return err
		}
		s.sent.Add(tally)
	}
	return s.producer.Flush(ctx)
}
