package storage

import (
	"context"
	"math"
	"time"

	"github.com/echolog/echolog/storage/vfs"
)

// A fast writer, or a fast reader of cold data, would wash the page cache out with bytes that
// nobody reads again, and pay for every new page. So a log gives such bytes back, once a window's
// worth has entered the cache since, and no consumer is known to need them. The same pages then go round.
const (
	// What takes washTime to leave the window does no such harm, and is left to the kernel.
	washTime = time.Minute
	// A follower or a mirror's target has no consumers until they move over, and keeps this part of the window for that.
	standbyWindowDivisor = 16
	// From minUncachedBytes on, such a log's writes cost less if they pass the cache by.
	minUncachedBytes = 512 << 10

	// From minStreamedBytes on, any disk reads at about its full rate without a prefetch.
	minStreamedBytes = 2 << 20

	cachedRunBytes = 1 << 20
	maxCachedRuns  = 4096

	prefetchStepBytes = 4 << 20
	maxPrefetches     = 4
)

// cachedRun ends a settled stretch of a segment.
type cachedRun struct {
	baseOffset, number     int64
	endPosition, endOffset int64
	// clockBytes is the directory's cachedBytes, and cachedMillis the time, when the run ended.
	clockBytes, cachedMillis int64
}

// cachedRuns is oldest first, so a run that is not due holds up those behind it.
// To forget one is safe: its pages are then left to the kernel.
type cachedRuns []cachedRun

func (r *cachedRuns) add(run cachedRun) {
	if len(*r) == maxCachedRuns {
		*r = (*r)[1:]
	}
	*r = append(*r, run)
}

func (r *cachedRuns) forgetIfOld(nowMillis int64) {
	if runs := *r; len(runs) > 0 && elapsed(washTime, runs[len(runs)-1].cachedMillis, nowMillis) {
		*r = nil
	}
}

// pageCache is a log's account of its pages. l.mu guards it.
type pageCache struct {
	// The two are apart, so that writes which a consumer has yet to reach do not hold up what it has read.
	written, read cachedRuns
	// standby says that the latest batches came from a leader or a mirror.
	standby bool
	// wantedOffset is the lowest that a consumer is expected to read.
	wantedOffset int64
}

// SetCacheWindow says how many of the latest bytes stay cached for consumers yet to come.
// Unless it is above 0, nothing is evicted. Call it before any log is opened.
func (d *Dir) SetCacheWindow(sizeBytes int64) { d.cacheWindowBytes = sizeBytes }

// ExpectReads says from where on consumers will read the log. With math.MaxInt64, as at first, it has none.
func (l *Log) ExpectReads(fromOffset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cache.wantedOffset = fromOffset
}

// passesCacheBy decides the way of a write of the staged batches.
func (l *Log) passesCacheBy(sizeBytes int64) bool {
	if !l.staged.copied || sizeBytes < minUncachedBytes {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.evicts() && l.cache.wantedOffset == math.MaxInt64
}

// evicts needs l.mu. A compacted log is read again by its compaction.
func (l *Log) evicts() bool { return l.dir.cacheWindowBytes > 0 && !l.settings.Compact }

// noteSettled needs l.mu.
func (l *Log) noteSettled(covers *extent, newBytes int64) {
	clockBytes := l.dir.cachedBytes.Add(newBytes)
	if l.evicts() && covers.sizeBytes/cachedRunBytes != (covers.sizeBytes-newBytes)/cachedRunBytes {
		l.cache.written.add(cachedRun{l.active.baseOffset, l.active.number, covers.sizeBytes, covers.endOffset, clockBytes, covers.lastWriteMillis})
	}
}

// noteColdRead takes a run that lacks its clock and time.
func (l *Log) noteColdRead(run cachedRun) {
	l.mu.Lock()
	defer l.mu.Unlock()
	run.clockBytes, run.cachedMillis = l.dir.cachedBytes.Add(prefetchStepBytes), l.now().UnixMilli()
	if l.evicts() {
		l.cache.read.add(run)
	}
}

// evict gives back the pages of the runs that are due. It begins at their segment's
// start, since the kernel would keep each large page that crosses the edge of a run.
func (l *Log) evict(runs *cachedRuns) {
	for run, due := l.takeDueRun(runs); due; run, due = l.takeDueRun(runs) {
		s := segment{baseOffset: run.baseOffset, number: run.number}
		// The last page stays, or the next write would have to read it.
		l.fs.Evict(l.pathOf(s.name()), run.endPosition&^(minPaddingStep-1))
	}
}

// takeDueRun returns the last due run of the earliest segment that has any.
func (l *Log) takeDueRun(runs *cachedRuns) (last cachedRun, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	windowBytes := l.dir.cacheWindowBytes
	if l.cache.standby && runs == &l.cache.written {
		windowBytes /= standbyWindowDivisor
	}
	for nowMillis := l.now().UnixMilli(); len(*runs) > 0; *runs = (*runs)[1:] {
		switch run := (*runs)[0]; {
		case elapsed(washTime, run.cachedMillis, nowMillis):
		case l.dir.cachedBytes.Load()-run.clockBytes < windowBytes, run.endOffset > l.cache.wantedOffset, due && run.number != last.number:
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
	l.cache.written.forgetIfOld(nowMillis)
	l.cache.read.forgetIfOld(nowMillis)
}

// prefetch has the disk fetch what follows a read, while the reader is busy with that.
// Only a reader that needs the disk evicts: a segment that is all cached has other users.
func (l *Log) prefetch(s *segment, readFrom indexEntry, position int64) {
	sizeBytes := min(2*prefetchStepBytes, s.sizeBytes-position)
	if readFrom.position/prefetchStepBytes == position/prefetchStepBytes || sizeBytes < cachedRunBytes || !l.dir.prefetches.TryAcquire(1) {
		return
	}
	path := l.pathOf(s.name())
	behind := cachedRun{baseOffset: s.baseOffset, number: s.number, endPosition: readFrom.position, endOffset: readFrom.offset}
	go func() {
		defer l.dir.prefetches.Release(1)
		residence := l.fs.Residence(path, position+sizeBytes-1)
		if residence != vfs.Cached { // Advice for cached pages costs nearly as much as reading them.
			l.fs.Prefetch(path, position, sizeBytes)
		}
		if residence == vfs.Cold {
			l.noteColdRead(behind)
			l.evict(&l.cache.read)
		}
	}()
}

// awaitPrefetches is safe beside a read that its caller has given up.
func (d *Dir) awaitPrefetches() {
	_ = d.prefetches.Acquire(context.Background(), maxPrefetches) // That context never ends.
	d.prefetches.Release(maxPrefetches)
}
