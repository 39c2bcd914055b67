package drill

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/check"
)

const (
	tailRecords = 5
	tailPrefix  = "uncommitted-"
)

// strandTail leaves records on a leader alone, has the others move on without it,
// and requires it to give them up when it returns. The history does not know these
// records, so the checker fails if any consumer or replica ever shows one.
func (r *run) strandTail(ctx context.Context, l *load) error {
	before, err := r.awaitFullISR(ctx)
	if err != nil {
		return err
	}
	leader, followers := before.Leader, allBut(before.Leader)

	// A first write gets the producer its id, for which the controller must be alive.
	producer, err := r.client.NewProducer(ctx, r.topic, client.ProducerConfig{Acks: client.AcksLeader})
	if err != nil {
		return err
	}
	defer producer.Close()
	r.histories[0].Sent("tail", "before-the-tail")
	if _, err := producer.SendSyncTo(ctx, 0, &client.Record{Value: []byte("before-the-tail")}); err != nil {
		return err
	}

	// Killed, not frozen: a frozen follower would find the tail in its socket.
	if err := r.kill(ctx, "both followers", followers...); err != nil {
		return err
	}
	for i := range tailRecords {
		if _, err := producer.SendSyncTo(ctx, 0, &client.Record{Value: fmt.Append(nil, tailPrefix, i)}); err != nil {
			return fmt.Errorf("write the tail with acks=1: %w", err)
		}
	}
	r.say("wrote %d records with acks=1, which only broker %d has", tailRecords, leader)
	if err := r.kill(ctx, "the leader", leader); err != nil {
		return err
	}
	tail, err := r.readTail(ctx, leader)
	if err != nil {
		return err
	}
	if len(tail) != tailRecords {
		return fmt.Errorf("broker %d acknowledged %d records with acks=1, and has %v", leader, tailRecords, tail)
	}
	r.say("the files of broker %d hold them, from offset %d", leader, tail[0].Offset)

	if err := r.start(ctx, followers...); err != nil {
		return err
	}
	if err := r.awaitFailover(ctx, l, before); err != nil {
		return err
	}
	if err := r.start(ctx, leader); err != nil {
		return err
	}
	if _, err := r.awaitFullISR(ctx); err != nil {
		return err
	}
	r.say("broker %d is back in the ISR; none of its %d uncommitted records may be in the logs compared below", leader, tailRecords)
	return nil
}

func (r *run) readTail(ctx context.Context, id int32) ([]check.Record, error) {
	logs, err := r.readReplica(ctx, id)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(logs[0].Records, func(record check.Record) bool { return !strings.HasPrefix(record.Value, tailPrefix) }), nil
}
