package storage

import (
	"context"
	"time"
)

// A fast writer would wash the page cache out with bytes that nobody reads, and pay for
// every new page. So a log gives back what it has settled, once the broker has written a
// window's worth since, and no consumer is known to need it. The same pages then go round.
const (
	// What takes washTime to leave the window does no such harm, and is left to the kernel.
	washTime = time.Minute
	// Nobody reads a follower, which keeps this part of the window for the case that it leads soon.
	followerWindowDivisor = 16

	cachedRunBytes = 1 << 20
	maxCachedRuns  = 4096

	prefetchStepBytes = 4 << 20
	maxPrefetches     = 4
)

// cachedRun ends a settled stretch of a segment.
type cachedRun struct {
	baseOffset, number     int64
	endPosition, endOffset int64
	// clockBytes is the directory's settledBytes, and settledMillis the time, when the run ended.
	clockBytes, settledMillis int64
}

// pageCache is a log's account of its pages. l.mu guards it.
type pageCache struct {
	// runs is oldest first. To forget one is safe, since evicting a later one includes it.
	runs    []cachedRun
	follows bool
	// wantedOffset is the lowest that a consumer is expected to read.
	wantedOffset int64
}

// SetCacheWindow says how many of the latest bytes stay cached for consumers yet to come.
// Unless it is above 0, nothing is evicted. Call it before any log is opened.
func (d *Dir) SetCacheWindow(sizeBytes int64) { d.cacheWindowBytes = sizeBytes }

// ExpectReads says whether the log is a follower's, and from where on consumers will read it.
func (l *Log) ExpectReads(follows bool, fromOffset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cache.follows, l.cache.wantedOffset = follows, fromOffset
}

// noteSettled needs l.mu. A compacted log is read again by its compaction.
func (l *Log) noteSettled(covers *extent, newBytes int64) {
	clockBytes := l.dir.settledBytes.Add(newBytes)
	if l.dir.cacheWindowBytes <= 0 || l.settings.Compact || covers.sizeBytes/cachedRunBytes == (covers.sizeBytes-newBytes)/cachedRunBytes {
		return
	}
	if len(l.cache.runs) == maxCachedRuns {
		l.cache.runs = l.cache.runs[1:]
	}
	l.cache.runs = append(l.cache.runs, cachedRun{l.active.baseOffset, l.active.number, covers.sizeBytes, covers.endOffset, clockBytes, covers.lastWriteMillis})
}

// evict gives back the pages that are due.
func (l *Log) evict() {
	for run, due := l.takeDueRun(); due; run, due = l.takeDueRun() {
		s := segment{baseOffset: run.baseOffset, number: run.number}
		// The last page stays, or the next write would have to read it.
		l.fs.Evict(l.pathOf(s.name()), run.endPosition&^(minPaddingStep-1))
	}
}

// takeDueRun returns the last due run of the earliest segment that has any.
func (l *Log) takeDueRun() (last cachedRun, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, windowBytes := &l.cache, l.dir.cacheWindowBytes
	if c.follows {
		windowBytes /= followerWindowDivisor
	}
	for ; len(c.runs) > 0; c.runs = c.runs[1:] {
		switch run := c.runs[0]; {
		case elapsed(washTime, run.settledMillis, l.active.lastWriteMillis):
		case l.dir.settledBytes.Load()-run.clockBytes < windowBytes, run.endOffset > c.wantedOffset, due && run.number != last.number:
			return last, due
		default:
			last, due = run, true
		}
	}
	return last, due
}

func (l *Log) forgetOldRuns(nowMillis int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if runs := l.cache.runs; len(runs) > 0 && elapsed(washTime, runs[len(runs)-1].settledMillis, nowMillis) {
		l.cache.runs = nil
	}
}

// prefetch has the disk fetch what follows a read, while the reader is busy with that.
func (l *Log) prefetch(s *segment, readFrom, position int64) {
	sizeBytes := min(2*prefetchStepBytes, s.sizeBytes-position)
	if readFrom/prefetchStepBytes == position/prefetchStepBytes || sizeBytes < cachedRunBytes || !l.dir.prefetches.TryAcquire(1) {
		return
	}
	path := l.pathOf(s.name())
	go func() {
		defer l.dir.prefetches.Release(1)
		l.fs.Prefetch(path, position, sizeBytes)
	}()
}

// awaitPrefetches is safe beside a read that its caller has given up.
func (d *Dir) awaitPrefetches() {
	_ = d.prefetches.Acquire(context.Background(), maxPrefetches) // That context never ends.
	d.prefetches.Release(maxPrefetches)
}
