package mirror

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
)

// source sends Kafka's requests. kgo only carries them: its consumer would unpack every batch.
type source struct{ kafka *kgo.Client }

const (
	// lastOffsetFetchByName is the last version whose reply names its topics.
	lastOffsetFetchByName = 9
	readCommitted         = 1
)

func newSource(from client.Config) (*source, error) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), lastOffsetFetchByName)
	options := []kgo.Opt{
		kgo.SeedBrokers(from.Brokers...), kgo.ClientID(from.ClientID), kgo.MaxVersions(versions), kgo.DisableClientMetrics(),
		// The mirror has retries of its own. These only get past a dead seed, or a coordinator that has moved.
		kgo.RequestRetries(len(from.Brokers) + 1), kgo.RetryBackoffFn(func(int) time.Duration { return minRetryPause }),
	}
	if from.TLS != nil {
		options = append(options, kgo.DialTLSConfig(from.TLS))
	}
	if from.User != "" || from.Token != nil {
		options = append(options, kgo.SASL(mechanismOf(from)))
	}
	kafka, err := kgo.NewClient(options...)
	return &source{kafka}, err
}

func mechanismOf(from client.Config) sasl.Mechanism {
	switch {
	case from.Token != nil:
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := from.Token(ctx)
			return oauth.Auth{Token: token}, err
		})
	case from.Mechanism == "PLAIN":
		return plain.Auth{User: from.User, Pass: from.Password}.AsMechanism()
	case from.Mechanism == "SCRAM-SHA-512":
		return scram.Auth{User: from.User, Pass: from.Password}.AsSha512Mechanism()
	}
	return scram.Auth{User: from.User, Pass: from.Password}.AsSha256Mechanism()
}

func (s *source) close() { s.kafka.Close() }

func (s *source) metadata(ctx context.Context) (*kmsg.MetadataResponse, error) {
	return kmsg.NewPtrMetadataRequest().RequestWith(ctx, s.kafka)
}

// place is a partition of the source, and the leader epoch in which we know it.
type place struct {
	topic              string
	index, leaderEpoch int32
}

// A bound is an offset that ListOffsets finds.
type bound struct {
	timestamp int64
	isolation int8
}

var (
	startBound = bound{timestamp: codec.TimeStart}
	endBound   = bound{timestamp: codec.TimeEnd}
	// stableBound is where the oldest open transaction begins, or else the end.
	stableBound = bound{timestamp: codec.TimeEnd, isolation: readCommitted}
)

// offsets asks one leader, about places that are grouped by topic. It calls found for each answer.
func (s *source) offsets(ctx context.Context, leader int32, which bound, places []place, found func(topic string, index int32, offset int64, err error)) error {
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID, request.IsolationLevel = -1, which.isolation
	for i, at := range places {
		if i == 0 || places[i-1].topic != at.topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: at.topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: at.index, CurrentLeaderEpoch: at.leaderEpoch, Timestamp: which.timestamp})
	}
	response, err := request.RequestWith(ctx, s.kafka.Broker(int(leader)))
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			found(topic.Topic, p.Partition, p.Offset, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return nil
}

func (s *source) offset(ctx context.Context, leader int32, which bound, at place) (offset int64, err error) {
	if leader < 0 {
		return 0, kerr.LeaderNotAvailable
	}
	answerErr := error(kerr.UnknownTopicOrPartition)
	err = s.offsets(ctx, leader, which, []place{at}, func(_ string, _ int32, found int64, err error) { offset, answerErr = found, err })
	return offset, cmp.Or(err, answerErr)
}

// configs calls found for each topic that the source answers for.
func (s *source) configs(ctx context.Context, topics []string, found func(topic string, configs []kmsg.DescribeConfigsResponseResourceConfig, err error)) error {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	response, err := request.RequestWith(ctx, s.kafka)
	if err != nil {
		return err
	}
	for _, resource := range response.Resources {
		err := kerr.ErrorForCode(resource.ErrorCode)
		if err != nil {
			err = fmt.Errorf("cannot read the topic's configs: %w", err)
		}
		found(resource.ResourceName, resource.Configs, err)
	}
	return nil
}

// groups says of each group whether it has members. With an error, it may lack some.
func (s *source) groups(ctx context.Context, wanted func(name string) bool) (active map[string]bool, err error) {
	active = map[string]bool{}
	stateless := kmsg.NewPtrDescribeGroupsRequest()
	for _, shard := range s.kafka.RequestSharded(ctx, kmsg.NewPtrListGroupsRequest()) {
		if shard.Err != nil {
			err = cmp.Or(err, shard.Err)
			continue
		}
		response := shard.Resp.(*kmsg.ListGroupsResponse)
		err = cmp.Or(err, kerr.ErrorForCode(response.ErrorCode))
		for _, g := range response.Groups {
			if !wanted(g.Group) {
				continue
			}
			// A group that changes its coordinator may be listed twice.
			if active[g.Group] = active[g.Group] || !strings.EqualFold(g.GroupState, "Empty"); g.GroupState == "" {
				stateless.Groups = append(stateless.Groups, g.Group)
			}
		}
	}
	if len(stateless.Groups) == 0 {
		return active, err
	}
	// Before Kafka 2.6, the list has no states.
	described, describeErr := stateless.RequestWith(ctx, s.kafka)
	if described != nil {
		for _, g := range described.Groups {
			active[g.Group] = g.ErrorCode != 0 || len(g.Members) > 0
		}
	}
	return active, cmp.Or(err, describeErr)
}

// committed returns groups' offsets. With stable, one that a transaction may yet move is an error of its partition.
func (s *source) committed(ctx context.Context, groups []string, stable bool) ([]kmsg.OffsetFetchResponseGroup, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.RequireStable = stable
	for _, name := range groups {
		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group = name
		request.Groups = append(request.Groups, asked)
	}
	response, err := request.RequestWith(ctx, s.kafka)
	if response == nil {
		return nil, err
	}
	return response.Groups, err
}
