package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
)

func TestBatches(t *testing.T) {
	runTogether(startCluster(t), map[string]func(*cluster){
		"unreadable": refuseWhatKcatCannotRead, "size": limitTheBatchAsSent, "append-time": readAppendTimes,
	}, func(c *cluster, test func(*cluster)) { test(c) })
}

// askLeader sends a request to the leader of a topic's first partition.
func (c *cluster) askLeader(topic string, build func(topicID [16]byte) kmsg.Request) kmsg.Response {
	franz := c.franz()
	defer franz.Close()
	var described kmsg.MetadataResponseTopic
	c.until(func() bool {
		metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(c.ctx, franz)
		require.NoError(c.t, err)
		described = metadata.Topics[0]
		return len(described.Partitions) > 0 && described.Partitions[0].ErrorCode == 0
	})
	response, err := franz.Broker(int(described.Partitions[0].Leader)).RetriableRequest(c.ctx, build(described.TopicID))
	require.NoError(c.t, err)
	return response
}

// fetchRaw returns the batches of one fetch from a topic's first partition.
func (c *cluster) fetchRaw(topic string, offset int64) []byte {
	return c.askLeader(topic, func(id [16]byte) kmsg.Request {
		request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		partition.FetchOffset, partition.PartitionMaxBytes = offset, 1<<20
		request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		return request
	}).(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
}

// produceRaw sends one record, compressed by the caller.
func (c *cluster) produceRaw(topic string, value []byte, compression codec.Compression, compress func(records []byte) []byte) error {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(time.Now().UnixMilli(), nil, value, nil)
	var batch kmsg.RecordBatch
	require.NoError(c.t, batch.ReadFrom(builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)))
	batch.Attributes, batch.Records = int16(compression), compress(batch.Records)
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return kerr.ErrorForCode(c.askLeader(topic, func(id [16]byte) kmsg.Request {
		partitions := []kmsg.ProduceRequestTopicPartition{{Records: encoded}}
		return &kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, TopicID: id, Partitions: partitions}}}
	}).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode)
}

// Go's libraries read all of these.
func refuseWhatKcatCannotRead(c *cluster) {
	inHalves := func(compress func([]byte) []byte) func([]byte) []byte {
		return func(records []byte) []byte {
			return slices.Concat(compress(records[:len(records)/2]), compress(records[len(records)/2:]))
		}
	}
	oddities := map[codec.Compression]func([]byte) []byte{
		codec.CompressionSnappy: func(records []byte) []byte { return s2.Encode(nil, records) },
		codec.CompressionGzip: inHalves(func(records []byte) []byte {
			var out bytes.Buffer
			writer := gzip.NewWriter(&out)
			_, _ = writer.Write(records)
			_ = writer.Close()
			return out.Bytes()
		}),
		codec.CompressionLZ4: inHalves(func(records []byte) []byte {
			var out bytes.Buffer
			writer := lz4.NewWriter(&out)
			_, _ = writer.Write(records)
			_ = writer.Close()
			return out.Bytes()
		}),
	}
	for compression, compress := range oddities {
		c.run(compression.String(), func(c *cluster) {
			topic := c.createTopic(1, nil)
			franzProduce(c, topic, []string{"before"})
			err := c.produceRaw(topic, bytes.Repeat([]byte("compressible"), 1000), compression, compress)
			franzProduce(c, topic, []string{"after"})
			require.Equal(c.t, []string{"before", "after"}, c.kcat(nil, "-C", "-t", topic, "-e"))
			require.ErrorIs(c.t, err, kerr.InvalidRecord)
		})
	}
}

func limitTheBatchAsSent(c *cluster) {
	topic := c.createTopic(1, map[string]string{"max-batch-bytes": "100000"})
	values := slices.Repeat([]string{strings.Repeat("x", 1000)}, 300)
	confluent.with("compression.type=gzip", "linger.ms=60000").produce(c, topic, values)
	require.Len(c.t, c.nativeRead(topic, len(values)), len(values))
	err := c.franz(kgo.ProducerBatchCompression(kgo.NoCompression())).ProduceSync(c.ctx, &kgo.Record{Topic: topic, Value: make([]byte, 100_000)}).FirstErr()
	require.ErrorIs(c.t, err, kerr.MessageTooLarge)
}

func readAppendTimes(c *cluster) {
	topic := c.createTopic(1, map[string]string{"timestamp-type": "append"})
	before, longAgo := time.Now().Truncate(time.Millisecond), time.UnixMilli(1000)
	c.nativeProduce(topic, "zstd", []client.Record{{Timestamp: longAgo, Value: make([]byte, 1000)}, {Timestamp: before.Add(time.Hour)}})
	require.NoError(c.t, c.franz().ProduceSync(c.ctx, &kgo.Record{Topic: topic, Timestamp: longAgo}).FirstErr())
	after := time.Now()

	native, kcat := c.nativeRead(topic, 3), c.kcat(nil, "-C", "-t", topic, "-e", "-f", `%T\n`)
	for i, record := range franzPoll(c, c.franz(kgo.ConsumeTopics(topic)), 3) {
		require.WithinRange(c.t, record.Timestamp, before, after)
		require.EqualValues(c.t, 1, record.Attrs.TimestampType())
		require.Equal(c.t, record.Timestamp.UnixMilli(), native[i].Timestamp.UnixMilli())
		require.Equal(c.t, strconv.FormatInt(record.Timestamp.UnixMilli(), 10), kcat[i])
	}
}
