package system

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/internal/perf"
)

// KafkaAt is whatever already serves the Kafka protocol at an address.
func KafkaAt(address string) System {
	return System{
		Name: "kafka-address", Durability: "as that server is set", Peer: true, Replicas: 1, driver: franz{deleteTopic: true},
		start: func(_ context.Context, server *Server, _ Options) error {
			server.Addrs = []string{address}
			return nil
		},
	}
}

const (
	franzFetchBytes    = 4 << 20
	franzBufferRecords = 1 << 20
	// franzBatchSlack lets a batch hold its values' framing too.
	franzBatchSlack = 64 << 10
)

// franz drives any Kafka-protocol server through franz-go: idempotent, acks=all, uncompressed.
type franz struct {
	// deleteTopic is for a server that outlives the run.
	deleteTopic bool
}

func connectFranz(server *Server, options ...kgo.Opt) (*kgo.Client, error) {
	if server.tls != nil {
		options = append(options, kgo.DialTLSConfig(server.tls))
	}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(server.Addrs...))...)
	if err != nil {
		return nil, err
	}
	server.OnClose(client.Close)
	return client, nil
}

func (f franz) create(ctx context.Context, server *Server, topic Topic) error {
	client, err := connectFranz(server)
	if err != nil {
		return err
	}
	admin := kadm.NewClient(client)
	if _, err := admin.CreateTopic(ctx, int32(topic.Partitions), int16(server.Replicas), nil, topic.Name); err != nil {
		return fmt.Errorf("create the topic %s: %w", topic.Name, err)
	}
	if f.deleteTopic {
		server.OnClose(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
			defer cancel()
			if _, err := admin.DeleteTopic(ctx, topic.Name); err != nil {
				log.Printf("delete the topic %s by hand: %v", topic.Name, err)
			}
		})
	}
	return nil
}

func (franz) sender(_ context.Context, server *Server, topic Topic) (perf.Sender, error) {
	client, err := connectFranz(server,
		kgo.DefaultProduceTopic(topic.Name), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(int32(topic.BatchBytes+franzBatchSlack)), kgo.MaxBufferedRecords(franzBufferRecords))
	return franzProducer{client}, err
}

type franzProducer struct{ client *kgo.Client }

func (p franzProducer) Send(ctx context.Context, values [][]byte, done func(error)) error {
	countdown := perf.NewCountdown(len(values), done)
	finish := func(_ *kgo.Record, err error) { countdown.Finish(err) }
	records := make([]kgo.Record, len(values))
	for i, value := range values {
		records[i].Value = value
		p.client.Produce(ctx, &records[i], finish)
	}
	return nil
}

func (franz) receiver(_ context.Context, server *Server, topic Topic) (perf.Receiver, error) {
	client, err := connectFranz(server, kgo.ConsumeTopics(topic.Name), kgo.FetchMaxPartitionBytes(franzFetchBytes))
	return franzConsumer{client}, err
}

type franzConsumer struct{ client *kgo.Client }

func (c franzConsumer) Receive(ctx context.Context, handle func([]byte)) error {
	fetches := c.client.PollFetches(ctx)
	fetches.EachRecord(func(record *kgo.Record) { handle(record.Value) })
	return fetches.Err()
}
