package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// kafkaClusterID is any 16 bytes, in base64.
const kafkaClusterID = "ZWNob2xvZy1iZW5jaG1hcg"

// kafkaJVMFlags are those of Kafka's operations guide, with the heap of its start script.
// The guide's 6 GiB would fill with garbage, and count as Kafka's resident memory.
var kafkaJVMFlags = []string{
	"-Xms1g", "-Xmx1g", "-XX:MetaspaceSize=96m", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
	"-XX:InitiatingHeapOccupancyPercent=35", "-XX:G1HeapRegionSize=16M", "-XX:MinMetaspaceFreeRatio=50",
	"-XX:MaxMetaspaceFreeRatio=80", "-XX:+ExplicitGCInvokesConcurrent", "-Djava.awt.headless=true",
	// A compiler thread that ended would take the count of its CPU time with it.
	"-XX:-UseDynamicNumberOfCompilerThreads",
}

// briefJVMFlags suit a JVM that holds little, and ends before its optimizing compiler could pay for itself.
var briefJVMFlags = []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

// KafkaOptions describe a cluster of Apache Kafka.
type KafkaOptions struct {
	// Dir takes the nodes' data and logs. The caller removes it.
	Dir string
	// Nodes are each a broker and a KRaft controller. The default is 1.
	Nodes int
	// Properties are lines that each node's configuration gains.
	Properties []string
	// Release is empty for the newest, or "3.9" for the last to serve the API versions that Kafka 4 dropped.
	Release string
	// FullJIT runs the JVMs as in production, which a measurement needs and which slows their start.
	FullJIT bool
}

// Kafka is a running cluster of Apache Kafka on loopback.
type Kafka struct {
	Nodes []*Program
	// Addrs are the nodes' listeners for clients.
	Addrs []string

	options KafkaOptions
	ports   portSet
}

// StartKafka returns once every node listens. A node may take a moment longer to join.
func StartKafka(ctx context.Context, options KafkaOptions) (*Kafka, error) {
	options.Nodes = cmp.Or(options.Nodes, 1)
	k := &Kafka{options: options, Nodes: make([]*Program, options.Nodes)}
	if err := k.start(ctx); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

func (k *Kafka) start(ctx context.Context) error {
	java, err := kafkaJava(ctx, k.options.Release)
	if err != nil {
		return err
	}
	var controllers []string
	for range k.Nodes {
		broker, brokerErr := k.ports.take(0)
		controller, controllerErr := k.ports.take(0)
		if err := errors.Join(brokerErr, controllerErr); err != nil {
			return err
		}
		k.Addrs, controllers = append(k.Addrs, broker), append(controllers, controller)
	}
	// No node listens before a quorum of them runs.
	group, ctx := errgroup.WithContext(ctx)
	for i := range k.Nodes {
		group.Go(func() error { return k.startNode(ctx, java, i, controllers) })
	}
	return group.Wait()
}

func (k *Kafka) startNode(ctx context.Context, java []string, index int, controllers []string) error {
	configPath := k.configPath(index)
	if err := os.WriteFile(configPath, []byte(k.config(index, controllers)), 0o600); err != nil {
		return err
	}
	format := slices.Concat(java, briefJVMFlags, []string{"kafka.tools.StorageTool", "format", "-t", kafkaClusterID, "-c", configPath})
	if output, err := exec.CommandContext(ctx, format[0], format[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's directory: %w\n%s", err, output)
	}
	return k.launch(ctx, java, index)
}

// Restart starts a stopped node again, and returns once it listens. Nodes count from 0.
func (k *Kafka) Restart(ctx context.Context, index int) error {
	java, err := kafkaJava(ctx, k.options.Release)
	if err != nil {
		return err
	}
	return k.launch(ctx, java, index)
}

func (k *Kafka) launch(ctx context.Context, java []string, index int) (err error) {
	command := slices.Concat(java, briefJVMFlags)
	if k.options.FullJIT {
		command = slices.Concat(java, kafkaJVMFlags)
	}
	k.Nodes[index], err = StartProgram(ctx, k.DataDir(index)+".log", append(command, "kafka.Kafka", k.configPath(index)), nil, func(ctx context.Context) error {
		probe, err := new(net.Dialer).DialContext(ctx, "tcp", k.Addrs[index])
		if err != nil {
			return err
		}
		return probe.Close()
	})
	return err
}

func (k *Kafka) configPath(index int) string { return k.DataDir(index) + ".properties" }

func (k *Kafka) config(index int, controllers []string) string {
	var voters []string
	for i, addr := range controllers {
		voters = append(voters, fmt.Sprintf("%d@%s", i+1, addr))
	}
	return strings.Join(append([]string{
		"process.roles=broker,controller",
		fmt.Sprintf("node.id=%d", index+1),
		fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROLLER://%s", k.Addrs[index], controllers[index]),
		"advertised.listeners=PLAINTEXT://" + k.Addrs[index],
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + strings.Join(voters, ","),
		"log.dirs=" + k.DataDir(index),
		fmt.Sprintf("offsets.topic.replication.factor=%d", min(len(controllers), 3)),
		fmt.Sprintf("transaction.state.log.replication.factor=%d", min(len(controllers), 3)),
		fmt.Sprintf("transaction.state.log.min.isr=%d", min(len(controllers), 2)),
	}, k.options.Properties...), "\n")
}

// DataDir returns the directory of a node's logs. Nodes count from 0.
func (k *Kafka) DataDir(index int) string {
	return filepath.Join(k.options.Dir, fmt.Sprintf("kafka-%d", index+1))
}

// Close kills the nodes.
func (k *Kafka) Close() {
	for _, node := range k.Nodes {
		if node != nil {
			node.Kill()
		}
	}
	k.ports.release()
}

// KafkaJava returns the start of a command that runs one of Kafka's classes.
func KafkaJava(ctx context.Context) ([]string, error) { return kafkaJava(ctx, "") }

func kafkaJava(ctx context.Context, release string) ([]string, error) {
	pom, logLevel := "kafka", "-Dlog4j2.level=WARN"
	if release != "" {
		pom, logLevel = "kafka-"+release, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
	}
	jars, err := Jars(ctx, pom)
	if err != nil {
		return nil, err
	}
	return []string{JDKProgram("java"), "-cp", jars, "-XX:-UsePerfData", logLevel}, nil
}
