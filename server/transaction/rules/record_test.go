package rules

import (
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/feature"
)

// sampleLog is the history that the samples in testdata were written by.
func sampleLog(t testing.TB) []Record {
	w := newWorld(t)
	w.ok(initOf("gone", nil))
	w.pass(IDRetention)
	p := w.start()
	w.ok(add(p, p0, p1))
	p = w.ok(commit(p)).Producer
	w.mark(p1)
	w.ok(add(p, p0, group))
	w.held(add(w.ok(abort(p)).Producer, p0))
	return w.log
}

// storedSample reads lines of a key and, unless it is a tombstone, a value.
func storedSample(t testing.TB, version int) (records []Record) {
	text, err := os.ReadFile(fmt.Sprintf("testdata/records-v%d.txt", version))
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		var parts [2][]byte
		for i, field := range strings.Fields(line) {
			parts[i], err = hex.DecodeString(field)
			require.NoError(t, err)
		}
		records = append(records, Record{parts[0], parts[1]})
	}
	return records
}

func TestRecordsKeepTheirBytes(t *testing.T) {
	var written strings.Builder
	for _, record := range sampleLog(t) {
		fmt.Fprintln(&written, strings.TrimSpace(fmt.Sprintf("%x %x", record.Key, record.Value)))
	}
	require.Equal(t, storedSample(t, idFormat.Newest()), sampleLog(t), "this release writes:\n%s", &written)
}

func TestTheSampleIsRestored(t *testing.T) {
	for version := 1; version <= idFormat.Newest(); version++ {
		w := newWorld(t)
		w.log, w.now = storedSample(t, version), w.now.Add(IDRetention)
		w.failOver()
		require.Len(t, w.List(), 1)
		require.Equal(t, "PrepareAbort", w.state())
		require.Equal(t, w.log[len(w.log)-1], w.ids["a"].record())
	}
}

func TestNewerAndDamagedRecordsAreRefused(t *testing.T) {
	log := storedSample(t, idFormat.Newest())
	last := log[len(log)-1]
	require.ErrorIs(t, NewShard(testMaxTimeout).Restore(Record{Key: appendNumbers(nil, kindID+1)}), feature.ErrNewer)
	require.ErrorIs(t, NewShard(testMaxTimeout).Restore(Record{last.Key, appendNumbers(nil, 3)}), feature.ErrNewer)
	for size := range len(last.Value) {
		require.Error(t, NewShard(testMaxTimeout).Restore(Record{last.Key, last.Value[:size]}))
	}
}

func FuzzRestore(f *testing.F) {
	for _, record := range storedSample(f, idFormat.Newest()) {
		f.Add(record.Key, record.Value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		w := newWorld(t)
		if w.Restore(Record{key, value}) != nil {
			return
		}
		w.send(Resume{})
		w.pass(testMaxTimeout)
		for _, h := range w.ids {
			require.Equal(t, h.record(), restored(t, []Record{h.record()}).ids[h.name].record())
		}
	})
}
