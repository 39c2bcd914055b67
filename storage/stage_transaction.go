package storage

import (
	"cmp"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// MaxOpenTransactions is how many transactions may be open in one log. It is below
// maxProducers, since their producers are never displaced.
const MaxOpenTransactions = 2048

// standing is where a producer's transactions will stand once the staged batches are written.
type standing struct {
	epoch int16
	// firstOffset is that of the open transaction, and markerOffset that of the last marker, or NoOffset.
	firstOffset, markerOffset int64
	// number is that of the last transaction that is known to have ended.
	number int64
}

func (s standing) isOpen() bool { return s.firstOffset != codec.NoOffset }

func (l *Log) standingOf(producerID int64) standing {
	if s, found := l.staged.standings[producerID]; found {
		return s
	}
	p := l.producers.byID[producerID]
	t := p.transactions()
	s := standing{firstOffset: t.firstOffset, markerOffset: t.markerOffset, number: t.marker.Number}
	if p != nil {
		s.epoch = p.epoch
	}
	return s
}

func (s *stagedBatches) stand(producerID int64, next standing) {
	if s.standings == nil {
		s.standings = map[int64]standing{}
	}
	s.standings[producerID] = next
}

// checkProducer is checkSequence with the rules of transactions. Those come first, so
// that a batch which is refused only as NeverStored may be staged as the first.
func (l *Log) checkProducer(b codec.Batch, number int64) (originalOffset int64, duplicate bool, err error) {
	if !b.IsTransactional() && len(l.producers.open)+len(l.staged.standings) == 0 {
		return l.checkSequence(b)
	}
	s := l.standingOf(b.ProducerID())
	if b.ProducerEpoch() < s.epoch {
		return codec.NoOffset, false, staleEpoch(b, s.epoch)
	}
	if originalOffset, duplicate, err = l.checkSequence(b); duplicate {
		return originalOffset, true, nil
	}
	return codec.NoOffset, false, cmp.Or(l.checkTransaction(b, number, s), err)
}

// checkTransaction decides whether b may join the open transaction, or open one.
func (l *Log) checkTransaction(b codec.Batch, number int64, s standing) error {
	id := b.ProducerID()
	switch {
	case !b.IsTransactional() && s.isOpen():
		return errcode.Errorf(errcode.InvalidTransactionState, "producer %d has an open transaction here, and sent a batch that is not transactional; end the transaction first", id)
	case !b.IsTransactional():
		return nil
	case number != 0 && number <= s.number:
		return errcode.Errorf(errcode.InvalidTransactionState, "transaction %d of producer %d ended before this batch could be written", number, id)
	case s.isOpen() && s.epoch == b.ProducerEpoch():
		return nil
	case number == 0:
		return errcode.Errorf(errcode.InvalidTransactionState, "producer %d has no open transaction here in epoch %d; add the partition to a transaction first", id, b.ProducerEpoch())
	case !s.isOpen() && len(l.producers.open)+l.staged.opened >= MaxOpenTransactions:
		return errcode.Errorf(errcode.MustAbort, "the partition has %d open transactions, which is its limit; abort, and try again once others have ended", MaxOpenTransactions)
	}
	return nil
}

// stageAt adds a producer's batch that has passed its checks.
func (l *Log) stageAt(b codec.Batch, baseOffset int64, leaderEpoch int32, number int64) {
	b.Stamp(baseOffset, leaderEpoch)
	l.staged.add(b)
	if !b.IsTransactional() {
		return
	}
	s := l.standingOf(b.ProducerID())
	if !s.isOpen() {
		l.staged.opened++
	} else if s.epoch == b.ProducerEpoch() {
		return
	}
	s.epoch, s.firstOffset, s.number = b.ProducerEpoch(), baseOffset, number-1
	l.staged.stand(b.ProducerID(), s)
}

// keepNumbers notes that all transactions before those just opened have ended. So a late
// marker is told even if its producer was forgotten meanwhile. The caller holds l.mu.
func (l *Log) keepNumbers() {
	for id, s := range l.staged.standings {
		if p := l.producers.byID[id]; p.isOpen() && p.transactional.firstOffset == s.firstOffset {
			p.transactional.marker.Number = s.number
		}
	}
}

// StageMarker is Stage for a codec.MarkerBatch, whose first offset it fills in. A marker
// for a transaction that has ended is a duplicate of the producer's last.
//
// A marker with the number 0 is for an orphan: it ends the transaction that begins at its
// first offset. If that is not open, it is a duplicate at NoOffset.
func (l *Log) StageMarker(b codec.Batch, leaderEpoch int32) (baseOffset int64, duplicate bool, err error) {
	endOffset, err := l.checkEpoch(leaderEpoch)
	if err != nil {
		return codec.NoOffset, false, err
	}
	marker, ok := b.Marker()
	if !ok || marker.ID < 0 || marker.Epoch < 0 {
		return codec.NoOffset, false, errcode.Errorf(errcode.InvalidRequest, "a marker is malformed, or has a negative producer id or epoch")
	}
	s := l.standingOf(marker.ID)
	switch {
	case marker.Number == 0 && (!s.isOpen() || s.firstOffset != marker.FirstOffset):
		return codec.NoOffset, true, nil
	case marker.Number == 0:
		marker.Number = s.number
	// A leader that neither saw the transaction open nor remembers the last marker goes by the epoch.
	case marker.Number <= s.number, s.isOpen() && marker.Epoch < s.epoch:
		return s.markerOffset, true, nil
	}
	marker.FirstOffset = s.firstOffset
	appendTimed := b.HasAppendTime()
	if copy(b, codec.MarkerBatch(marker, b.MaxTimestamp())); appendTimed {
		b.SetAppendTime(b.MaxTimestamp())
	}
	b.Stamp(endOffset, leaderEpoch)
	if l.staged.add(b); s.isOpen() {
		l.staged.opened--
	}
	l.staged.stand(marker.ID, standing{epoch: max(s.epoch, marker.Epoch), firstOffset: codec.NoOffset, markerOffset: endOffset, number: marker.Number})
	return endOffset, false, nil
}

func onlyMarkers(batches [][]byte) bool {
	for _, b := range batches {
		if !codec.Batch(b).IsControl() {
			return false
		}
	}
	return true
}
