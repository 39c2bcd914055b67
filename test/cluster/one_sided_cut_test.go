package cluster

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/drill"
	"github.com/echolog/echolog/test/harness"
)

// A leader that is killed before its link is healed would lose a record that it acknowledged
// alone. One that is left alive has to find its own way back into service.
func TestLeaderWithOnlyOneOfItsLinksGivesNoFalseAck(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, harness.ClusterOptions{Proxied: true})
	for name, link := range map[string]func(*harness.Broker) *harness.Proxy{
		"followers": func(b *harness.Broker) *harness.Proxy { return b.PeerProxy },
		"ZooKeeper": func(b *harness.Broker) *harness.Proxy { return b.ZooKeeperProxy },
	} {
		for fate, killed := range map[string]bool{"kill it": true, "let it live": false} {
			scenario := drill.NewScenario(name, "cut a leader off from "+name+", and "+fate, func(ctx context.Context, round *drill.Round) error {
				writeThroughClient(t, round, "before")
				topic, err := round.Client.Topic(ctx, round.Topic)
				require.NoError(t, err)
				leader := cluster.Broker(topic.Partitions[0].Leader)
				w := greet(t, leader)
				id := codec.PartitionID{Topic: w.topic(round.Topic).ID}

				link(leader).Cut()
				writeUntilRefused(w, round, id)
				if killed {
					leader.Kill()
				}
				link(leader).Heal()

				writeThroughClient(t, round, "after")
				if killed {
					require.NoError(t, leader.Start(ctx))
				}
				_, err = round.AwaitCommitted(ctx)
				return err
			})
			require.NoError(t, scenario.Run(t.Context(), drill.Local(cluster), t.Output()))
		}
	}
}

func writeThroughClient(t *testing.T, round *drill.Round, value string) {
	producer, err := round.Client.NewProducer(t.Context(), round.Topic, client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	round.Histories[0].Sent(value, value)
	ack, err := producer.SendSyncTo(t.Context(), 0, &client.Record{Value: []byte(value)})
	require.NoError(t, err)
	round.Histories[0].Acknowledged(value, ack.Offset)
}

// writeUntilRefused requires an ack for each write until the leader notices the cut, and then a retriable error.
func writeUntilRefused(w wire, round *drill.Round, id codec.PartitionID) {
	var refusal error
	require.NoError(w.t, round.Await(w.t.Context(), "the leader to refuse a write", func(context.Context) error {
		value := fmt.Sprint("during ", round.Totals().Sent)
		round.Histories[0].Sent(value, value)
		w.produce(id, value)
		var offset int64
		if offset, refusal = w.ack(); refusal != nil {
			return nil
		}
		round.Histories[0].Acknowledged(value, offset)
		return fmt.Errorf("an ack at offset %d", offset)
	}))
	round.Say("a write during the cut gave: %v", refusal)
	code, refused := errors.AsType[errcode.Code](refusal)
	require.True(w.t, refused && code.Retriable(), "not retriable: %v", refusal)
}
