package storage

import (
	"errors"
	"time"
)

const (
	// filesPerLog are the active segment and the bounds. All others are open only during a call.
	filesPerLog = 2
	// idleFileTime is how long a log keeps its files open after its last write.
	idleFileTime = 10 * time.Second
)

// LimitOpenFiles says how many files the logs may keep open between writes, all
// together. A log that finds no room opens its files for each group of writes.
func (d *Dir) LimitOpenFiles(files int64) { d.maxOpenFiles.Store(files) }

// openFiles comes before any use of l.file or l.boundsFile.
func (l *Log) openFiles() error {
	if l.file != nil {
		return nil
	}
	boundsFile, err := l.fs.OpenWritable(l.pathOf(boundsName))
	if err != nil {
		return l.failUnlessPassing(err)
	}
	file, err := l.fs.OpenWritable(l.pathOf(l.active.name()))
	if err != nil {
		return l.failUnlessPassing(errors.Join(err, boundsFile.Close()))
	}
	l.dir.openFiles.Add(filesPerLog)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file, l.boundsFile = file, boundsFile
	return nil
}

func (d *Dir) overFileLimit() bool { return d.openFiles.Load() > d.maxOpenFiles.Load() }

// ReleaseFiles closes the log's files if it is idle, or if the logs have more open
// than their limit. Call it after each Write, and with Maintain.
//
// A segment is settled before it is closed: the kernel may forget a failed
// write-back once a file is closed, and the next sync would seem to succeed. The
// bounds need no such care, since a synced position that is lost does no harm.
func (l *Log) ReleaseFiles() {
	if l.file == nil {
		return
	}
	if l.dir.overFileLimit() || elapsed(idleFileTime, l.active.lastWriteMillis, l.now().UnixMilli()) && l.allSettled() {
		_ = l.settle()     // An error is the log's Failure.
		_ = l.closeFiles() // All that counts was synced, or is given up.
	}
}

func (l *Log) closeFiles() error {
	file, boundsFile := l.file, l.boundsFile
	if file == nil {
		return nil
	}
	l.settling.Lock()
	defer l.settling.Unlock()
	l.mu.Lock()
	l.file, l.boundsFile = nil, nil
	l.mu.Unlock()
	l.dir.openFiles.Add(-filesPerLog)
	return errors.Join(file.Close(), boundsFile.Close())
}
