package replica

import (
	"math"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica/rules"
)

// ListOffset finds the first committed offset at or after a time, or at
// codec.TimeStart or codec.TimeEnd. It may block on the disk.
func (p *Partition) ListOffset(leaderEpoch int32, timeMillis int64) (codec.FoundOffset, error) {
	return p.listOffset(leaderEpoch, timeMillis, true)
}

// ListStableOffset is ListOffset of a log that ends at the stable offset.
func (p *Partition) ListStableOffset(leaderEpoch int32, timeMillis int64) (codec.FoundOffset, error) {
	return p.listOffset(leaderEpoch, timeMillis, false)
}

func (p *Partition) listOffset(leaderEpoch int32, timeMillis int64, uncommitted bool) (codec.FoundOffset, error) {
	leader, bounds, err := p.leaderOf(leaderEpoch)
	if err != nil {
		return codec.FoundOffset{}, err
	}
	found := codec.FoundOffset{Offset: bounds.End(uncommitted), TimeMillis: -1}
	switch timeMillis {
	case codec.TimeEnd:
	case codec.TimeStart:
		found.Offset = bounds.StartOffset
	default:
		var offset, foundMillis int64
		if err := p.askDisk(func() (err error) {
			offset, foundMillis, err = p.log.OffsetForTime(timeMillis, bounds.End(uncommitted))
			return err
		}); err != nil {
			return codec.FoundOffset{}, err
		}
		if offset != codec.NoOffset {
			found.Offset, found.TimeMillis = max(offset, bounds.StartOffset), foundMillis
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	found.LeaderEpoch = leader.EpochAt(found.Offset)
	return found, nil
}

// LatestRecord finds the first committed record that has the highest timestamp. If
// there is none, the result's time is negative. It may block on the disk.
//
// The indexes know their highest timestamp, but that record may be trimmed or not
// yet committed. So this bisects time: at most 64 searches, most of which read nothing.
func (p *Partition) LatestRecord(leaderEpoch int32) (codec.FoundOffset, error) {
	latest, err := p.ListOffset(leaderEpoch, 0)
	for mostMillis := int64(math.MaxInt64); err == nil && latest.TimeMillis >= 0 && latest.TimeMillis < mostMillis; {
		middleMillis := mostMillis - (mostMillis-latest.TimeMillis)/2
		var found codec.FoundOffset
		if found, err = p.ListOffset(leaderEpoch, middleMillis); found.TimeMillis >= middleMillis {
			latest = found
		} else {
			mostMillis = middleMillis - 1
		}
	}
	return latest, err
}

func (p *Partition) leaderOf(leaderEpoch int32) (*rules.Leader, Bounds, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(leaderEpoch); err != nil {
		return nil, Bounds{}, err
	}
	return p.leader, p.bounds(), nil
}

// EpochEnd finds the latest epoch of the log that is not above epoch, and its end.
func (p *Partition) EpochEnd(leaderEpoch, epoch int32) (codec.LogEnd, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(leaderEpoch); err != nil {
		return codec.LogEnd{Offset: codec.NoOffset, Epoch: codec.NoEpoch}, err
	}
	return p.leader.EpochEnd(epoch), nil
}
