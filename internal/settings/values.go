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
	// MaxBatchBytes bounds a batch both as sent and once inflated.
	MaxBatchBytes int32 `json:"max_batch_bytes"`
}
