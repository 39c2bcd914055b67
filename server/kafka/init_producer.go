package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func (c *call) initProducer(request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	var producer codec.Producer
	var err error
	translate := forInitProducer
	switch {
	case (request.ProducerID == codec.NoProducer) != (request.ProducerEpoch == -1):
		err = errcode.Errorf(errcode.InvalidRequest, "give a producer's id and epoch together, or neither")
	case request.TransactionalID != nil:
		translate = c.forTransaction
		producer, err = c.initTransactions(request)
	default: // As on Kafka, a producer that has an id gets a new one too.
		var reply codec.InitProducerReply
		reply, err = c.InitProducer(codec.Empty{})
		producer.ID = reply.ProducerID
	}
	if err != nil {
		producer = noProducer
	}
	return &kmsg.InitProducerIDResponse{ErrorCode: c.code(translate, err), ProducerID: producer.ID, ProducerEpoch: producer.Epoch}
}

func (c *call) initTransactions(request *kmsg.InitProducerIDRequest) (codec.Producer, error) {
	if err := c.checkTransactionalID(*request.TransactionalID); err != nil {
		return noProducer, err
	}
	claim := codec.InitTransactionsRequest{TransactionalID: *request.TransactionalID, TimeoutMillis: request.TransactionTimeoutMillis}
	if request.ProducerID != codec.NoProducer {
		claim.Current = &codec.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	}
	return c.InitTransactions(claim)
}
