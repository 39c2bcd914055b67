package broker

import (
	"context"
	"time"

	"github.com/echolog/echolog/codec"
)

// producerIDsTime is how long a block of ids is used. A partition tells a new
// producer from one that it forgot by the id, so ids must rise with time.
const producerIDsTime = time.Minute

// producerIDs is the block of ids that the controller last gave this broker.
type producerIDs struct {
	// turn is a lock that a caller can stop waiting for.
	turn      chan struct{}
	next, end int64
	givenAt   time.Time
}

// InitProducer returns an id that no producer had before.
func (b *Broker) InitProducer(ctx context.Context) (int64, error) {
	ids := &b.producerIDs
	select {
	case ids.turn <- struct{}{}:
		defer func() { <-ids.turn }()
	case <-ctx.Done():
		return codec.NoProducer, ctx.Err()
	}
	if ids.next == ids.end || time.Since(ids.givenAt) > producerIDsTime {
		block, err := b.callController(ctx, codec.ControlRequest{ProducerIDs: true})
		if err != nil {
			return codec.NoProducer, err
		}
		ids.next, ids.end, ids.givenAt = block.FirstProducerID, block.FirstProducerID+block.ProducerIDCount, time.Now()
	}
	ids.next++
	return ids.next - 1, nil
}
