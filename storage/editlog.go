package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// A long log keeps its closed segments and their epochs in an edit log, so that a
// commit writes what has changed and not both lists.
//
//	manifest                        manifest-7.a, and the same in manifest-7.b
//	+-------------------+           +-------------+-------+-------+- - - - - - +
//	| file number: 7    |           | whole lists | edits | edits |  ignored   |
//	| bytes that count -+---------->+-------------+-------+-------+- - - - - - +
//	| the latest edits  |           0      each block is sealed   bytes that count
//	+-------------------+
//
// Replacing the manifest is still the one step that commits. Were the edits all
// there is, a lost last block would look like a torn write, and recovery would
// remove the segments that it names. Here it is damage, and the other copy has it.
const (
	editLogPrefix = manifestName + "-"
	// maxInlineBytes bounds the lists, or else the edits, within the manifest.
	maxInlineBytes = 2 << 10
	// The files are begun anew at this multiple of the lists' size, so that each
	// byte of edits pays for less than one of rewriting.
	maxEditLogGrowth = 3
)

// editLog says where a manifest's lists are stored. It is zero if they are within it.
type editLog struct {
	number, sizeBytes int64
	// latest has the edits that follow those in the files.
	latest []byte

	// closed and epochs are what all edits add up to. A trim is not committed, so
	// the manifest's own lists may have lost their fronts since.
	closed []segment
	epochs Epochs
	// flawed says that one of the files is damaged.
	flawed bool
}

func (e *editLog) fileNames() []string {
	if e.sizeBytes == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s%d.a", editLogPrefix, e.number), fmt.Sprintf("%s%d.b", editLogPrefix, e.number)}
}

// namesNotIn returns the files that e has and other has not.
func (e *editLog) namesNotIn(other *editLog) []string {
	if other.sizeBytes > 0 && other.number == e.number {
		return nil
	}
	return e.fileNames()
}

func isEditLogName(name string) bool {
	stem, prefixed := strings.CutPrefix(name, editLogPrefix)
	suffix := strings.TrimLeft(stem, "0123456789")
	return prefixed && suffix != stem && (suffix == ".a" || suffix == ".b")
}

// record adds the edit that leads to m's lists, if they differ.
func (e *editLog) record(m *manifest) {
	segments, epochs := segmentEdit(e.closed, m.closed), epochEdit(e.epochs, m.epochs)
	e.closed, e.epochs = m.closed, m.epochs
	if !segments.isEmpty() || !epochs.isEmpty() {
		e.latest = appendSegments(segments.appendPlace(slices.Clip(e.latest)), segments.added)
		e.latest = Epochs(epochs.added).append(epochs.appendPlace(e.latest))
	}
}

// replay applies all edits in a body.
func (e *editLog) replay(in *fields) error {
	for !in.Failed() && !in.Done() {
		e.closed = applyEdit(in, e.closed, parseSegments)
		e.epochs = applyEdit(in, e.epochs, parseEpochs)
	}
	return in.finish()
}

// storeLists sets next.edits, and makes durable what that needs. The caller holds l.structure.
func (l *Log) storeLists(next *manifest) error {
	e := &next.edits
	*e = l.manifest.edits
	listBytes := int64(len(next.closed)*segmentFields+len(next.epochs)*epochFields) * fieldBytes
	if listBytes <= maxInlineBytes || sealFormats[kindManifest].At(l.dir.FeatureLevel()) < manifestWithEditLog {
		*e = editLog{}
		return nil
	}
	anew := e.sizeBytes == 0 || e.flawed || e.sizeBytes > maxEditLogGrowth*listBytes
	if anew {
		*e = editLog{number: l.takeNumber()}
	}
	if e.record(next); len(e.latest) <= maxInlineBytes {
		return nil
	}
	block, position := finishSeal(append(beginSeal(nil, kindEdits, 1), e.latest...)), e.sizeBytes
	e.sizeBytes, e.latest = position+int64(len(block)), nil
	// One copy is synced before the other is touched, so a torn write can spoil only one.
	for _, name := range e.fileNames() {
		if err := writeSyncedFrom(l.fs, l.pathOf(name), block, position); err != nil {
			return err
		}
	}
	if anew {
		return l.fs.SyncDir(l.path)
	}
	return nil
}

// loadLists gives a parsed manifest the lists in its edit log, if it has one.
func (l *Log) loadLists(m *manifest) error {
	if m.edits.sizeBytes == 0 {
		return nil
	}
	var copies [2][]byte
	var readErr error
	for i, name := range m.edits.fileNames() {
		data, _, err := readSealed(l.fs, l.pathOf(name))
		if !errors.Is(err, fs.ErrNotExist) {
			readErr = cmp.Or(readErr, err)
		}
		copies[i] = data[:min(int64(len(data)), m.edits.sizeBytes)]
	}
	if err := m.replayEdits(copies); err != nil {
		// A copy that a passing error kept from being read may be sound.
		return cmp.Or(readErr, err)
	}
	return nil
}

// replayEdits takes each block from whichever copy has it whole.
func (m *manifest) replayEdits(copies [2][]byte) error {
	e := &m.edits
	e.flawed = !bytes.Equal(copies[0], copies[1])
	for position := int64(0); position < e.sizeBytes; {
		var in *fields
		for _, data := range copies {
			if in = unseal(data[min(position, int64(len(data))):], kindEdits); !in.Failed() || in.newer != nil {
				break
			}
		}
		position += int64(sealBytes + in.Len())
		if err := e.replay(in); err != nil {
			return err
		}
	}
	if err := e.replay(fieldsOf(e.latest)); err != nil {
		return err
	}
	m.closed, m.epochs = e.closed, e.epochs
	return m.check()
}
