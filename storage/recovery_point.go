package storage

import "time"

const (
	recoveryPointName = "checkpoint"
	// Recovery replays what was written since the last recovery point. Write and Sync write
	// one after maxReplayBytes; Maintain does after quietReplayBytes, and Close always.
	maxReplayBytes   = 32 << 20
	quietReplayBytes = 1 << 20
	// Maintain waits for a pause in the writes, but no longer than this.
	busyRecoveryPointInterval = 10 * time.Second
)

// recoveryPoint is the state of a log at a synced position in its active segment.
// It is a cache: without it, recovery replays the segment from its start.
type recoveryPoint struct {
	era, segmentNumber int64
	extent             extent
	epochs             Epochs
	producers          producers
	ledger             *ledger
}

func (r *recoveryPoint) encode() []byte {
	version := r.producers.version()
	if r.ledger != nil {
		version = withTransactions
	}
	data := r.extent.append(appendFields(beginSeal(nil, kindRecoveryPoint, version), r.era, r.segmentNumber))
	if data = r.producers.append(r.epochs.append(data), version); version == withTransactions {
		data = r.ledger.append(data)
	}
	return finishSeal(data)
}

func parseRecoveryPoint(data []byte) (*recoveryPoint, error) {
	in := unseal(data, kindRecoveryPoint)
	r := &recoveryPoint{era: in.next(), segmentNumber: in.next(), extent: parseExtent(in), epochs: parseEpochs(in), producers: parseProducers(in)}
	if in.version == withTransactions {
		r.ledger = parseLedger(in)
	}
	return r, in.finish()
}

// readRecoveryPoint returns the recovery point within s, or nil. Only a newer one
// is an error, since it may be all that says how much of s is synced.
func (l *Log) readRecoveryPoint(m *manifest, s *segment) (*recoveryPoint, error) {
	data, _, err := readSealed(l.fs, l.pathOf(recoveryPointName))
	if err != nil {
		return nil, nil
	}
	r, err := parseRecoveryPoint(data)
	if isNewer(err) {
		return nil, err
	}
	if err != nil || r.era != m.era || r.segmentNumber != s.number {
		return nil, nil
	}
	return r, nil
}

// saveRecoveryPointIfBehind writes a recovery point if recovery would have at least so
// much to replay. Its batches need not be settled, since the journal is redone first.
func (l *Log) saveRecoveryPointIfBehind(replayBytes int64) {
	if l.halted != nil || l.active.sizeBytes-l.recoveryPointBytes < max(1, replayBytes) {
		return
	}
	// Load may never leave a moment at which all is synced.
	if !l.allSynced() && (l.onSynced == nil || l.AwaitSynced() != nil) {
		return
	}
	flushed := l.active
	l.flushIndex(&flushed)
	l.mu.Lock()
	l.active = flushed
	r := recoveryPoint{l.era, flushed.number, flushed.extent, l.epochs, l.producers, l.ledger}
	l.mu.Unlock()
	// A recovery point that is not written costs only time at the next start.
	data := r.encode()
	_ = writeCached(l.fs, l.pathOf(recoveryPointName), data, 0)
	l.recoveryPointBytes, l.recoveryPointCostBytes = flushed.sizeBytes, int64(len(data))
}

// saveRecoveryPointWhileQuiet writes no more than it saves from being read, however
// many epochs and producers the log has.
func (l *Log) saveRecoveryPointWhileQuiet() {
	l.saveRecoveryPointIfBehind(max(min(quietReplayBytes, l.settings.SegmentBytes/4), l.recoveryPointCostBytes))
}
