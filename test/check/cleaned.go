package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// The kinds of violation that only a Cleaned finds.
var (
	ErrResurrected = errors.New("deleted or replaced value came back")
	ErrKeyLost     = errors.New("key lost its last value")
)

// Entry is a record with a key. An empty Value is a tombstone.
type Entry struct {
	Offset     int64
	Key, Value string
}

// CleanedLog is all that one replica holds from StartOffset on.
type CleanedLog struct {
	Replica     string
	StartOffset int64
	Entries     []Entry
}

// Cleaned is what clients saw of a partition from which retention, trims or
// compaction remove records. Each record sent must be retried until it is
// acknowledged, so that the acks spell out the whole log. The zero value is
// empty. It is for one goroutine.
type Cleaned struct {
	acknowledged []Entry
	read         []Entry
	trimmed      int64
}

// Acknowledged notes the promise that entry is committed.
func (c *Cleaned) Acknowledged(entry Entry) { c.acknowledged = append(c.acknowledged, entry) }

// Read notes that a consumer was given entry.
func (c *Cleaned) Read(entry Entry) { c.read = append(c.read, entry) }

// Trimmed notes the promise that the records before startOffset are gone.
func (c *Cleaned) Trimmed(startOffset int64) { c.trimmed = max(c.trimmed, startOffset) }

// VerifyRetained requires each log to be the whole history from its start on.
func (c *Cleaned) VerifyRetained(logs ...CleanedLog) error {
	return c.verify(logs, func(whole []Entry, log CleanedLog) error {
		if log.StartOffset < c.trimmed {
			return fmt.Errorf("%w: %s starts at %d after a trim to %d", ErrResurrected, log.Replica, log.StartOffset, c.trimmed)
		}
		if log.StartOffset > int64(len(whole)) || !slices.Equal(log.Entries, whole[log.StartOffset:]) {
			return fmt.Errorf("%w: %s has %d of the records from %d to %d", ErrLost, log.Replica, len(log.Entries), log.StartOffset, len(whole))
		}
		return nil
	})
}

// VerifyCompacted requires each log to leave every key as the whole history does.
func (c *Cleaned) VerifyCompacted(logs ...CleanedLog) error {
	return c.verify(logs, compareKeys)
}

// VerifyCompactedAndRetained requires the same of the history from each log's start on.
func (c *Cleaned) VerifyCompactedAndRetained(logs ...CleanedLog) error {
	return c.verify(logs, func(whole []Entry, log CleanedLog) error {
		return compareKeys(whole[min(log.StartOffset, int64(len(whole))):], log)
	})
}

func compareKeys(history []Entry, log CleanedLog) error {
	want, got := lastValues(history), lastValues(log.Entries)
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if got[key] == want[key] {
			continue
		}
		kind := ErrResurrected
		if got[key] == "" {
			kind = ErrKeyLost
		}
		return fmt.Errorf("%w: on %s, key %q is %q and not %q", kind, log.Replica, key, got[key], want[key])
	}
	return nil
}

func lastValues(entries []Entry) map[string]string {
	values := make(map[string]string)
	for _, entry := range entries {
		values[entry.Key] = entry.Value
	}
	return values
}

func (c *Cleaned) verify(logs []CleanedLog, rule func(whole []Entry, log CleanedLog) error) error {
	if len(logs) == 0 {
		return ErrNoLog
	}
	whole := slices.SortedFunc(slices.Values(c.acknowledged), func(a, b Entry) int { return int(a.Offset - b.Offset) })
	for i, entry := range whole {
		if entry.Offset != int64(i) {
			return fmt.Errorf("%w: ack number %d is for offset %d", ErrGap, i, entry.Offset)
		}
	}
	errs := []error{agree(whole, "a consumer", c.read)}
	for _, log := range logs {
		errs = append(errs, agree(whole, log.Replica, log.Entries), rule(whole, log))
	}
	return errors.Join(errs...)
}

func agree(whole []Entry, who string, entries []Entry) error {
	for _, entry := range entries {
		if entry.Offset >= int64(len(whole)) || entry != whole[entry.Offset] {
			return fmt.Errorf("%w: %s has %+v, which was not acknowledged there", ErrTwoValues, who, entry)
		}
	}
	return nil
}
