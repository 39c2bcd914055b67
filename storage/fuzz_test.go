package storage

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// fuzzLog returns a closed log that has every kind of file, and its batches.
func fuzzLog(t testing.TB) (*fixture, []codec.Batch) {
	f := newFixture(t, 400)
	for i := range int32(8) {
		b := batchFrom(1, i, int64(i), "k=v")
		b.Stamp(int64(2*i), i/3)
		require.NoError(t, f.StageCopy(b))
	}
	f.put()
	require.NoError(t, f.Trim(1))
	batches := f.batches()
	require.NoError(t, f.Close())
	return f, batches
}

// fuzzFiles replaces one of the files whose name has a suffix, and opens the log.
func fuzzFiles(f *testing.F, suffix string, check func(t *testing.T, log *fixture, original []codec.Batch)) {
	sample, _ := fuzzLog(f)
	for i, path := range sample.files(suffix) {
		data, err := readFile(sample.disk, path)
		require.NoError(f, err)
		f.Add(uint8(i), data)
		f.Add(uint8(i), data[:len(data)/2])
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		log, original := fuzzLog(t)
		paths := log.files(suffix)
		require.NoError(t, writeSynced(log.disk, paths[int(which)%len(paths)], data))
		log.reopen()
		check(t, log, original)
	})
}

func FuzzSegment(f *testing.F) {
	fuzzFiles(f, segmentSuffix, func(t *testing.T, log *fixture, _ []codec.Batch) {
		served, err := readBatches(log.Log, 0, 200)
		require.True(t, err == nil || log.Damage() != nil)
		for _, b := range served {
			require.NoError(t, b.CheckCRC())
		}
		_, err = log.Salvage(true)
		require.NoError(t, err)
		log.restart()
		log.batches()
		require.Nil(t, log.Damage())
	})
}

func FuzzIndex(f *testing.F) {
	fuzzFiles(f, indexSuffix, func(t *testing.T, log *fixture, original []codec.Batch) {
		offset, _, err := log.OffsetForTime(3, math.MaxInt64)
		require.NoError(t, err)
		require.EqualValues(t, 6, offset)
		require.Equal(t, original, log.batches())
	})
}

// FuzzMetadata seals each body, so that it gets past the checksum to the parsers.
func FuzzMetadata(f *testing.F) {
	sample, _ := fuzzLog(f)
	for _, path := range sample.files("") {
		data, err := readFile(sample.disk, path)
		require.NoError(f, err)
		if !strings.HasSuffix(path, segmentSuffix) && !strings.HasSuffix(path, indexSuffix) {
			f.Add(unseal(data, kind(data[4])).Rest())
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sealed := func(k kind) []byte { return finishSeal(append(beginSeal(nil, k, 1), body...)) }
		if m, err := parseManifest(sealed(kindManifest)); err == nil {
			again, err := parseManifest(m.encode())
			require.NoError(t, err)
			require.Equal(t, m, again)
			require.True(t, m.trimmed(math.MaxInt64).has(&m.active))
		}
		if c, err := parseRecoveryPoint(sealed(kindRecoveryPoint)); err == nil {
			again, err := parseRecoveryPoint(c.encode())
			require.NoError(t, err)
			require.Equal(t, c, again)
		}
		n, err := parseBounds(sealed(kindSynced), newManifest())
		require.True(t, isNewer(err) || n.synced.sizeBytes >= 0)
		n, err = parseBounds(slices.Concat(make([]byte, sectorBytes), sealed(kindStart)), newManifest())
		require.True(t, isNewer(err) || n.startOffset >= 0)
		_, _ = parseIdentity(sealed(kindIdentity))
		_, _ = parseManifest(body)
	})
}

func FuzzSnapshot(f *testing.F) {
	sample, _ := fuzzLog(f)
	f.Add(sample.producers.append(nil, 1))
	f.Fuzz(func(t *testing.T, body []byte) {
		log := newFixture(t, 100)
		if err := log.Reset(Base{Offset: 1, Producers: finishSeal(append(beginSeal(nil, kindProducers, 1), body...))}); err != nil {
			require.ErrorIs(t, err, errcode.InvalidRequest)
			return
		}
		expected := log.producers.snapshot()
		log.restart()
		require.Equal(t, expected, log.producers.snapshot())
		_ = log.tryPut(batchFrom(1, 0, 0, "v"))
		log.wait(time.Hour)
	})
}

func FuzzFileName(f *testing.F) {
	for _, name := range []string{fileName(7, 3, segmentSuffix), fileName(7, 3, indexSuffix), fileName(math.MaxInt64, 0, segmentSuffix), "-1-1.log", "1.log", ""} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		baseOffset, number, ok := parseFileName(name, segmentSuffix)
		if !ok {
			return
		}
		require.True(t, strings.HasSuffix(name, segmentSuffix))
		require.GreaterOrEqual(t, min(baseOffset, number), int64(0))
		baseAgain, numberAgain, ok := parseFileName(fileName(baseOffset, number, segmentSuffix), segmentSuffix)
		require.Equal(t, []any{baseOffset, number, true}, []any{baseAgain, numberAgain, ok})
	})
}
