// Package mirror tests echolog mirror with real processes. Its rig knows a cluster only through
// Kafka's protocol, as franz-go decodes it, so compat uses it on Apache Kafka too.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const patience = 2 * time.Minute

// Side is a source or a target.
type Side struct {
	Addrs []string

	t       *testing.T
	ctx     context.Context
	options []kgo.Opt
	admin   *kgo.Client
}

// NewSide gives options to each client that it opens.
func NewSide(t *testing.T, addrs []string, options ...kgo.Opt) *Side {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &Side{Addrs: addrs, t: t, ctx: ctx, options: options}
	s.admin = s.Client()
	return s
}

// Brokers is as --brokers and --from take it.
func (s *Side) Brokers() string { return strings.Join(s.Addrs, ",") }

// Client opens one for the length of the test. Records go to the partition that they name.
func (s *Side) Client(options ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	all := append([]kgo.Opt{
		kgo.SeedBrokers(s.Addrs...), kgo.MetadataMinAge(20 * time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }), kgo.UnknownTopicRetries(-1), kgo.AlwaysRetryEOF(), kgo.DisableClientMetrics(),
	}, s.options...)
	client, err := kgo.NewClient(append(all, options...)...)
	require.NoError(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

// Await repeats attempt until it returns nil.
func (s *Side) Await(attempt func() error) {
	s.t.Helper()
	for err := attempt(); err != nil; {
		time.Sleep(20 * time.Millisecond)
		next := attempt()
		require.NoError(s.t, s.ctx.Err(), "still: %v", err)
		err = next
	}
}

// Expect turns a condition into what Await takes.
func Expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Create takes configs as NAME=VALUE.
func (s *Side) Create(topic string, partitions int32, configs ...string) {
	s.t.Helper()
	created := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: partitions, ReplicationFactor: -1}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		created.Configs = append(created.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	s.Await(func() error {
		response, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{created}, TimeoutMillis: 30_000}).RequestWith(s.ctx, s.admin)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	})
}

// Config returns a topic's, or "" while that is unknown.
func (s *Side) Config(topic, name string) string {
	request := kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{name}}}}
	response, err := request.RequestWith(s.ctx, s.admin)
	if err != nil || len(response.Resources[0].Configs) == 0 {
		return ""
	}
	return *response.Resources[0].Configs[0].Value
}

// Trim removes a partition's records before an offset.
func (s *Side) Trim(topic string, partition int32, offset int64) {
	s.t.Helper()
	response, err := (&kmsg.DeleteRecordsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}}},
	}}).RequestWith(s.ctx, s.admin)
	require.NoError(s.t, err)
	require.NoError(s.t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// Commit gives a group without members an offset in each partition, from 0.
func (s *Side) Commit(group, topic string, offsets ...int64) {
	s.t.Helper()
	s.Await(func() error {
		described, err := s.describe(topic)
		if err != nil {
			return err
		}
		committed := kmsg.OffsetCommitRequestTopic{Topic: topic, TopicID: described.TopicID}
		for partition, offset := range offsets {
			committed.Partitions = append(committed.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(partition), Offset: offset, LeaderEpoch: -1, Metadata: new("kept")})
		}
		response, err := (&kmsg.OffsetCommitRequest{Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{committed}}).RequestWith(s.ctx, s.admin)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
}

// Committed lists a group's offsets, in a group that reads one topic, as PARTITION:OFFSET:METADATA.
func (s *Side) Committed(group string) (offsets []string) {
	s.t.Helper()
	s.Await(func() error {
		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group, offsets = group, nil
		response, err := (&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{asked}}).RequestWith(s.ctx, s.admin)
		if err != nil {
			return err
		}
		for _, topic := range response.Groups[0].Topics {
			for _, p := range topic.Partitions {
				offsets = append(offsets, fmt.Sprintf("%d:%d:%s", p.Partition, p.Offset, *p.Metadata))
			}
		}
		return kerr.ErrorForCode(response.Groups[0].ErrorCode)
	})
	return offsets
}

func (s *Side) describe(topic string) (kmsg.MetadataResponseTopic, error) {
	response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(s.ctx, s.admin)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	return response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// Log is all that a reader of committed records can tell of a partition.
type Log struct {
	Start, End int64
	Records    []Record
}

// Record has null as "null", and other bytes in quotes.
type Record struct {
	Offset, TimeMillis  int64
	AppendTimed         bool
	Key, Value, Headers string
}

// Read returns each partition of a topic.
func (s *Side) Read(topic string) (logs []Log) {
	s.t.Helper()
	s.Await(func() error {
		described, err := s.describe(topic)
		logs = make([]Log, len(described.Partitions))
		for _, p := range described.Partitions {
			err = errors.Join(err, s.readLog(&described, p, &logs[p.Partition]))
		}
		return err
	})
	return logs
}

func (s *Side) readLog(topic *kmsg.MetadataResponseTopic, p kmsg.MetadataResponseTopicPartition, log *Log) (err error) {
	if log.Start, err = s.Offset(*topic.Topic, p.Partition, -2); err != nil {
		return err
	}
	if log.End, err = s.Offset(*topic.Topic, p.Partition, -1); err != nil {
		return err
	}
	for offset := log.Start; offset < log.End; {
		request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.Partition, offset, 1<<20
		request.ReplicaID, request.IsolationLevel = -1, 1
		request.Topics = []kmsg.FetchRequestTopic{{Topic: *topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		response, err := request.RequestWith(s.ctx, s.admin.Broker(int(p.Leader)))
		if err != nil {
			return err
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: *topic.Topic, Partition: p.Partition}
		fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil || next <= offset {
			return errors.Join(fetched.Err, fmt.Errorf("a reader of partition %d is stuck at offset %d of %d", p.Partition, offset, log.End))
		}
		for _, r := range fetched.Records {
			if r.Offset < log.End {
				log.Records = append(log.Records, Record{r.Offset, r.Timestamp.UnixMilli(), r.Attrs.TimestampType() == 1, quote(r.Key), quote(r.Value), fmt.Sprintf("%q", r.Headers)})
			}
		}
		offset = next
	}
	return nil
}

func quote(field []byte) string {
	if field == nil {
		return "null"
	}
	return `"` + string(field) + `"`
}

// Offset finds the first committed offset at or after a time. -2 is the start, and -1 the end.
func (s *Side) Offset(topic string, partition int32, timeMillis int64) (int64, error) {
	response, err := (&kmsg.ListOffsetsRequest{ReplicaID: -1, IsolationLevel: 1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: timeMillis}}},
	}}).RequestWith(s.ctx, s.admin)
	if err != nil {
		return 0, err
	}
	found := response.Topics[0].Partitions[0]
	return found.Offset, kerr.ErrorForCode(found.ErrorCode)
}

// AwaitEnds returns once a topic ends here where it does on the source.
func (s *Side) AwaitEnds(source *Side, topic string) {
	s.t.Helper()
	s.Await(func() error {
		described, err := source.describe(topic)
		for _, p := range described.Partitions {
			want, sourceErr := source.Offset(topic, p.Partition, -1)
			got, targetErr := s.Offset(topic, p.Partition, -1)
			err = errors.Join(err, sourceErr, targetErr, Expect(got == want, "partition %d ends at %d, not %d", p.Partition, got, want))
		}
		return err
	})
}
