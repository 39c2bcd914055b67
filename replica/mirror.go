package replica

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

// produceMirrored is Produce for a mirror's batches. done gets the offset at which they end.
func (p *Partition) produceMirrored(request *codec.ProduceRequest, owner *buffer.Buffer, source string, done Acknowledger) {
	gapBytes, err := p.admitMirrored(request, source)
	if err != nil {
		done.Acknowledge(codec.NoOffset, err)
		return
	}
	pending := pendingAppend{batch: request.Batch, leaderEpoch: request.LeaderEpoch, acks: codec.AcksAll, done: done, isMirrored: true, appendMillis: NoAppendTime}
	if gapBytes == 0 {
		pending.owner = owner.Retain()
	} else {
		pending.owner = buffer.Get(len(request.Batch) + gapBytes)
		pending.batch = request.Mirror.AppendFilled(pending.owner.B[:0], request.Batch)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enqueue(&pending)
}

func (p *Partition) admitMirrored(request *codec.ProduceRequest, source string) (gapBytes int, err error) {
	if err := p.host.config.Dir.FeatureLevel().Require(feature.Level2, "a mirror"); err != nil {
		return 0, err
	}
	switch span := request.Mirror; {
	case span.AsksEnd() && len(request.Batch) == 0:
		return 0, nil
	case source == "" || span.Source != source:
		return 0, errcode.Errorf(errcode.OtherSource, "the batches are from %.128q, and %s has mirror-of=%q", span.Source, p.name, source)
	default:
		return span.Admit(request.Batch)
	}
}

// acceptMirrored is accept's bookkeeping for a mirror's batches.
func (p *Partition) acceptMirrored(a *pendingAppend, now time.Time) {
	for batch := range codec.Batches(a.batch) {
		p.traffic.RecordsIn += int64(batch.RecordCount())
		p.traffic.BytesIn += int64(len(batch))
		p.cache(batch, a.owner, now)
	}
}
