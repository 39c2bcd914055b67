package check

import "slices"

// Verify returns nil if the history and the final logs show no violation. Pass every
// replica's log from offset 0, once all have caught up; or one log, as a consumer read it.
func (h *History) Verify(logs ...Log) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(logs) == 0 {
		return ErrNoLog
	}
	f := &findings{counts: map[error]int{}}
	h.checkOneValuePerOffset(f)
	h.checkConsumers(f)
	sent := h.indexSends(f)
	for i, log := range logs {
		if i > 0 && checkAgreement(f, logs[0], log) {
			continue // it would only repeat the first log's findings
		}
		stored := h.checkContents(f, log, sent)
		h.checkSurvival(f, log.Replica, stored)
	}
	return f.err()
}

func (h *History) checkOneValuePerOffset(f *findings) {
	shown := make(map[int64]string, len(h.acks))
	show := func(r Record) {
		if first, ok := shown[r.Offset]; !ok {
			shown[r.Offset] = r.Value
		} else if first != r.Value {
			f.add(ErrTwoValues, "clients saw %.40q and %.40q at offset %d", first, r.Value, r.Offset)
		}
	}
	for _, ack := range h.acks {
		show(ack)
	}
	for _, r := range h.reads {
		show(r.Record)
	}
}

func (h *History) checkConsumers(f *findings) {
	last := map[string]int64{}
	for _, r := range h.reads {
		if previous, ok := last[r.consumer]; ok && r.Offset != previous+1 {
			f.add(ErrConsumerJumps, "%s got offset %d after %d", r.consumer, r.Offset, previous)
		}
		last[r.consumer] = r.Offset
	}
}

// indexSends returns each value's place in h.sends.
func (h *History) indexSends(f *findings) map[string]int {
	sent := make(map[string]int, len(h.sends))
	for i, s := range h.sends {
		if _, ok := sent[s.value]; ok {
			f.add(ErrAmbiguous, "%.40q", s.value)
		}
		sent[s.value] = i
	}
	return sent
}

// checkContents requires a log to hold only what was sent: once each, in each
// producer's order, at consecutive offsets. It returns each value's offset.
func (h *History) checkContents(f *findings, log Log, sent map[string]int) map[string]int64 {
	stored := make(map[string]int64, len(log.Records))
	latest := map[string]int{} // by producer: the place in h.sends of its last stored value
	var next int64
	for _, r := range log.Records {
		if r.Offset != next {
			f.add(ErrGap, "%s has offset %d where %d belongs", log.Replica, r.Offset, next)
		}
		next = r.Offset + 1

		if first, ok := stored[r.Value]; ok {
			f.add(ErrDuplicated, "%s has %.40q at offsets %d and %d", log.Replica, r.Value, first, r.Offset)
			continue
		}
		stored[r.Value] = r.Offset

		place, ok := sent[r.Value]
		if !ok {
			f.add(ErrNeverSent, "%s has %.40q at offset %d", log.Replica, r.Value, r.Offset)
			continue
		}
		producer := h.sends[place].producer
		if before := latest[producer]; place < before {
			f.add(ErrReordered, "%s has %.40q at offset %d, after %.40q, which %s sent later",
				log.Replica, r.Value, r.Offset, h.sends[before].value, producer)
		}
		latest[producer] = place
	}
	return stored
}

// checkSurvival requires all that was acknowledged or read to be where the client saw it.
func (h *History) checkSurvival(f *findings, replica string, stored map[string]int64) {
	for _, ack := range h.acks {
		if offset, ok := stored[ack.Value]; !ok {
			f.add(ErrLost, "%s lacks %.40q, acknowledged at offset %d", replica, ack.Value, ack.Offset)
		} else if offset != ack.Offset {
			f.add(ErrMoved, "%s has %.40q at offset %d, acknowledged at %d", replica, ack.Value, offset, ack.Offset)
		}
	}
	for _, r := range h.reads {
		if offset, ok := stored[r.Value]; !ok || offset != r.Offset {
			f.add(ErrReadLost, "%s lacks %.40q at offset %d, where %s read it", replica, r.Value, r.Offset, r.consumer)
		}
	}
}

func checkAgreement(f *findings, a, b Log) (agree bool) {
	if slices.Equal(a.Records, b.Records) {
		return true
	}
	for i := range min(len(a.Records), len(b.Records)) {
		if x, y := a.Records[i], b.Records[i]; x != y {
			f.add(ErrDiverged, "%s has %.40q at offset %d in epoch %d, where %s has %.40q at offset %d in epoch %d",
				a.Replica, x.Value, x.Offset, x.LeaderEpoch, b.Replica, y.Value, y.Offset, y.LeaderEpoch)
			return false
		}
	}
	f.add(ErrDiverged, "%s has %d records and %s has %d", a.Replica, len(a.Records), b.Replica, len(b.Records))
	return false
}
