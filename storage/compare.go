package storage

import (
	"cmp"
	"errors"
	"hash/crc32"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// withDigest folds in the envelopes of batches, which have their offsets, epochs and
// CRCs. Empty batches are left out, since each replica keeps its own choice of those.
func withDigest(digest uint64, batches []byte) uint64 {
	_ = eachBatch(batches, func(b codec.Batch) error { // They were checked as they were read.
		if b.RecordCount() > 0 {
			digest = mix(withStamps(digest, b), int64(bigEndian.Uint32(b.Envelope()[len(b.Envelope())-crc32.Size:])))
		}
		return nil
	})
	return digest
}

// Compare returns the first offset below committed at which another replica has
// another record, or NoOffset. It passes over what either lacks through damage, a
// trim or compaction, and over a tail that the other has yet to cut. It reads as Scrub does.
func (l *Log) Compare(committed int64, other func(codec.RangeQuery) (codec.RangeCopy, error), pace func(sizeBytes int) error) (int64, error) {
	for from := l.StartOffset(); from < committed; from = max(from, l.StartOffset()) {
		l.mu.Lock()
		m, ends := l.manifest, l.provenEnds()
		l.mu.Unlock()
		query := codec.RangeQuery{From: from, Until: committed, Ends: endsAfter(ends, from), Scrub: true, DigestOnly: true}
		theirs, err := other(query)
		if err != nil || theirs.Until <= max(from, theirs.From) {
			return codec.NoOffset, err
		}
		var digest uint64
		offset, nextOffset := codec.NoOffset, theirs.Until
		err = l.readUncached(theirs.From, theirs.Until, pace, func(data []byte) error {
			digest = withDigest(digest, data)
			return nil
		})
		if err == nil && digest != theirs.Digest {
			query.From, query.Until, query.DigestOnly = theirs.From, theirs.Until, false
			if theirs, err = other(query); err == nil {
				offset, err = l.firstDifference(&theirs, pace)
			}
		}
		switch hole, damaged := errors.AsType[*DamageError](err); {
		case l.currentManifest().voids(m), errors.Is(err, errcode.OffsetOutOfRange) && from < l.StartOffset():
		case damaged:
			from = hole.Until
		case err != nil || offset >= l.StartOffset():
			return offset, err
		default:
			from = nextOffset
		}
	}
	return codec.NoOffset, nil
}

func (l *Log) readUncached(from, until int64, pace func(int) error, visit func(data []byte) error) error {
	for from < until {
		data, err := l.read(readRequest{from: from, until: until, maxBytes: scanWindowBytes, uncached: true}, allocate)
		if err = cmp.Or(err, pace(len(data))); err != nil || len(data) == 0 {
			return err
		}
		if err := visit(data); err != nil {
			return err
		}
		from = endOf(data)
	}
	return nil
}

// fingerprint stands for one record.
type fingerprint struct {
	sum   uint64
	keyed bool
}

// compactable reports whether compaction may have removed a record from one replica.
func compactable(b codec.Batch, r *codec.Record) bool { return r.Key != nil || b.IsTransactional() }

func fingerprintOf(b codec.Batch, r *codec.Record) fingerprint {
	sum := mix(mix(0, int64(b.LeaderEpoch())), r.TimestampMillis)
	add := func(field []byte) { sum = mix(mix(sum, int64(len(field))), int64(crc32.Checksum(field, castagnoli))) }
	add(r.Key)
	add(r.Value)
	for _, header := range r.Headers {
		add(header.Key)
		add(header.Value)
	}
	return fingerprint{sum, compactable(b, r)}
}

// firstDifference goes by records, since compaction changes the batches around them.
func (l *Log) firstDifference(theirs *codec.RangeCopy, pace func(int) error) (int64, error) {
	unmatched := map[int64]fingerprint{}
	err := eachRecord(theirs.Batches, func(b codec.Batch, r *codec.Record) { unmatched[r.Offset] = fingerprintOf(b, r) })
	if err != nil {
		return codec.NoOffset, err
	}
	differing, missing, missingKeyed := int64(maxOffset), int64(maxOffset), int64(maxOffset)
	noteMissing := func(offset int64, keyed bool) {
		if keyed {
			missingKeyed = min(missingKeyed, offset)
		} else {
			missing = min(missing, offset)
		}
	}
	err = l.readUncached(theirs.From, theirs.Until, pace, func(data []byte) error {
		return eachRecord(data, func(b codec.Batch, r *codec.Record) {
			if their, found := unmatched[r.Offset]; !found {
				noteMissing(r.Offset, compactable(b, r))
			} else if their != fingerprintOf(b, r) {
				differing = min(differing, r.Offset)
			}
			delete(unmatched, r.Offset)
		})
	})
	for offset, their := range unmatched {
		noteMissing(offset, their.keyed)
	}
	l.mu.Lock()
	compacted := l.settings.Compact || l.manifest.cleanOffset() > 0 || theirs.CleanedOffset > 0
	l.mu.Unlock()
	if differing = min(differing, missing); !compacted {
		differing = min(differing, missingKeyed)
	}
	if err != nil || differing == maxOffset {
		return codec.NoOffset, err
	}
	return differing, nil
}
