package session

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/replica"
)

// Produce appends the caller's batch. It is for the connection's event loop: it never blocks,
// it allocates only for a batch that opens a transaction, and a partition stores batches in
// the order of the calls. It retains owner, which holds the batch, for as long as it needs.
func (s *Session) Produce(request codec.ProduceRequest, owner *buffer.Buffer, done replica.Acknowledger) {
	switch err := s.mayWrite(request.Partition.Topic); {
	case err != nil:
		done.Acknowledge(codec.NoOffset, err)
	case s.needsVerification(&request):
		s.inflation.enqueue(request, owner, done, s.verify(&request))
	case isCompressed(request.Batch) || s.inflation.queuedBytes.Load() > 0:
		// Checking it would hold up the loop, and what follows it must not overtake.
		s.inflation.enqueue(request, owner, done, nil)
	default:
		s.core.config.Broker.Produce(request, owner, done)
	}
}

// isCompressed looks past the first batch only for a mirror, whose append has several.
func isCompressed(batches []byte) bool {
	for batch := range codec.Batches(batches[:min(len(batches), codec.MaxMirrorBytes)]) {
		if batch.Compression() != codec.CompressionNone {
			return true
		}
	}
	return len(batches) >= codec.BatchHeaderBytes && codec.Batch(batches).Compression() != codec.CompressionNone
}

// InitProducer returns an id that no producer had before.
func (c *Call) InitProducer(codec.Empty) (codec.InitProducerReply, error) {
	if err := c.mayBeIdempotent(); err != nil {
		return codec.InitProducerReply{}, err
	}
	id, err := c.core.config.Broker.InitProducer(c.ctx)
	return codec.InitProducerReply{ProducerID: id}, err
}
