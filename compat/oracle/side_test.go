package oracle

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/test/harness"
	"github.com/echolog/echolog/test/secured"
)

// kafkaProperties leave Kafka's topic defaults alone, so that those are compared too.
var kafkaProperties = []string{
	// Delays that only make the stories slower, or their replies depend on timing.
	"controller.quorum.append.linger.ms=0",
	"group.coordinator.append.linger.ms=0",
	"group.initial.rebalance.delay.ms=0",
	"group.consumer.assignment.interval.ms=0",
	"group.consumer.assignor.offload.enable=false",
	"log.initial.task.delay.ms=0",
	"log.cleaner.backoff.ms=200",
	"log.cleaner.dedupe.buffer.size=4194304",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms=200",
	// What is fixed in EchoLog.
	"transaction.state.log.num.partitions=6",
	"offsets.topic.num.partitions=6",
	"group.min.session.timeout.ms=500",
}

var oneNodeProperties = append([]string{"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1"}, kafkaProperties...)

// versionRange includes both ends.
type versionRange struct{ min, max int16 }

var anyVersion = versionRange{0, 1<<15 - 1}

func (r versionRange) has(version int16) bool { return r.min <= version && version <= r.max }

// side is one of the two clusters that hear a story.
type side struct {
	name    string
	isKafka bool
	// addrs[n-1] is the address of node n.
	addrs     []string
	clusterID string
	versions  map[kmsg.Key]versionRange
	// site is set on a secured side, which has TLS, logins and ACLs.
	site *secured.Site
	// stop ends a node in good order, and start brings it back. A single node has neither.
	stop, start func(node int32) error
}

func startEchoLog(t *testing.T) *side {
	t.Helper()
	broker := harness.NewBroker(t, harness.BrokerOptions{Flags: []string{"--auto-create-topics"}})
	d := &side{name: "EchoLog", addrs: []string{broker.Addr()}}
	require.NoError(t, d.meet())
	return d
}

// startKafka starts one node, unless the variable names one.
func startKafka(t *testing.T, release, variable string) (*side, error) {
	d := &side{name: strings.TrimSpace("Kafka " + release), isKafka: true, addrs: []string{os.Getenv(variable)}}
	if d.addrs[0] != "" {
		t.Cleanup(func() { require.NoError(t, d.tidy()) })
		return d, d.meet()
	}
	kafka, err := harness.StartKafka(t.Context(), harness.KafkaOptions{Dir: t.TempDir(), Release: release, Properties: oneNodeProperties})
	if err != nil {
		return nil, err
	}
	t.Cleanup(kafka.Close)
	d.addrs = kafka.Addrs
	return d, d.meet()
}

// meet learns what the side is, and waits until its nodes and coordinators serve.
func (d *side) meet() error {
	var err error
	if d.versions, err = d.advertised(); err != nil {
		return err
	}
	return newScene(d, "", d.versions).play(func(s *scene) {
		for node := range d.addrs {
			s.talkTo(int32(node + 1))
			s.until("all nodes are known", func() bool { return len(s.lookUp().Brokers) == len(d.addrs) })
		}
		d.clusterID = *s.lookUp().ClusterID
		s.awaitCoordinators()
		if len(d.addrs) == 1 {
			s.awaitTransactionCoordinators()
		}
	})
}

func (d *side) advertised() (map[kmsg.Key]versionRange, error) {
	response, err := d.exchange(kmsg.NewPtrApiVersionsRequest())
	if err != nil {
		return nil, fmt.Errorf("ask %s for its versions: %w", d.name, err)
	}
	versions := make(map[kmsg.Key]versionRange)
	for _, api := range response.(*kmsg.ApiVersionsResponse).ApiKeys {
		versions[kmsg.Key(api.ApiKey)] = versionRange{api.MinVersion, api.MaxVersion}
	}
	return versions, nil
}

// awaitCoordinators asks about enough groups to reach each partition of the offsets topic.
func (s *scene) awaitCoordinators() {
	for n := range 32 {
		group := fmt.Sprint("probe-", n)
		s.until("the coordinators have loaded", func() bool {
			s.talkTo(1)
			node := s.coordinatorOf(group)
			if node < 0 {
				return false
			}
			s.talkTo(node)
			return s.do(s.fetchOffsets(group, nil)).(*kmsg.OffsetFetchResponse).Groups[0].ErrorCode == 0
		})
	}
}

// tidy removes this run's topics and idle groups from a Kafka that outlives it.
func (d *side) tidy() error {
	return newScene(d, runID, d.versions).play(func(s *scene) {
		var topics, groups []string
		for _, topic := range s.do(kmsg.NewPtrMetadataRequest()).(*kmsg.MetadataResponse).Topics {
			if strings.HasPrefix(*topic.Topic, runID) {
				topics = append(topics, *topic.Topic)
			}
		}
		for _, group := range s.do(kmsg.NewPtrListGroupsRequest()).(*kmsg.ListGroupsResponse).Groups {
			if strings.HasPrefix(group.Group, runID) {
				groups = append(groups, group.Group)
			}
		}
		s.do(&kmsg.DeleteGroupsRequest{Groups: groups})
		s.do(deleteTopics(topics...))
	})
}

// settle waits until each of Kafka's nodes has acted on all that its controller has decided.
// It changes a quota that nobody uses and waits to see that, twice: a node shows an update
// before it has finished acting on it, but finishes before it shows the next.
func (s *scene) settle() {
	if s.user != "" {
		s.as("", s.settle)
		return
	}
	s.unsettled = false
	entity := s.name("marker")
	for range 2 {
		s.markers++
		s.do(&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: &entity}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: float64(s.markers)}},
		}}})
		s.onEachNode(func() {
			s.until("Kafka's metadata has spread", func() bool {
				entries := s.do(&kmsg.DescribeClientQuotasRequest{Components: []kmsg.DescribeClientQuotasRequestComponent{
					{EntityType: "client-id", Match: &entity},
				}}).(*kmsg.DescribeClientQuotasResponse).Entries
				return len(entries) == 1 && entries[0].Values[0].Value == float64(s.markers)
			})
		})
	}
}

// changesMetadata says whether Kafka's controller serves an API, ahead of what its brokers know.
func changesMetadata(api kmsg.Key) bool {
	switch api {
	case kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.ElectLeaders,
		kmsg.AlterUserSCRAMCredentials, kmsg.CreateACLs, kmsg.DeleteACLs:
		return true
	default:
		return false
	}
}
