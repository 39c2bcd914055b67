package storage

import "time"

// Dirty pages are sent to the disk before any sync asks for them. After a large write that keeps the
// disk busy. And what the journal has synced must not pile up: the kernel, or anybody's sync
// command, would write it all at once, and the journal's rounds would wait behind that.
const (
	largeWriteBytes = 512 << 10
	// Small writes go once they add up to writeStepBytes, or to minWriteBackBytes after writeBackPause.
	minWriteBackBytes = 256 << 10
	writeBackPause    = time.Second
)

// writeBackIfDue follows a write of so many bytes.
func (l *Log) writeBackIfDue(sizeBytes, nowMillis int64) {
	// The next writes change the pages of the padding's last step again.
	step := int64(maxPaddingStep)
	if sizeBytes >= largeWriteBytes {
		step = minPaddingStep
	} else if l.dir.journal.load.heavy.Load() {
		return
	}
	end := l.active.sizeBytes / step * step
	if end-l.writtenBackBytes < minWriteBackBytes {
		return
	}
	l.mu.Lock()
	l.writtenBackBytes = max(l.writtenBackBytes, l.settledBytes&^(minPaddingStep-1))
	l.mu.Unlock()
	dirtyBytes := end - l.writtenBackBytes
	waited := dirtyBytes >= minWriteBackBytes && elapsed(writeBackPause, l.writtenBackMillis, nowMillis)
	if dirtyBytes > 0 && sizeBytes >= largeWriteBytes || dirtyBytes >= writeStepBytes || waited {
		l.file.WriteBack(l.writtenBackBytes, dirtyBytes)
		l.writtenBackBytes, l.writtenBackMillis = end, nowMillis
	}
}
