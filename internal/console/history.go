package console

import (
	"slices"
	"sync"
	"time"
)

const (
	historySpan = 5 * time.Minute
	// maxPoints has room for the readings of historySpan. Changes cause further ones.
	maxPoints = int(historySpan/feedInterval) + 1
)

// wholeCluster names the series of sums. No topic or group has this name.
const wholeCluster = ""

// history has the points of the plots, by the name of a topic or group.
type history[Point comparable] struct {
	mu          sync.Mutex
	timesMillis []int64
	// Each series ends with timesMillis, and has no zero at its start. So an idle topic costs nothing.
	series map[string][]Point
}

// plot has a point for each time.
type plot[Point any] struct {
	TimesMillis []int64 `json:"times"`
	Points      []Point `json:"points"`
}

func (h *history[Point]) add(at time.Time, points map[string]Point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timesMillis = append(h.timesMillis, at.UnixMilli())
	for len(h.timesMillis) > maxPoints || h.timesMillis[0] < at.Add(-historySpan).UnixMilli() {
		h.timesMillis = h.timesMillis[1:]
	}
	var zero Point
	next := make(map[string][]Point, len(h.series))
	for name, point := range points {
		series := h.series[name]
		series = append(series, point)
		for len(series) > len(h.timesMillis) || len(series) > 0 && series[0] == zero {
			series = series[1:]
		}
		if len(series) > 0 {
			next[name] = series
		}
	}
	h.series = next
}

// plot returns the latest count points of a series, or all that there are.
func (h *history[Point]) plot(name string, count int) plot[Point] {
	h.mu.Lock()
	defer h.mu.Unlock()
	count = min(count, len(h.timesMillis))
	series := h.series[name]
	series = series[max(len(series)-count, 0):]
	points := append(make([]Point, count-len(series), count), series...)
	return plot[Point]{slices.Clone(h.timesMillis[len(h.timesMillis)-count:]), points}
}
