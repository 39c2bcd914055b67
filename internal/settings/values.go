package settings

import "time"

// Unlimited is the value of a retention setting that removes nothing.
const Unlimited = -1

// Values are a topic's settings in force.
type Values struct {
	MinISR int32 `json:"min_isr"`
	// Compact keeps each key's last value, in place of retention.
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

	// LogAppendTime has the leader give each batch its own time, in place of the producer's.
	LogAppendTime bool `json:"log_append_time,omitempty"`
	// TimestampBefore and TimestampAfter bound how far a producer's timestamp may lie behind
	// and ahead of the leader's clock. They do not apply with LogAppendTime.
	TimestampBefore Bound `json:"timestamp_before,omitzero"`
	TimestampAfter  Bound `json:"timestamp_after,omitzero"`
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
