package compat

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A driver runs one client with its default settings, but for where a new
// group starts, and for shorter fetches where it cannot leave during one. consume
// joins the group of the topic's name, reads count records, commits and leaves.
type driver struct {
	produce func(c *cluster, topic string, values []string)
	consume func(c *cluster, topic string, count int) []string
}

var confluentNewGroups = confluent.with("group.protocol=consumer")

var drivers = map[string]driver{
	"franz-go":                 {franzProduce, franzGo{}.consume},
	"franz-go.consumer":        {franzProduce, franzNewGroups.consume},
	"sarama":                   {saramaProduce, saramaConsume},
	"sarama-1.38":              {oldSarama{}.produce, oldSarama{}.consume},
	"kafka-go":                 {kafkaGoProduce, kafkaGoConsume},
	"kcat":                     {kcatProduce, kcatConsume},
	"kafka-python-2":           {debianKafkaPython.produce, debianKafkaPython.consume},
	"kafka-python":             {kafkaPython.produce, kafkaPython.consume},
	"confluent-kafka":          {confluent.produce, confluent.consume},
	"confluent-kafka.consumer": {confluent.produce, confluentNewGroups.consume},
	"kafkajs":                  {kafkaJS.produce, kafkaJS.consume},
}

func TestEachClientProducesConsumesCommitsAndResumes(t *testing.T) {
	runTogether(startCluster(t), drivers, func(c *cluster, client driver) {
		const count = 300
		topic := c.createTopic(partitions, nil)
		for round := range 2 {
			values := numbers(round*count, (round+1)*count)
			client.produce(c, topic, values)
			c.awaitStored(topic, (round+1)*count)
			require.ElementsMatch(c.t, values, client.consume(c, topic, count))
		}
		c.requireProtocolAsNamed(topic)
	})
}

// requireProtocolAsNamed catches a client that fell back to the classic protocol unasked.
func (c *cluster) requireProtocolAsNamed(group string) {
	request := kmsg.ListGroupsRequest{TypesFilter: []string{"classic"}}
	if strings.HasSuffix(group, ".consumer") {
		request.TypesFilter = []string{"consumer"}
	}
	listed, err := request.RequestWith(c.ctx, c.franz())
	require.NoError(c.t, err)
	i := slices.IndexFunc(listed.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group == group })
	require.GreaterOrEqual(c.t, i, 0, "no %s group", request.TypesFilter[0])
	require.Equal(c.t, request.TypesFilter[0], strings.ToLower(listed.Groups[i].GroupType))
}

func saramaProduce(c *cluster, topic string, values []string) {
	producer, err := sarama.NewSyncProducer(c.Addrs(), nil)
	require.NoError(c.t, err)
	var messages []*sarama.ProducerMessage
	for _, value := range values {
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(value), Value: sarama.StringEncoder(value)})
	}
	require.NoError(c.t, producer.SendMessages(messages))
	require.NoError(c.t, producer.Close())
}

type saramaReader struct {
	count int
	done  context.CancelFunc

	mutex  sync.Mutex
	values []string
}

func (*saramaReader) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaReader) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (r *saramaReader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		r.mutex.Lock()
		if r.values = append(r.values, string(message.Value)); len(r.values) == r.count {
			r.done()
		}
		r.mutex.Unlock()
	}
	return nil
}

func saramaConsume(c *cluster, topic string, count int) []string {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group, err := sarama.NewConsumerGroup(c.Addrs(), topic, config)
	require.NoError(c.t, err)
	ctx, done := context.WithCancel(c.ctx)
	defer done()
	reader := &saramaReader{count: count, done: done}
	for ctx.Err() == nil {
		require.NoError(c.t, group.Consume(ctx, []string{topic}, reader))
	}
	require.NoError(c.t, group.Close())
	return reader.values
}

func kafkaGoProduce(c *cluster, topic string, values []string) {
	writer := &kafkago.Writer{Addr: kafkago.TCP(c.Addrs()...), Topic: topic}
	var messages []kafkago.Message
	for _, value := range values {
		messages = append(messages, kafkago.Message{Value: []byte(value)})
	}
	require.NoError(c.t, writer.WriteMessages(c.ctx, messages...))
	require.NoError(c.t, writer.Close())
}

func kafkaGoConsume(c *cluster, topic string, count int) (values []string) {
	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: c.Addrs(), GroupID: topic, Topic: topic, MaxWait: time.Second})
	for range count {
		message, err := reader.ReadMessage(c.ctx)
		require.NoError(c.t, err)
		values = append(values, string(message.Value))
	}
	require.NoError(c.t, reader.Close())
	return values
}

func kcatProduce(c *cluster, topic string, values []string) { c.kcat(values, "-P", "-t", topic) }

// kcatConsume reads to the end: told to stop at a count, kcat drops what it has prefetched.
func kcatConsume(c *cluster, topic string, _ int) []string {
	return c.kcat(nil, "-G", topic, "-X", "auto.offset.reset=earliest", "-e", topic)
}
