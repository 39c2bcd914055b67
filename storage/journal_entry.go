package storage

import (
	"bytes"

	"github.com/echolog/echolog/codec"
)

// The journal is a stream of sealed entries, of two kinds. Each stands alone, so
// damage to one costs no other.
//
//	+------+------+-----------+-----+---------+----------+-------+
//	| seal | salt | partition | era | segment | position | batch |   a batch, and its place
//	| seal | salt | partition | era | segment | extent           |   a confirmation
//	+------+------+-----------+-----+---------+------------------+
//
// A confirmation follows in a later round, and says that the segment was synced that
// far. It is what tells a batch that is damaged from one that was never synced.
//
// Within an era, no place in a segment is written twice. So an entry is either true
// or void, whatever its age, and a file can be written over without being cleared.
// The salt is random, so no record's payload can pass for an entry.
const (
	entryKeyBytes     = sealBytes + len(codec.TopicID{}) + 4*fieldBytes
	batchEntryBytes   = entryKeyBytes + fieldBytes
	confirmationBytes = entryKeyBytes + extentFields*fieldBytes
)

// segmentKey names a segment in one era of its log.
type segmentKey struct {
	partition   codec.PartitionID
	era, number int64
}

// journalEntry is a confirmation if it has no batch.
type journalEntry struct {
	key       segmentKey
	position  int64
	batch     []byte
	confirmed extent
	sizeBytes int
}

// beginEntry starts an entry in the spare capacity of dst.
func beginEntry(dst []byte, k kind, salt int64, key *segmentKey) []byte {
	entry := append(appendFields(beginSeal(dst[len(dst):], k, 1), salt), key.partition.Topic[:]...)
	return appendFields(entry, int64(key.partition.Index), key.era, key.number)
}

func appendBatchEntry(dst []byte, salt int64, key *segmentKey, position int64, batch []byte) []byte {
	entry := appendFields(beginEntry(dst, kindJournaled, salt, key), position)
	return append(dst, finishSeal(append(entry, batch...))...)
}

func appendConfirmation(dst []byte, salt int64, key *segmentKey, synced *extent) []byte {
	return append(dst, finishSeal(synced.append(beginEntry(dst, kindConfirmed, salt, key)))...)
}

// parseEntry reads the entry with which data begins. The batch is a view of data.
func parseEntry(data []byte) (entry journalEntry, err error) {
	k := kindJournaled
	if len(data) > sealKindAt && kind(data[sealKindAt]) == kindConfirmed {
		k = kindConfirmed
	}
	in := unseal(data, k)
	in.next() // The salt has led here.
	copy(entry.key.partition.Topic[:], in.Take(len(codec.TopicID{})))
	entry.key.partition.Index, entry.key.era, entry.key.number = int32(in.next()), in.next(), in.next()
	if k == kindConfirmed {
		entry.confirmed, entry.sizeBytes = parseExtent(in), confirmationBytes
	} else {
		entry.position, entry.batch = in.next(), in.Rest()
		entry.sizeBytes = batchEntryBytes + len(entry.batch)
		in.Require(entry.position >= 0 && len(entry.batch) > 0)
	}
	return entry, in.finish()
}

// eachEntry visits the sound entries of a file. It fails only at a newer one.
func eachEntry(data []byte, salt int64, visit func(at int, entry *journalEntry)) error {
	marker := appendFields(nil, salt)
	for at := 0; at+sealBytes < len(data); {
		distance := bytes.Index(data[at+sealBytes:], marker)
		if distance < 0 {
			break
		}
		at += distance
		switch entry, err := parseEntry(data[at:]); {
		case isNewer(err):
			return err
		case err != nil:
			at++
		default:
			visit(at, &entry)
			at += entry.sizeBytes
		}
	}
	return nil
}
