package metrics

import "github.com/echolog/echolog/replica"

var (
	scrubBytes    = counter("echolog_scrub_read_bytes_total", "Bytes that were read to check logs and to compare replicas.")
	scrubPasses   = counter("echolog_scrub_passes_total", "Times that the scrub has read all of this broker's logs.")
	holes         = gauge("echolog_log_holes", "Damaged ranges in this broker's logs that are not yet mended.")
	holesFound    = counter("echolog_log_holes_found_total", "Damaged ranges that a start, a read or the scrub has found.")
	offsetsMended = counter("echolog_log_offsets_mended_total", "Damaged offsets that were copied from another replica.")
	differing     = gauge("echolog_replicas_differing", "Followers that differ from this broker, their leader, at a committed offset.")
)

// repairTotals sums up a broker's replicas.
type repairTotals struct{ holes, differing int64 }

func (t *repairTotals) add(status *replica.Status) {
	t.holes += int64(status.Holes)
	t.differing += int64(status.DifferingFollowers)
}

func (s scrape) repair(totals repairTotals) {
	scrub, repairs := s.Broker.ScrubStats(), s.Broker.RepairCounts()
	s.put(scrubBytes, scrub.ReadBytes)
	s.put(scrubPasses, scrub.Passes)
	s.put(holes, totals.holes)
	s.put(holesFound, repairs.HolesFound)
	s.put(offsetsMended, repairs.OffsetsMended)
	s.put(differing, totals.differing)
}
