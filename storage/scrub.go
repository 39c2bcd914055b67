package storage

import (
	"errors"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/storage/vfs"
)

// Scrub reads the whole log from the disk, past the page cache, and adds what is
// damaged to Holes. It calls pace before each read, and stops if that fails.
func (l *Log) Scrub(pace func(sizeBytes int) error) error {
	var v view
	// A trimmed segment may be a spare that is being written over.
	paceUnlessTrimmed := func(sizeBytes int) error {
		if v.limitOffset <= l.FirstOffset() {
			return errStop
		}
		return pace(sizeBytes)
	}
	open := func(path string) (vfs.File, error) {
		file, err := l.fs.OpenUncached(path)
		if err != nil {
			return nil, err
		}
		return pacedFile{file, paceUnlessTrimmed}, nil
	}
	// What is written meanwhile waits for the next time, or a busy log would have no end.
	for offset, endOffset := l.FirstOffset(), l.EndOffset(); offset < min(endOffset, l.EndOffset()); {
		err := l.viewOf(&v, offset)
		if errors.Is(err, errcode.OffsetOutOfRange) {
			offset = l.FirstOffset()
			continue
		}
		if err == nil {
			err = l.surveyView(&v, open)
		}
		if err != nil && !errors.Is(err, errStop) {
			return withCode(err)
		}
		if !l.currentManifest().voids(v.manifest) {
			offset = v.limitOffset
		}
	}
	return nil
}

type pacedFile struct {
	vfs.File
	pace func(sizeBytes int) error
}

func (f pacedFile) ReadAt(dst []byte, position int64) (int, error) {
	if err := f.pace(len(dst)); err != nil {
		return 0, err
	}
	return f.File.ReadAt(dst, position)
}
