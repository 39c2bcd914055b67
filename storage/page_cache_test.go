package storage

import (
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/storage/vfs"
)

// advised notes how far each file was evicted, and how much was prefetched.
type advised struct {
	vfs.FS
	mu              sync.Mutex
	evicted         map[string]int64
	prefetchedBytes int64
	uncachedReads   int
	residence       vfs.Residence
}

func (a *advised) Evict(path string, endPosition int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.evicted[path] = endPosition
}

func (a *advised) Prefetch(_ string, _, sizeBytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prefetchedBytes += sizeBytes
}

func (a *advised) Residence(string, int64) vfs.Residence { return a.residence }

func (a *advised) OpenUncached(path string) (vfs.File, error) {
	a.uncachedReads++
	return a.FS.OpenUncached(path)
}

func (a *advised) evictedMebibytes() (total int64) {
	for _, endPosition := range a.evicted {
		total += endPosition >> 20
	}
	return total
}

func newAdvised(t *testing.T, segmentBytes, windowBytes int64) (*fixture, *advised) {
	f := newFixture(t, segmentBytes)
	a := &advised{FS: f.disk, evicted: map[string]int64{}}
	f.disk.Kill()
	require.NoError(t, f.open(a))
	f.dir.SetCacheWindow(windowBytes)
	f.SyncInBackground(func() {})
	return f, a
}

func (f *fixture) writeMebibyte() {
	_, _, err := f.Stage(batchOf(string(make([]byte, 1<<20))), 0)
	require.NoError(f.t, err)
	require.NoError(f.t, f.Write())
	f.dir.background.Wait()
}

func TestAFastWriterEvictsOnlyWhatNobodyIsExpectedToRead(t *testing.T) {
	const nobody = math.MaxInt64
	for name, c := range map[string]struct {
		windowBytes, wantedOffset, evictedMebibytes int64
		follows, slow, compact                      bool
	}{
		"no consumer":       {windowBytes: 3 << 20, wantedOffset: nobody, evictedMebibytes: 7},
		"a slow consumer":   {windowBytes: 3 << 20, wantedOffset: 2, evictedMebibytes: 2},
		"a follower":        {windowBytes: 16 << 20, wantedOffset: nobody, follows: true, evictedMebibytes: 9},
		"within the window": {windowBytes: 16 << 20, wantedOffset: nobody},
		"a slow writer":     {windowBytes: 3 << 20, wantedOffset: nobody, slow: true},
		"a compacted topic": {windowBytes: 3 << 20, wantedOffset: nobody, compact: true},
		"no window":         {windowBytes: -1, wantedOffset: nobody},
	} {
		t.Run(name, func(t *testing.T) {
			f, advice := newAdvised(t, 5<<20, c.windowBytes)
			f.configure(func(s *settings.Values) { s.Compact = c.compact })
			f.ExpectReads(c.wantedOffset)
			for range 10 {
				f.staged.copied = c.follows
				if f.writeMebibyte(); c.slow {
					f.wait(washTime / 2)
				}
			}
			require.Equal(t, c.evictedMebibytes, advice.evictedMebibytes())
		})
	}
}

func TestAReaderFarBehindHasTheRestPrefetched(t *testing.T) {
	f, advice := newAdvised(t, 1<<30, 0)
	for range 7 {
		f.writeMebibyte()
	}
	require.Len(t, f.batches(), 7)
	f.dir.awaitPrefetches()
	require.EqualValues(t, 3, advice.prefetchedBytes>>20)
}

func TestOnlyALargeColdReadAheadPassesTheCacheBy(t *testing.T) {
	for name, c := range map[string]struct {
		windowBytes            int64
		batches, uncachedReads int
		cached                 bool
	}{
		"large and cold": {windowBytes: 8 << 20, batches: 5, uncachedReads: 1},
		"cached":         {windowBytes: 8 << 20, batches: 5, cached: true},
		"small":          {windowBytes: 8 << 20, batches: 1},
		"no window":      {batches: 5},
	} {
		f, advice := newAdvised(t, 1<<30, c.windowBytes)
		for range 8 {
			f.writeMebibyte()
		}
		advice.residence = map[bool]vfs.Residence{true: vfs.Cached, false: vfs.Cold}[c.cached]
		data, err := f.ReadAhead(0, int64(c.batches), math.MaxInt32, allocate)
		require.NoError(t, err)
		require.EqualValues(t, c.batches, endOf(data), name)
		f.dir.awaitPrefetches()
		require.Equal(t, c.uncachedReads, advice.uncachedReads, name)
		require.Equal(t, name == "no window", advice.prefetchedBytes > 0, name)
	}
}

func TestOnlyAFastReaderOfColdDataEvicts(t *testing.T) {
	const nobody = math.MaxInt64
	for name, c := range map[string]struct {
		windowBytes, wantedOffset, evictedMebibytes int64
		cached, slow                                bool
	}{
		"cold data":         {windowBytes: 8 << 20, wantedOffset: nobody, evictedMebibytes: 11},
		"a slower consumer": {windowBytes: 8 << 20, wantedOffset: 8, evictedMebibytes: 7},
		"cached data":       {windowBytes: 8 << 20, wantedOffset: nobody, cached: true},
		"within the window": {windowBytes: 20 << 20, wantedOffset: nobody},
		"a slow reader":     {windowBytes: 8 << 20, wantedOffset: nobody, slow: true},
	} {
		t.Run(name, func(t *testing.T) {
			const batches = 22
			f, advice := newAdvised(t, 1<<30, c.windowBytes)
			f.ExpectReads(0)
			for range batches {
				f.writeMebibyte()
			}
			advice.residence = map[bool]vfs.Residence{true: vfs.Cached, false: vfs.Cold}[c.cached]
			f.ExpectReads(c.wantedOffset)
			for offset := range int64(batches) {
				_, err := f.Read(offset, batches, 1, func(sizeBytes int) []byte { return make([]byte, sizeBytes) })
				require.NoError(t, err)
				if f.dir.awaitPrefetches(); c.slow {
					f.wait(washTime / 4)
				}
			}
			require.Equal(t, c.evictedMebibytes, advice.evictedMebibytes())
		})
	}
}

func TestAMirrorsTargetKeepsLittleCachedUntilAProducerWrites(t *testing.T) {
	f, advice := newAdvised(t, 5<<20, 16<<20)
	f.ExpectReads(math.MaxInt64)
	for from := int64(0); from < 100; from += 10 {
		require.NoError(t, f.stageMirrored(from, string(make([]byte, 1<<20))))
		require.NoError(t, f.Write())
		f.dir.background.Wait()
	}
	require.EqualValues(t, 9, advice.evictedMebibytes())
	for range 10 {
		f.writeMebibyte()
	}
	require.EqualValues(t, 9, advice.evictedMebibytes())
}

// uncachedWrites counts what is written to a file past the page cache.
type uncachedWrites struct {
	vfs.File
	count int
}

func (f *uncachedWrites) WriteUncachedAt(parts [][]byte, position int64) error {
	f.count++
	return f.File.WriteUncachedAt(parts, position)
}

func TestOnlyLargeCopiesThatNobodyReadsPassThePageCacheBy(t *testing.T) {
	for name, c := range map[string]struct {
		produced, small, read, noWindow bool
		want                            int
	}{
		"a copy":             {want: 1},
		"a producer's batch": {produced: true},
		"a small copy":       {small: true},
		"with a consumer":    {read: true},
		"with no window":     {noWindow: true},
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := newAdvised(t, 5<<20, 16<<20)
			f.writeMebibyte()
			file, b := &uncachedWrites{File: f.file}, batchOf(string(make([]byte, minUncachedBytes)))
			if f.file = file; c.small {
				b = batchOf("small")
			}
			if c.read {
				f.ExpectReads(0)
			}
			if c.noWindow {
				f.dir.SetCacheWindow(-1)
			}
			if b.Stamp(f.EndOffset(), 0); c.produced {
				_, _, err := f.Stage(b, 0)
				require.NoError(t, err)
			} else {
				require.NoError(t, f.StageCopy(b))
			}
			require.NoError(t, f.Write())
			require.NoError(t, f.AwaitSynced())
			require.Equal(t, c.want, file.count)
			require.Len(t, f.batches(), 2)
		})
	}
}
