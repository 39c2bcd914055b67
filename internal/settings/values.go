package settings

import (
	"time"

	"github.com/echolog/echolog/internal/feature"
)

// Unlimited is the value of a retention setting that removes nothing.
const Unlimited = -1

// Values are a topic's settings in force.
type Values struct {
	MinISR int32 `json:"min_isr"`
	// Compact keeps each key's last value. It takes the place of retention, unless AlsoDelete is set.
	Compact        bool          `json:"compact"`
	RetentionTime  time.Duration `json:"retention_ns"`
	RetentionBytes int64         `json:"retention_bytes"`
	SegmentBytes   int64         `json:"segment_bytes"`
	// SegmentTime is the age at which a segment is closed, and so can be compacted.
	SegmentTime time.Duration `json:"segment_ns"`
	// TombstoneTime is how long a tombstone stays for consumers to see.
	TombstoneTime time.Duration `json:"tombstone_ns"`
	// MaxBatchBytes bounds a batch as sent.
	MaxBatchBytes int32 `json:"max_batch_bytes"`

	// The rest need feature level 2. Their zero values are what the first release does.

	// AlsoDelete applies retention to a compacted topic.
	AlsoDelete bool `json:"also_delete,omitempty"`
	// KeepAll turns retention off for a topic that is not compacted.
	KeepAll bool `json:"keep_all,omitempty"`
	// MinCompactionLag is how long compaction leaves a record alone, and the values that it hides.
	MinCompactionLag time.Duration `json:"min_compaction_lag_ns,omitempty"`
	// MaxCompactionLag is how long a record may wait for its segment to be closed and compacted.
	MaxCompactionLag Bound `json:"max_compaction_lag,omitzero"`
	// LogAppendTime has the leader give each batch its own time, in place of the producer's.
	LogAppendTime bool `json:"log_append_time,omitempty"`
	// TimestampBefore and TimestampAfter bound how far a producer's timestamp may lie behind
	// and ahead of the leader's clock. They do not apply with LogAppendTime.
	TimestampBefore Bound `json:"timestamp_before,omitzero"`
	TimestampAfter  Bound `json:"timestamp_after,omitzero"`
	// MirrorOf names the source whose batches a mirror may append.
	MirrorOf string `json:"mirror_of,omitempty"`
	// Stated is only reported back. The fields above are what is in force.
	Stated Stated `json:"stated,omitempty"`
}

// Deletes reports whether RetentionTime and RetentionBytes apply.
func (v Values) Deletes() bool { return v.AlsoDelete || !v.Compact && !v.KeepAll }

// Level returns the feature level from which v may be stored.
func (v Values) Level() feature.Level {
	if v == v.ForLevel1() {
		return feature.Level1
	}
	return feature.Level2
}

// ForLevel1 returns the nearest settings that the first release reads.
func (v Values) ForLevel1() Values {
	if v.KeepAll {
		v.RetentionTime, v.RetentionBytes = Unlimited, Unlimited
	}
	return Values{
		MinISR: v.MinISR, Compact: v.Compact, RetentionTime: v.RetentionTime, RetentionBytes: v.RetentionBytes,
		SegmentBytes: v.SegmentBytes, SegmentTime: v.SegmentTime, TombstoneTime: v.TombstoneTime, MaxBatchBytes: v.MaxBatchBytes,
	}
}

// At returns v as a cluster at some level stores it, or an error if a setting
// would not be in force there. Below level 2, what was stated is not kept.
func (v Values) At(level feature.Level) (Values, error) {
	if level >= feature.Level2 {
		return v, nil
	}
	if v.MirrorOf != "" {
		return Values{}, level.Require(feature.Level2, "a mirror")
	}
	old := v.ForLevel1()
	for _, s := range table {
		if value := s.get(&v); value != s.get(&old) {
			return Values{}, level.Require(feature.Level2, s.name+"="+s.format(value))
		}
	}
	return old, nil
}

// Bound is a limit on a span of time. Its zero value is no limit, which is
// what a topic has that was stored before the setting existed.
type Bound struct {
	Limited bool  `json:"limited"`
	Millis  int64 `json:"ms"`
}

// AtMost returns the Bound that allows a span of millis, and no more.
func AtMost(millis int64) Bound { return Bound{Limited: true, Millis: millis} }

// Allows reports whether a span is within the bound.
func (b Bound) Allows(spanMillis int64) bool { return !b.Limited || spanMillis <= b.Millis }
