package storage

import (
	"bufio"
	"io"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/storage/vfs"
)

const (
	rewriteBufferBytes = 64 << 10
	// maxRecentEntries bounds the index entries that a rewrite keeps in memory.
	maxRecentEntries = 4096
)

// rewrite is a new file that is to take the place of one or more segments. It is a
// draft until it is whole, since a salvage without a manifest would prefer a torn one to its source.
type rewrite struct {
	log     *Log
	segment segment
	file    vfs.File
	buffer  *bufio.Writer
	// ledger is stored unless the file has holes.
	ledger   *ledger
	hasHoles bool
}

// startRewrite begins an empty successor to first, with the same base and snapshot.
func (l *Log) startRewrite(first *segment) (*rewrite, error) {
	if !l.rewriting.TryRLock() {
		return nil, errOvertaken
	}
	s := first.emptied()
	s.number, s.index, s.gaps = l.takeNumber(), newIndex(), true
	s.firstWriteMillis, s.lastWriteMillis = first.firstWriteMillis, first.lastWriteMillis
	file, err := l.fs.OpenWritable(l.pathOf(s.name() + draftSuffix))
	if err != nil {
		l.rewriting.RUnlock()
		return nil, err
	}
	buffer := bufio.NewWriterSize(io.NewOffsetWriter(file, 0), int(min(rewriteBufferBytes, first.sizeBytes)))
	return &rewrite{log: l, segment: s, file: file, buffer: buffer}, nil
}

// add appends a batch that came from source.
func (r *rewrite) add(b codec.Batch, source *segment) error {
	first := r.segment.sizeBytes == 0
	r.segment.add(b, source.lastWriteMillis)
	r.ledger = r.ledger.with(b, r.segment.baseOffset)
	if first {
		r.segment.firstWriteMillis = source.firstWriteMillis
	}
	if len(r.segment.index.recent) >= maxRecentEntries {
		r.log.flushIndex(&r.segment)
	}
	_, err := r.buffer.Write(b)
	return err
}

// finish makes the file durable, and ready for a manifest to name. It holds no
// descriptor or buffer from then on.
func (r *rewrite) finish() error {
	r.log.flushIndex(&r.segment)
	if r.ledger != nil && !r.hasHoles {
		r.log.storeLedger(&r.segment, r.ledger)
	}
	err := r.buffer.Flush()
	if err == nil {
		err = r.file.Sync()
	}
	if r.release(); err != nil {
		return err
	}
	path := r.log.pathOf(r.segment.name())
	if err := r.log.fs.Rename(path+draftSuffix, path); err != nil {
		return err
	}
	return r.log.fs.SyncDir(r.log.path)
}

func (r *rewrite) release() {
	if r.file != nil {
		_ = r.file.Close() // Whatever is kept was synced.
		r.file, r.buffer, r.ledger = nil, nil, nil
	}
}

// close removes the new files unless a manifest names them, or may do so after
// a failed commit. What it fails to remove, the next open does.
func (r *rewrite) close() {
	defer r.log.rewriting.RUnlock()
	r.release()
	if !r.log.currentManifest().has(&r.segment) && r.log.Failure() == nil {
		_ = r.log.remove(append(r.segment.ownNames(), r.segment.name()+draftSuffix)...)
	}
}
