package replica

import (
	"slices"
	"time"

	"github.com/echolog/echolog/storage"
)

// A consumer that is behind asks for its next reply only once it has parsed the last. So that
// reply is read and checked meanwhile, in memory that the tail caches leave free.

const (
	// minAheadBytes is the reply from which a read takes longer than handing it over.
	minAheadBytes = 256 << 10
	// aheadShares leaves the rest of TailBytes to the tails.
	aheadShares = 2
)

// readAhead is batches that nobody has asked for yet. p.mu guards it.
type readAhead struct {
	wanted  span
	judge   storage.Judge
	begunAt time.Time
	// done is closed once batches is filled. That stays empty if the read fails.
	done         chan struct{}
	batches      Batches
	chargedBytes int64
	// dropped tells a read that still runs to free what it finds.
	running, dropped bool
}

// ReadAhead begins the read that a consumer is expected to ask for next. It does not block.
func (p *Partition) ReadAhead(request ReadRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	bounds, err := p.readableFor(&request)
	wanted := span{from: request.Offset, until: bounds.End(request.Uncommitted), maxBytes: request.MaxBytes, ahead: true}
	if err != nil || wanted.from >= wanted.until || wanted.maxBytes < minAheadBytes || p.tail.has(wanted.from) || !p.host.hasRoomAhead(int64(wanted.maxBytes)) {
		return
	}
	a := &readAhead{wanted: wanted, judge: p.log.NewJudge(), begunAt: p.host.config.Now(), done: make(chan struct{}), running: true}
	p.host.chargeAhead(a, int64(wanted.maxBytes))
	p.readsAhead = append(p.readsAhead, a)
	go p.runAhead(a) // It ends with the partition, as every read does.
}

// runAhead leaves a failure for the consumer's own read to meet. A panic in a read does not end the broker.
func (p *Partition) runAhead(a *readAhead) {
	var batches Batches
	defer func() {
		if cause := recover(); cause != nil {
			p.logger().Error("a read ahead panicked", "panic", cause)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		a.batches, a.running = batches, false
		if p.host.chargeAhead(a, batches.HeldBytes); a.dropped {
			p.freeAhead(a)
		}
		close(a.done)
	}()
	_ = p.readRecords(a.wanted, &batches)
}

// readOrTakeAhead is readRecords, and returns a judge from before the batches were read.
func (p *Partition) readOrTakeAhead(wanted span, into *Batches) (storage.Judge, error) {
	if a := p.takeAhead(wanted); a != nil {
		<-a.done
		p.mu.Lock()
		found := len(a.batches.Pieces) > 0
		if found {
			into.add(a.batches.Pieces[0], a.batches.owners[0].Retain())
		}
		p.freeAhead(a)
		p.mu.Unlock()
		if found {
			return a.judge, nil
		}
	}
	judge := p.log.NewJudge()
	return judge, p.readRecords(wanted, into)
}

func (p *Partition) takeAhead(wanted span) *readAhead {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, a := range p.readsAhead {
		if a.wanted.from == wanted.from && a.wanted.until <= wanted.until && a.wanted.maxBytes <= wanted.maxBytes {
			p.readsAhead = slices.Delete(p.readsAhead, i, i+1)
			return a
		}
	}
	return nil
}

// dropReadsAhead drops those that were begun by a given time.
func (p *Partition) dropReadsAhead(begunBy time.Time) {
	p.readsAhead = slices.DeleteFunc(p.readsAhead, func(a *readAhead) bool {
		if a.dropped = !a.begunAt.After(begunBy); a.dropped && !a.running {
			p.freeAhead(a)
		}
		return a.dropped
	})
}

func (p *Partition) freeAhead(a *readAhead) {
	a.batches.Release()
	p.host.chargeAhead(a, 0)
}

func (h *Host) hasRoomAhead(sizeBytes int64) bool {
	return h.aheadBytes.Load()+sizeBytes <= h.config.TailBytes/aheadShares && h.TailBytes()+sizeBytes <= h.config.TailBytes
}

func (h *Host) chargeAhead(a *readAhead, sizeBytes int64) {
	h.aheadBytes.Add(sizeBytes - a.chargedBytes)
	h.tailBytes.Add(sizeBytes - a.chargedBytes)
	a.chargedBytes = sizeBytes
}
