package kafka_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

// librdkafka gives up at OUT_OF_ORDER_SEQUENCE_NUMBER for its oldest batch.
func TestAnUnknownProducerIsToldSoWithTheStartOffset(t *testing.T) {
	s := startBroker(t, server.Config{}).dial(t)
	s.createTopic("t", 1)
	batch := batchOf("v")
	batch.SetProducer(7, 0, 5)
	refused := ask[*kmsg.ProduceResponse](s, produceRequest(8, "t", batch)).Topics[0].Partitions[0]
	s.expectCode(errcode.UnknownProducer, refused.ErrorCode)
	require.Zero(t, refused.LogStartOffset)

	batch.SetProducer(7, 1, 0)
	s.produce("t", batch)
}
