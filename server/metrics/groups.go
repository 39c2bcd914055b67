package metrics

import (
	"maps"
	"math"
	"slices"

	"github.com/echolog/echolog/server/group/rules"
)

// maxGroupSeries bounds the series whose labels are of clients' choosing.
const maxGroupSeries = 20_000

var (
	// A coordinator does not know the watermarks of other brokers' partitions,
	// so consumer lag is a recording rule over this and echolog_partition_high_watermark.
	committedOffset = gauge("echolog_group_committed_offset", "Next offset that a group will read. From its coordinator.", "group", "topic", "partition")
	omittedOffsets  = gauge("echolog_group_offsets_omitted", "Committed offsets left out, to bound the number of series.")

	groupCount       = gauge("echolog_groups", "Groups in a partition of the offsets topic. From its coordinator.", "partition")
	groupLimit       = gauge("echolog_groups_limit", "Most groups that a partition of the offsets topic takes.")
	groupBytes       = gauge("echolog_group_state_bytes", "Members and committed offsets in a partition of the offsets topic. From its coordinator.", "partition")
	groupBytesLimit  = gauge("echolog_group_state_limit_bytes", "Most members and committed offsets that a partition of the offsets topic takes.")
	offsetsRetention = gauge("echolog_group_offsets_retention_seconds", "How long this broker keeps unused committed offsets; 0 if for ever.")
	expiredOffsets   = counter("echolog_group_offsets_expired_total", "Committed offsets that this broker removed for their age.")
)

func (s scrape) groups() {
	var seen int64
	committed := s.Groups.Committed()
	for _, name := range slices.Sorted(maps.Keys(committed)) {
		for _, offset := range committed[name] {
			if seen++; seen <= maxGroupSeries {
				s.put(committedOffset, offset.Offset, name, offset.Topic, label(offset.Partition))
			}
		}
	}
	s.put(omittedOffsets, max(seen-maxGroupSeries, 0))
	for _, usage := range s.Groups.Usage() {
		s.put(groupCount, usage.Groups, label(usage.Partition))
		s.put(groupBytes, usage.Bytes, label(usage.Partition))
	}
	s.put(groupLimit, rules.MaxGroups)
	s.put(groupBytesLimit, rules.MaxShardBytes)
	s.put(offsetsRetention, int64(math.Ceil(s.Groups.OffsetsRetention().Seconds())))
	s.put(expiredOffsets, s.Groups.ExpiredOffsets())
}
