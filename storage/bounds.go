package storage

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"

	"github.com/echolog/echolog/internal/errcode"
)

// The bounds file is overwritten in place, so it works on a full disk. Each bound
// has a sector to itself, and counts only in the era that it names.
//
//	0               512            1024
//	+---------------+--------------+--------------------+
//	| synced extent | start offset | start offset again |
//	+---------------+--------------+--------------------+
const (
	boundsName  = "notes"
	sectorBytes = 512
	boundsBytes = 3 * sectorBytes

	syncedBoundBytes = sealBytes + (2+extentFields)*fieldBytes
)

// bounds is what the bounds file adds to a manifest.
type bounds struct {
	synced      extent
	startOffset int64
	// These are the highest in any bound, whatever its era.
	latestEra, trimmedOffset int64
	// startsDiffer says that a trim was cut short, and may not be durable.
	startsDiffer bool
}

// parseBounds passes over a damaged bound, and fails only at a newer one.
func parseBounds(data []byte, m *manifest) (bounds, error) {
	data = append(data, make([]byte, max(0, boundsBytes-len(data)))...)
	found := bounds{synced: m.active.extent, startOffset: m.startOffset}
	found.startsDiffer = !bytes.Equal(data[sectorBytes:2*sectorBytes], data[2*sectorBytes:boundsBytes])
	in := unseal(data, kindSynced)
	newer := in.newer
	if era, number, synced := in.next(), in.next(), parseExtent(in); in.finish() == nil {
		found.latestEra = era
		if era == m.era && number == m.active.number && synced.sizeBytes > found.synced.sizeBytes {
			found.synced = synced
		}
	}
	for position := sectorBytes; position < boundsBytes; position += sectorBytes {
		in := unseal(data[position:], kindStart)
		newer = cmp.Or(newer, in.newer)
		if era, startOffset := in.next(), in.next(); in.finish() == nil {
			found.latestEra, found.trimmedOffset = max(found.latestEra, era), max(found.trimmedOffset, startOffset)
			if era == m.era {
				found.startOffset = max(found.startOffset, startOffset)
			}
		}
	}
	return found, newer
}

func (l *Log) readBounds(m *manifest) (bounds, error) {
	data, unreadable, err := readSealed(l.fs, l.pathOf(boundsName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return bounds{}, err
	}
	if l.rescuedBounds = nil; unreadable {
		l.rescuedBounds = make([]byte, boundsBytes)
		copy(l.rescuedBounds, data)
	}
	return parseBounds(data, m)
}

// replaceUnreadableBounds moves the bounds to a new file. A write in place would
// fail, since the kernel first reads the rest of the page.
func (l *Log) replaceUnreadableBounds() error {
	if l.rescuedBounds == nil {
		return nil
	}
	// A full disk must not keep a log from being read.
	if err := replaceFile(l.fs, l.pathOf(boundsName), l.rescuedBounds); !errors.Is(withCode(err), errcode.DiskFull) {
		return err
	}
	return nil
}

// reserveBounds gives the file its blocks before the log holds anything.
func (l *Log) reserveBounds() error {
	sizeBytes, err := l.boundsFile.Size()
	if err != nil || sizeBytes >= boundsBytes {
		return err
	}
	return l.boundsFile.Allocate(sizeBytes, boundsBytes-sizeBytes)
}

// storeSyncedBound records that the active segment is synced. The bound is flushed
// lazily: whichever one survives is a true lower bound.
func (l *Log) storeSyncedBound(era, segmentNumber int64, synced extent) error {
	bound := appendFields(beginSeal(l.boundScratch[:], kindSynced, 1), era, segmentNumber)
	_, err := l.boundsFile.WriteAt(finishSeal(synced.append(bound)), 0)
	l.boundsDirty.Store(true)
	return err
}

// storeStartBound makes a start offset durable. Only one copy is ever in flight.
func (l *Log) storeStartBound(startOffset int64) error {
	bound := make([]byte, sectorBytes)
	finishSeal(appendFields(beginSeal(bound, kindStart, 1), l.era, startOffset))
	for position := int64(sectorBytes); position < boundsBytes; position += sectorBytes {
		if _, err := l.boundsFile.WriteAt(bound, position); err != nil {
			return l.failUnlessPassing(err)
		}
		if err := l.flushBounds(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) flushBounds() error {
	if err := l.openFiles(); err != nil {
		return err
	}
	l.boundsDirty.Store(false)
	return l.fail(l.boundsFile.Sync())
}
