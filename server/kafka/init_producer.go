package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// initProducer gives a new id also to a producer that has one, as Kafka does
// outside transactions.
func (c *call) initProducer(request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	response := kmsg.NewPtrInitProducerIDResponse()
	var reply codec.InitProducerReply
	var err error
	switch {
	case request.TransactionalID != nil && *request.TransactionalID == "":
		err = errcode.Errorf(errcode.InvalidRequest, "the transactional id is empty; leave it out")
	case request.TransactionalID != nil:
		err = errTransactions
		c.Warn(noTransactions)
	case (request.ProducerID == codec.NoProducer) != (request.ProducerEpoch == -1):
		err = errcode.Errorf(errcode.InvalidRequest, "give a producer's id and epoch together, or neither")
	default:
		reply, err = c.InitProducer(codec.Empty{})
	}
	if response.ErrorCode = c.code(forInitProducer, err); err != nil {
		response.ProducerEpoch = -1
		return response
	}
	response.ProducerID = reply.ProducerID
	return response
}
