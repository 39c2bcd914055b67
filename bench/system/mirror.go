package system

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

// Both copy from one node of Apache Kafka, whose addresses the server has, into one EchoLog broker.
var (
	// MirrorMaker is MirrorMaker 2.
	MirrorMaker = System{Name: "mirrormaker", Durability: "synced, at least once, at new offsets", Peer: true, NeedsWarmup: true, Replicas: 1, start: startSourceAndTarget}
	// EchoLogMirror is echolog mirror at its default settings.
	EchoLogMirror = System{Name: "echolog-mirror", Durability: "synced, exactly once, at the same offsets", NeedsWarmup: true, Replicas: 1, start: startSourceAndTarget, variantOf: MirrorMaker.Name}
)

func startSourceAndTarget(ctx context.Context, server *Server, options Options) error {
	if err := startBroker(ctx, server, options); err != nil {
		return err
	}
	return startKafka(ctx, server, options)
}

// mirrorMakerProperties leave it nothing to do but copy, with a task for each core, in large
// batches that it does not compress again. A pause while the source is filled ends no session.
const mirrorMakerProperties = `
clusters=kafka,echolog
kafka.bootstrap.servers=%s
echolog.bootstrap.servers=%s
kafka->echolog.enabled=true
tasks.max=%d
replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy
emit.heartbeats.enabled=false
emit.checkpoints.enabled=false
emit.offset-syncs.enabled=false
refresh.groups.enabled=false
sync.topic.acls.enabled=false
replication.factor=1
checkpoints.topic.replication.factor=1
heartbeats.topic.replication.factor=1
config.storage.replication.factor=1
offset.storage.replication.factor=1
offset.storage.partitions=1
status.storage.replication.factor=1
status.storage.partitions=1
echolog.plugin.discovery=service_load
echolog.session.timeout.ms=120000
echolog.rebalance.timeout.ms=120000

kafka.consumer.isolation.level=read_committed
kafka.consumer.max.partition.fetch.bytes=1048576
kafka.consumer.max.poll.records=5000
kafka.consumer.receive.buffer.bytes=-1
echolog.producer.acks=all
echolog.producer.batch.size=524288
echolog.producer.linger.ms=10
echolog.producer.max.request.size=8388608
echolog.producer.buffer.memory=67108864
echolog.producer.send.buffer.bytes=-1
`

var mirrorMakerJVMFlags = []string{
	"-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", "-XX:-UsePerfData", "-XX:-UseDynamicNumberOfCompilerThreads", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
}

// Copier is a running mirror of either kind.
type Copier struct {
	*harness.Program
	// Target is the broker that it writes to.
	Target *Server
}

// StartCopier starts copying the topics that exist. It runs until the server is taken back.
func (s *Server) StartCopier(ctx context.Context) (*Copier, error) {
	command, err := s.copierCommand(ctx)
	if err != nil {
		return nil, err
	}
	program, err := harness.StartProgram(ctx, filepath.Join(s.Dir, s.Name+".log"), command, nil, func(context.Context) error { return nil })
	if err != nil {
		return nil, err
	}
	target := &Server{System: EchoLog, Addrs: []string{s.Brokers[0].Addr()}}
	s.programs = append(slices.Clip(s.programs), program)
	s.OnClose(func() {
		program.Kill()
		target.Close()
		s.programs = s.kafka.Nodes
	})
	return &Copier{program, target}, nil
}

func (s *Server) copierCommand(ctx context.Context) ([]string, error) {
	source, target := s.Addrs[0], s.Brokers[0].Addr()
	if !s.Peer {
		binary, err := harness.Binary()
		return []string{binary, "mirror", "--follow", "--from", source, "--brokers", target}, err
	}
	jars, jarsErr := harness.Jars(ctx, "connect")
	properties, err := s.writeFile("mirrormaker.properties", fmt.Sprintf(mirrorMakerProperties, source, target, runtime.NumCPU()))
	java := append([]string{harness.JDKProgram("java")}, mirrorMakerJVMFlags...)
	return append(java, "-cp", jars, "org.apache.kafka.connect.mirror.MirrorMaker", properties), errors.Join(jarsErr, err)
}

// CopyOf returns the target's topic of the same name.
func (c *Copier) CopyOf(topic *KeyedTopic) (*KeyedTopic, error) {
	admin, err := c.Target.newAdmin()
	return &KeyedTopic{Name: topic.Name, Partitions: topic.Partitions, server: c.Target, admin: admin}, err
}

// NewLZ4Sender is NewSender for batches that are compressed.
func (t *KeyedTopic) NewLZ4Sender() (perf.Sender, error) {
	client, err := connectFranz(t.server, kgo.DefaultProduceTopic(t.Name), kgo.ProducerLinger(Linger), kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), kgo.MaxBufferedRecords(franzBufferRecords))
	return keyedProducer{client, rand.NewPCG(1, 1)}, err
}
