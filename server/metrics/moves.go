package metrics

import "github.com/echolog/echolog/codec"

var (
	moves         = gauge("echolog_moves", "Moving partitions that this broker leads, queued ones included.")
	moveBytesLeft = gauge("echolog_move_left_bytes", "What those moves have yet to copy.")
	moveTimeLeft  = gauge("echolog_move_left_seconds", "How long that will take at the speed of the last 10 s. Absent while nothing is being copied of it.")
	moveSpeed     = gauge("echolog_move_speed_bytes_per_second", "What those moves have copied per second, over the last 10 s.")
	drained       = gauge("echolog_broker_drained", "1 while this broker gets no new replicas, since it is drained or forgotten.")
)

func (s scrape) moves() {
	view, totals := s.Broker.View(), s.Broker.MoveTotals()
	s.put(drained, count(view.Directives.Bars(view.Self.ID)))
	s.put(moves, totals.Moves)
	s.put(moveBytesLeft, totals.BytesLeft)
	s.put(moveSpeed, totals.BytesPerSecond)
	if millis := totals.MillisLeft(); millis != codec.Unknown {
		s.put(moveTimeLeft, (millis+999)/1000)
	}
}
