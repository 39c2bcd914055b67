package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// The first release's client starts its sequence again at this code, and gives up at any that it does not know.
func TestAnUnknownProducerIsOutOfOrderUnlessTheHelloAsksForMore(t *testing.T) {
	w := greet(t, start(t, configFor(t)).Addr())
	request := goodProduce(w.createTopic("t", 1, nil), "v")
	codec.Batch(request.Batch).SetProducer(7, 0, 5)
	_, err := w.call(codec.TypeProduce, produceBody(request))
	require.ErrorIs(t, err, errcode.OutOfOrderSequence)

	ask[codec.HelloReply](w, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 1, ProducerErrors: true})
	_, err = w.call(codec.TypeProduce, produceBody(request))
	require.ErrorIs(t, err, errcode.UnknownProducer)
}
