package server_test

import (
	"encoding/binary"
	"io"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
)

// The requests here have versions from before tagged fields, so their headers are all alike.

func (w wire) sendKafka(request kmsg.Request) {
	_, err := w.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("tester")).AppendRequest(nil, request, 7))
	require.NoError(w.t, err)
}

func askKafka[Response kmsg.Response](w wire, request kmsg.Request) Response {
	w.t.Helper()
	w.sendKafka(request)
	return receiveKafka[Response](w, request)
}

func receiveKafka[Response kmsg.Response](w wire, request kmsg.Request) Response {
	w.t.Helper()
	var length uint32
	require.NoError(w.t, binary.Read(w, binary.BigEndian, &length))
	frame, response := make([]byte, length), request.ResponseKind()
	_, err := io.ReadFull(w, frame)
	require.NoError(w.t, err)
	body := frame[4:]
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // The header's tags.
	}
	require.NoError(w.t, response.ReadFrom(body))
	return response.(Response)
}

func kafkaProduce(topic string, acks int16, batch []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 8, Acks: acks, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
	}}}
}

// kafkaFetch names the topic's first partition so many times.
func kafkaFetch(topic string, offset int64, times int) *kmsg.FetchRequest {
	request := &kmsg.FetchRequest{Version: 11, MinBytes: 1, MaxBytes: 1 << 20, Topics: []kmsg.FetchRequestTopic{{Topic: topic}}}
	for range times {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions,
			kmsg.FetchRequestTopicPartition{CurrentLeaderEpoch: codec.NoEpoch, FetchOffset: offset, PartitionMaxBytes: 1 << 20})
	}
	return request
}

func kafkaListOffsets(topic string, timeMillis int64, times int) *kmsg.ListOffsetsRequest {
	request := &kmsg.ListOffsetsRequest{Version: 1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: topic}}}
	for range times {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ListOffsetsRequestTopicPartition{Timestamp: timeMillis})
	}
	return request
}
