package rawload

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestKafkaProduceFrameIsTheOneThatKmsgBuilds(t *testing.T) {
	batch := []byte("stands for a batch")
	to := Partition{ID: codec.PartitionID{Index: 3}, Topic: "orders"}
	frame := append(Kafka{}.appendProduceHead(nil, 7, &to, codec.AcksAll, len(batch)), batch...)

	request := kmsg.ProduceRequest{Version: kafkaProduceVersion, Acks: -1, TimeoutMillis: kafkaTimeoutMillis, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 3, Records: batch}}},
	}}
	require.Equal(t, kmsg.NewRequestFormatter().AppendRequest(nil, &request, 7), frame)
}

func TestARefusalIsNoAcknowledgement(t *testing.T) {
	native := codec.AppendProduceReply(codec.BeginFrame(nil, codec.TypeProduce, 7), 0, errcode.Errorf(errcode.DiskFull, "full"))
	_, err := Native{}.parseAck(native[codec.LengthBytes:])
	require.ErrorIs(t, err, errcode.DiskFull)

	reply := kmsg.ProduceResponse{Version: kafkaProduceVersion, Topics: []kmsg.ProduceResponseTopic{
		{Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: 56}}},
	}}
	_, err = Kafka{}.parseAck(reply.AppendTo(binary.BigEndian.AppendUint32(nil, 7)))
	require.ErrorContains(t, err, "KAFKA_STORAGE_ERROR")
}
