package broker

import (
	"context"
	"fmt"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica"
)

// ListOffset finds the first committed offset at or after a time. It may block.
func (b *Broker) ListOffset(query codec.OffsetQuery) codec.FoundOffset {
	return b.findOffset(query.PartitionID, func(p *replica.Partition) (codec.FoundOffset, error) {
		if query.Uncommitted {
			return p.ListOffset(query.LeaderEpoch, query.TimeMillis)
		}
		return p.ListStableOffset(query.LeaderEpoch, query.TimeMillis)
	})
}

// LatestRecord finds the first committed record that has the highest timestamp. It may block.
func (b *Broker) LatestRecord(id codec.PartitionID, leaderEpoch int32) codec.FoundOffset {
	return b.findOffset(id, func(p *replica.Partition) (codec.FoundOffset, error) { return p.LatestRecord(leaderEpoch) })
}

func (b *Broker) findOffset(id codec.PartitionID, find func(*replica.Partition) (codec.FoundOffset, error)) codec.FoundOffset {
	var found codec.FoundOffset
	p, err := b.readyPartition(context.Background(), id)
	if err == nil {
		found, err = find(p)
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
		if err == nil {
			b.Events().Info("partition trimmed", "partition", fmt.Sprintf("%s/%d", p.Status().Topic, request.Index), "start_offset", reply.StartOffset)
		}
		return reply, err
	case <-ctx.Done():
		return codec.TrimReply{}, ctx.Err()
	}
}
