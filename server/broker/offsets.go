package broker

import (
	"context"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// ListOffset finds the first committed offset at or after a time. It may block.
func (b *Broker) ListOffset(query codec.OffsetQuery) codec.FoundOffset {
	var found codec.FoundOffset
	p, err := b.readyPartition(context.Background(), query.PartitionID)
	if err == nil {
		found, err = p.ListOffset(query.LeaderEpoch, query.TimeMillis)
	}
	if err != nil {
		return codec.FoundOffset{Err: errcode.AsError(err), Offset: codec.NoOffset, TimeMillis: -1, LeaderEpoch: codec.NoEpoch}
	}
	return found
}

// EpochEnd finds the latest epoch of a log that is not above epoch, and its end.
func (b *Broker) EpochEnd(id codec.PartitionID, currentEpoch, epoch int32) (found int32, endOffset int64, err error) {
	p, err := b.readyPartition(context.Background(), id)
	if err != nil {
		return codec.NoEpoch, codec.NoOffset, err
	}
	end, err := p.EpochEnd(currentEpoch, epoch)
	return end.Epoch, end.Offset, err
}

// PartitionStatus says how a partition that this broker leads stands.
func (b *Broker) PartitionStatus(id codec.PartitionID) codec.PartitionStatus {
	p, err := b.readyPartition(context.Background(), id)
	if err != nil {
		return codec.PartitionStatus{Err: errcode.AsError(err)}
	}
	return p.Status().PartitionStatus
}

// Trim removes a partition's records before an offset, on every replica.
func (b *Broker) Trim(ctx context.Context, request codec.TrimRequest) (codec.TrimReply, error) {
	p, err := b.readyPartition(ctx, request.PartitionID)
	if err != nil {
		return codec.TrimReply{}, err
	}
	var reply codec.TrimReply
	done := make(chan error, 1)
	p.Trim(request.BeforeOffset, func(startOffset int64, err error) {
		reply.StartOffset = startOffset
		done <- err
	})
	select {
	case err := <-done:
		return reply, err
	case <-ctx.Done():
		return codec.TrimReply{}, ctx.Err()
	}
}
