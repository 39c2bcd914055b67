package system

import (
	"context"
	"errors"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

var (
	// EchoLog is one broker at its default settings.
	EchoLog = System{Name: "echolog", Durability: "synced", Syncs: true, Replicas: 1, start: startBroker, driver: native{}}
	// EchoLogKafka is the same broker, reached through the Kafka protocol.
	EchoLogKafka = System{Name: "echolog-kafka", Durability: "synced", Syncs: true, Replicas: 1, start: startBroker, driver: franz{}}
	// EchoLog3 is three brokers and ZooKeeper.
	EchoLog3 = System{Name: "echolog-x3", Durability: "synced on 3 of 3, and checkpointed", Syncs: true, Replicas: 3, start: startCluster, driver: native{}}
	// EchoLogInMemory and EchoLog3InMemory show what is left when a sync costs nothing.
	EchoLogInMemory  = inMemory(EchoLog)
	EchoLog3InMemory = inMemory(EchoLog3)
)

func inMemory(on System) System {
	on.Name, on.Durability, on.Syncs, on.InMemory = on.Name+"-tmpfs", "in memory", false, true
	return on
}

// The product's defaults, which the harness would shorten.
const (
	sessionTimeout = 6 * time.Second
	replicaLag     = 10 * time.Second
)

var brokerFlags = []string{"--pprof"}

func startBroker(ctx context.Context, server *Server, _ Options) error {
	return server.startBrokerWith(ctx, harness.BrokerOptions{Flags: brokerFlags})
}

func (s *Server) startBrokerWith(ctx context.Context, options harness.BrokerOptions) error {
	options.Dir = s.Dir
	broker, err := harness.StartBroker(ctx, options)
	if err != nil {
		return err
	}
	s.OnClose(func() { _ = broker.Close() }) // It has no directory of its own to remove.
	s.Brokers, s.Addrs = []*harness.Broker{broker}, []string{broker.Addr()}
	return nil
}

func startCluster(ctx context.Context, server *Server, options Options) error {
	config := harness.ClusterOptions{
		Dir: server.Dir, Flags: brokerFlags, SessionTimeout: sessionTimeout, ReplicaLag: replicaLag,
		ZooKeeperOptions: harness.ZooKeeperOptions{FullJIT: !options.Quick},
	}
	if options.Quick {
		config.SessionTimeout = harness.DefaultSessionTimeout
	}
	cluster, err := harness.StartCluster(ctx, config)
	if err != nil {
		return err
	}
	server.OnClose(func() { _ = cluster.Close() }) // It has no directory of its own to remove.
	server.Cluster, server.Brokers, server.Addrs = cluster, cluster.Brokers, cluster.Addrs()
	return server.prepareZooKeeper(ctx, options)
}

// Dial opens an EchoLog client that lasts until Close.
func (s *Server) Dial(ctx context.Context) (*client.Client, error) {
	connected, err := client.Dial(ctx, client.Config{Brokers: s.Addrs})
	if err != nil {
		return nil, err
	}
	s.OnClose(connected.Close)
	return connected, nil
}

// CreateTopic creates a topic on EchoLog, and returns once every partition's leader serves it.
func (s *Server) CreateTopic(ctx context.Context, spec client.TopicSpec) (client.Topic, error) {
	admin, err := client.Dial(ctx, client.Config{Brokers: s.Addrs})
	if err != nil {
		return client.Topic{}, err
	}
	defer admin.Close()
	err = Await(ctx, 10*time.Millisecond, func() error {
		cluster, err := admin.Cluster(ctx)
		if err == nil && len(cluster.Brokers) < len(s.Brokers) {
			err = errors.New("not all brokers have joined")
		}
		return err
	})
	if err != nil {
		return client.Topic{}, err
	}
	topic, err := admin.CreateTopic(ctx, spec)
	if err != nil {
		return topic, err
	}
	_, err = admin.TopicOffsets(ctx, spec.Name, client.End())
	return topic, err
}

// native drives EchoLog through its own client: idempotent, acks=all, uncompressed.
type native struct{}

func (native) create(ctx context.Context, server *Server, topic Topic) error {
	_, err := server.CreateTopic(ctx, client.TopicSpec{Name: topic.Name, Partitions: int32(topic.Partitions), Replicas: int32(server.Replicas)})
	return err
}

func (native) sender(ctx context.Context, server *Server, topic Topic) (perf.Sender, error) {
	connected, err := server.Dial(ctx)
	if err != nil {
		return nil, err
	}
	producer, err := connected.NewProducer(ctx, topic.Name, client.ProducerConfig{BatchBytes: topic.BatchBytes, BatchesInFlight: codec.ProducerWindow})
	if err != nil {
		return nil, err
	}
	server.OnClose(producer.Close)
	return perf.NewSender(producer), nil
}

func (native) receiver(ctx context.Context, server *Server, topic Topic) (perf.Receiver, error) {
	connected, err := server.Dial(ctx)
	if err != nil {
		return nil, err
	}
	consumer, err := connected.NewConsumer(client.ConsumerConfig{})
	if err != nil {
		return nil, err
	}
	server.OnClose(consumer.Close)
	return perf.NewReceiver(consumer), consumer.Subscribe(ctx, topic.Name, client.Start())
}
