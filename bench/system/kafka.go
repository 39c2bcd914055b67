package system

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/echolog/echolog/test/harness"
)

var (
	// Kafka is one node of Apache Kafka, which leaves syncing to the kernel.
	Kafka = System{Name: "kafka", Durability: "written, not synced", Peer: true, NeedsWarmup: true, Replicas: 1, start: startKafka, driver: franz{}}
	// Kafka3 is three nodes, each also a controller.
	Kafka3 = System{Name: "kafka-x3", Durability: "written on 3 of 3, not synced", Peer: true, NeedsWarmup: true, Replicas: 3, start: startKafka, driver: franz{}}
	// KafkaSync and Kafka3Sync are the same nodes, with topics that sync each write.
	KafkaSync  = syncing(Kafka, "synced")
	Kafka3Sync = syncing(Kafka3, "synced on 3 of 3")
)

func syncing(on System, durability string) System {
	on.variantOf, on.topicConfigs = on.Name, map[string]string{"flush.messages": "1"}
	on.Name, on.Durability, on.Syncs = on.Name+"-sync", durability, true
	return on
}

// kafkaProperties are all that differs from Kafka's defaults.
var kafkaProperties = []string{
	// The kernel sizes the sockets' buffers, as it does for EchoLog. Kafka's own sizes are small.
	"socket.send.buffer.bytes=-1",
	"socket.receive.buffer.bytes=-1",
	"replica.socket.receive.buffer.bytes=-1",
	// Retention acts each second, as EchoLog's does. By default it would not act within a phase.
	"log.initial.task.delay.ms=1000",
	"log.retention.check.interval.ms=1000",
	"log.segment.delete.delay.ms=500",
	// A transaction that meets the end of the last one is tried again soon. By default that costs it 20 ms.
	"add.partitions.to.txn.retry.backoff.ms=1",
}

func startKafka(ctx context.Context, server *Server, options Options) error {
	return server.startKafkaWith(ctx, options, kafkaProperties)
}

func (s *Server) startKafkaWith(ctx context.Context, options Options, properties []string) error {
	kafka, err := harness.StartKafka(ctx, harness.KafkaOptions{Dir: s.Dir, Nodes: s.Replicas, Properties: properties, FullJIT: !options.Quick})
	if err != nil {
		return err
	}
	s.OnClose(kafka.Close)
	s.kafka, s.programs, s.Addrs = kafka, kafka.Nodes, kafka.Addrs
	s.Version, err = kafkaVersion(ctx)
	return err
}

func kafkaVersion(ctx context.Context) (string, error) {
	java, err := harness.KafkaJava(ctx)
	if err != nil {
		return "", err
	}
	runtime, err := exec.CommandContext(ctx, java[0], "--version").Output()
	if err != nil {
		return "", fmt.Errorf("ask Java for its version: %w", err)
	}
	const jarPrefix = "kafka-clients-"
	classPath := java[2]
	jars, err := filepath.Glob(filepath.Join(filepath.Dir(classPath), jarPrefix+"*.jar"))
	words := strings.Fields(string(runtime))
	if err != nil || len(jars) != 1 || len(words) < 2 {
		return "", fmt.Errorf("no version in the jars %q or in %q", jars, runtime)
	}
	version := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(jars[0]), jarPrefix), ".jar")
	return fmt.Sprintf("Apache Kafka %s on %s %s", version, words[0], words[1]), nil
}

// awaitKafkaFilesGone waits for Kafka, which deletes a topic's files some time after the topic.
func (s *Server) awaitKafkaFilesGone(ctx context.Context, topic string) error {
	if s.kafka == nil {
		return nil
	}
	return Await(ctx, pollInterval, func() error {
		for i := range s.kafka.Nodes {
			if left, err := filepath.Glob(filepath.Join(s.kafka.DataDir(i), topic+"-*")); err != nil || len(left) > 0 {
				return errors.Join(err, fmt.Errorf("%d directories of the topic %s are left", len(left), topic))
			}
		}
		return nil
	})
}
