package storage

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/echolog/echolog/codec"
)

const (
	// maxCopyBytes bounds a RangeCopy, but for a first batch that is larger.
	maxCopyBytes = 1 << 20
	// maxEnds bounds the epochs in a RangeQuery.
	maxEnds = 4096
)

// provenEnds says, for each epoch, how far the log surely follows that epoch's leader.
// The caller holds l.mu.
func (l *Log) provenEnds() []codec.LogEnd {
	ends := make([]codec.LogEnd, len(l.epochs))
	for i, start := range l.epochs {
		end := l.active.endOffset
		if i+1 < len(l.epochs) {
			end = l.epochs[i+1].Offset
			for _, doubt := range l.doubts() {
				if doubt.From <= end && end <= doubt.Until {
					end = doubt.From
				}
			}
		}
		ends[i] = codec.LogEnd{Offset: end, Epoch: start.Epoch}
	}
	return ends
}

// endsAfter returns the ends that a query from an offset needs.
func endsAfter(ends []codec.LogEnd, offset int64) []codec.LogEnd {
	ends = ends[max(0, slices.IndexFunc(ends, func(end codec.LogEnd) bool { return end.Offset > offset })):]
	return ends[:min(len(ends), maxEnds)]
}

// sharedWith returns the offset up to which another log has the same batches. An
// epoch has one leader, so two logs that both reach an offset in it are equal up to there.
func (l *Log) sharedWith(theirs []codec.LogEnd) (m *manifest, sharedEnd int64) {
	l.mu.Lock()
	m, ours := l.manifest, l.provenEnds()
	l.mu.Unlock()
	for _, their := range theirs {
		if i, found := slices.BinarySearchFunc(ours, their.Epoch, func(end codec.LogEnd, epoch int32) int { return int(end.Epoch) - int(epoch) }); found {
			sharedEnd = max(sharedEnd, min(ours[i].Offset, their.Offset))
		}
	}
	return m, sharedEnd
}

// CopyRange serves another replica's repair. It passes over its own holes, and says so in From.
func (l *Log) CopyRange(query codec.RangeQuery) (codec.RangeCopy, error) {
	m, sharedEnd := l.sharedWith(query.Ends)
	if first := m.first().baseOffset; query.From < min(first, query.StartOffset) && min(first, query.Until) <= min(sharedEnd, query.StartOffset) {
		base, err := l.Base()
		if err != nil || base.Offset != first {
			return codec.RangeCopy{}, cmp.Or(err, withCode(errOvertaken))
		}
		return base.StandIns(query, l.now().UnixMilli()), nil
	}
	c, err := l.copyFirstKnown(m, &query, sharedEnd)
	if err != nil {
		return codec.RangeCopy{}, err
	}
	if now := l.currentManifest(); now.voids(m) || now.purgedOffset != m.purgedOffset {
		return codec.RangeCopy{}, withCode(errOvertaken)
	}
	c.Digest = withDigest(0, c.Batches)
	return c, nil
}

// copyFirstKnown passes over values of which this log cannot tell whether the tombstones that
// the asker has purged hid them: those before a hole, or in a log that ends too soon.
func (l *Log) copyFirstKnown(m *manifest, query *codec.RangeQuery, sharedEnd int64) (codec.RangeCopy, error) {
	for from := max(query.From, m.first().baseOffset); ; {
		c := codec.RangeCopy{From: from, Until: min(query.Until, sharedEnd), CleanedOffset: m.cleanOffset(), PurgedOffset: m.purgedOffset}
		err := l.readFirstSound(&c, query.Scrub)
		if err != nil || len(c.Batches) == 0 || query.PurgedOffset <= max(c.From, c.CleanedOffset) {
			return c, err
		}
		if sharedEnd < query.PurgedOffset {
			return codec.RangeCopy{}, nil
		}
		err = l.dropSuperseded(m, &c, query.PurgedOffset, sharedEnd)
		hole, damaged := errors.AsType[*DamageError](err)
		if !damaged {
			return c, err
		}
		if hole.Until <= from {
			return codec.RangeCopy{}, nil
		}
		from = hole.Until
	}
}

// cleanOffset is an offset below which no record supersedes another. Tombstones
// go only after what they hide, also in a log that was copied and never compacted here.
func (m *manifest) cleanOffset() int64 { return max(m.cleanedOffset, m.purgedOffset) }

func allocate(sizeBytes int) []byte { return make([]byte, sizeBytes) }

// readFirstSound narrows c to the first part of it that this log has, and reads that.
func (l *Log) readFirstSound(c *codec.RangeCopy, uncached bool) error {
	for c.From < c.Until {
		data, err := l.read(readRequest{from: c.From, until: c.Until, maxBytes: maxCopyBytes, uncached: uncached}, allocate)
		hole, damaged := errors.AsType[*DamageError](err)
		switch {
		case damaged && hole.Offset <= c.From:
			c.From = hole.Until
		case damaged:
			c.Until = min(c.Until, hole.Offset)
			return nil
		case len(data) == 0:
			return err
		default:
			c.Batches, c.Until = data, endOf(data)
			return nil
		}
	}
	return nil
}

// endOf returns the offset after batches that were checked as they were read.
func endOf(batches []byte) (endOffset int64) {
	_ = eachBatch(batches, func(b codec.Batch) error {
		endOffset = b.NextOffset()
		return nil
	})
	return endOffset
}

// dropSuperseded compacts the copy against this log's records below untilOffset.
func (l *Log) dropSuperseded(m *manifest, c *codec.RangeCopy, untilOffset, sharedEnd int64) error {
	// By hash, since a small compressed batch may hold very large keys.
	latest := map[[sha256.Size]byte]int64{}
	err := eachRecord(c.Batches, func(_ codec.Batch, r *codec.Record) { latest[sha256.Sum256(r.Key)] = codec.NoOffset })
	for from := max(c.From, c.CleanedOffset); err == nil && from < untilOffset; {
		var data []byte
		judge := l.NewJudge()
		if data, err = l.Read(from, sharedEnd, maxCopyBytes, allocate); len(data) == 0 {
			break
		}
		from, err = endOf(data), eachBatch(data, func(b codec.Batch) error {
			if b.BaseOffset() >= untilOffset {
				return nil
			}
			if void, err := judge.isVoid(b); void || err != nil {
				return withCode(err)
			}
			return eachRecord(b, func(_ codec.Batch, r *codec.Record) {
				hash := sha256.Sum256(r.Key)
				if _, copied := latest[hash]; copied && r.Key != nil && r.Offset < untilOffset {
					latest[hash] = r.Offset
				}
			})
		})
	}
	if err != nil {
		return err
	}
	var kept []byte
	judge := Judge{log: l, asRead: m}
	err = eachBatch(c.Batches, func(b codec.Batch) (err error) {
		if b.IsControl() {
			kept = append(kept, b...)
			return nil
		}
		var void bool
		if b.BaseOffset() < untilOffset {
			if void, err = judge.isVoid(b); err != nil {
				return withCode(err)
			}
		}
		left, err := b.Filter(nil, codec.MaxBatchBytes, func(r *codec.Record) bool {
			return !void && (r.Key == nil || r.Offset >= latest[sha256.Sum256(r.Key)])
		})
		if err == nil && left.RecordCount() == 0 {
			left.SetTransactional(false)
		}
		kept = append(kept, left...)
		return err
	})
	c.Batches, c.CleanedOffset = kept, untilOffset
	return err
}

func eachRecord(data []byte, visit func(codec.Batch, *codec.Record)) error {
	records := codec.RecordReader{Reuse: true}
	return eachBatch(data, func(b codec.Batch) error {
		if err := records.Reset(b, codec.MaxBatchBytes); err != nil {
			return err
		}
		for record := new(codec.Record); records.Next(record); {
			visit(b, record)
		}
		return records.Err()
	})
}
