package codec

// RangeQuery asks a replica for the batches that another has lost to damage, or wants to compare.
type RangeQuery struct {
	Partition PartitionID `json:"partition"`
	// The offsets from From up to, and not including, Until are wanted.
	From  int64 `json:"from"`
	Until int64 `json:"until"`
	// Ends has, for each leader epoch, how far the asker's log surely follows that
	// epoch's leader. The other replica answers only from what the two logs share.
	Ends []LogEnd `json:"ends"`
	// PurgedOffset is where the asker may have lost tombstones up to. The answer
	// must have no value that one of those hid.
	PurgedOffset int64 `json:"purged_offset"`
	// StartOffset is the asker's. Below it, empty batches may stand in for those that are deleted.
	StartOffset int64 `json:"start_offset,omitempty"`
	// Scrub says that the range is for a comparison, and so is read slowly and past the page cache.
	Scrub bool `json:"scrub,omitempty"`
	// DigestOnly leaves the batches out of the answer.
	DigestOnly bool `json:"digest_only,omitempty"`
}

// RangeCopy answers a RangeQuery with the first part of the range that the replica
// can vouch for. Batches has all that its log holds from From up to Until, which
// after compaction may be nothing. If Until is not above From, there is no such part.
type RangeCopy struct {
	From, Until int64
	// No record of Batches is superseded by another below CleanedOffset.
	CleanedOffset int64
	// Below PurgedOffset, tombstones may be missing from Batches.
	PurgedOffset int64
	// Digest sums up Batches, also where they are left out.
	Digest  uint64
	Batches []byte
}

// Append appends what follows the status of a range reply.
func (m *RangeCopy) Append(dst []byte) []byte {
	dst = appendInt64(appendInt64(dst, m.From), m.Until)
	dst = appendInt64(appendInt64(dst, m.CleanedOffset), m.PurgedOffset)
	return append(appendInt64(dst, int64(m.Digest)), m.Batches...)
}

// ParseRangeCopy returns a RangeCopy whose Batches are a view of body.
func ParseRangeCopy(body []byte) (RangeCopy, error) {
	in := newReader(body)
	m := RangeCopy{From: in.Int64(), Until: in.Int64(), CleanedOffset: in.Int64(), PurgedOffset: in.Int64(), Digest: uint64(in.Int64()), Batches: in.Rest()}
	return m, in.finish("range reply")
}
