package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/echolog/echolog/client"
)

const (
	recordsPerRound = 10
	// placementAttempts is generous: leaders are spread evenly, so three topics usually do.
	placementAttempts = 30
)

// failover is the step-by-step drill. It has no other load, so every offset is known in advance.
func failover(leaderIsController bool) func(*run, context.Context) error {
	return func(r *run, ctx context.Context) error {
		before, err := r.placeTopic(ctx, leaderIsController)
		if err != nil {
			return err
		}
		producer, err := r.client.NewProducer(ctx, r.topic, client.ProducerConfig{Acks: client.AcksAll})
		if err != nil {
			return err
		}
		defer producer.Close()
		if err := r.writeRound(ctx, producer, 0); err != nil {
			return err
		}

		if err := r.kill(ctx, "the leader", before.Leader); err != nil {
			return err
		}
		if _, err := r.awaitNewLeader(ctx, before); err != nil {
			return err
		}
		if err := r.requireStaleEpochRefused(ctx, before.LeaderEpoch); err != nil {
			return err
		}
		if err := r.writeRound(ctx, producer, recordsPerRound); err != nil {
			return err
		}

		if err := r.start(ctx, before.Leader); err != nil {
			return err
		}
		after, err := r.awaitPartition(ctx, "the old leader to join the ISR", func(p client.Partition) bool {
			return slices.Contains(p.ISR, before.Leader)
		})
		if err != nil {
			return err
		}
		r.say("broker %d is back in the ISR: %s", before.Leader, describe(after))
		return r.verify(ctx)
	}
}

// placeTopic creates topics until the controller gives one the leader that the drill wants.
func (r *run) placeTopic(ctx context.Context, onController bool) (client.Partition, error) {
	controller, err := r.awaitController(ctx, client.NoBroker)
	if err != nil {
		return client.Partition{}, err
	}
	for range placementAttempts {
		if err := r.createTopic(ctx, 1); err != nil {
			return client.Partition{}, err
		}
		p, err := r.awaitFullISR(ctx)
		if err != nil {
			return p, err
		}
		if (p.Leader == controller) == onController {
			r.say("created topic %s with 3 replicas and min-isr 2: %s; the controller is broker %d", r.topic, describe(p), controller)
			return p, nil
		}
	}
	return client.Partition{}, fmt.Errorf("%d new topics in a row were placed alike: leaders are not spread", placementAttempts)
}

func (r *run) writeRound(ctx context.Context, producer *client.Producer, firstOffset int64) error {
	history := r.histories[0]
	for offset := firstOffset; offset < firstOffset+recordsPerRound; offset++ {
		value := fmt.Sprint("record-", offset)
		history.Sent("drill", value)
		ack, err := producer.SendSyncTo(ctx, 0, &client.Record{Value: []byte(value)})
		if err != nil {
			return fmt.Errorf("write %s: %w", value, err)
		}
		if ack.Offset != offset {
			return fmt.Errorf("%s was acknowledged at offset %d", value, ack.Offset)
		}
		history.Acknowledged(value, ack.Offset)
	}
	r.say("wrote %d records with acks=all: offsets %d to %d", recordsPerRound, firstOffset, firstOffset+recordsPerRound-1)
	return nil
}

// requireStaleEpochRefused writes a value that the history does not know, so the
// checker also fails if the write is refused and stored all the same.
func (r *run) requireStaleEpochRefused(ctx context.Context, epoch int32) error {
	// This write is not retried, so the new leader must be serving before it is sent.
	if _, err := r.client.TopicOffsets(ctx, r.topic, client.End()); err != nil {
		return err
	}
	producer, err := r.client.NewProducer(ctx, r.topic, client.ProducerConfig{LeaderEpoch: &epoch})
	if err != nil {
		return err
	}
	defer producer.Close()
	ack, err := producer.SendSyncTo(ctx, 0, &client.Record{Value: []byte("from-a-stale-epoch")})
	if err == nil {
		return fmt.Errorf("a write with the old epoch %d was accepted at offset %d", epoch, ack.Offset)
	}
	if !errors.Is(err, client.ErrStaleLeaderEpoch) {
		return fmt.Errorf("a write with the old epoch %d failed, but not for its epoch: %w", epoch, err)
	}
	r.say("a write with the old epoch %d was refused: %v", epoch, err)
	return nil
}
