package history

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// In each throttleWindow, linesPerWindow with one message are written, and the rest are counted.
const (
	throttleWindow = 10 * time.Second
	linesPerWindow = 20
)

type throttle struct {
	mu sync.Mutex
	// windows are by message, and last until the first Tick after their end.
	windows map[string]*window
}

type window struct {
	began time.Time
	level slog.Level
	lines int
}

func (t *throttle) admit(record *slog.Record) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.windows[record.Message]
	if w == nil {
		if t.windows == nil {
			t.windows = make(map[string]*window)
		}
		w = &window{began: record.Time, level: record.Level}
		t.windows[record.Message] = w
	}
	w.lines++
	return w.lines <= linesPerWindow
}

// flush ends the windows that began by a time.
func (t *throttle) flush(logger *slog.Logger, beganBy time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, message := range slices.Sorted(maps.Keys(t.windows)) {
		w := t.windows[message]
		if w.began.After(beganBy) {
			continue
		}
		if delete(t.windows, message); w.lines > linesPerWindow {
			logger.Log(context.Background(), w.level, message, "more_like_this", w.lines-linesPerWindow)
		}
	}
}

type throttledHandler struct {
	slog.Handler
	throttle *throttle
}

func (h throttledHandler) Handle(ctx context.Context, record slog.Record) error {
	if !h.throttle.admit(&record) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h throttledHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return throttledHandler{h.Handler.WithAttrs(attributes), h.throttle}
}

func (h throttledHandler) WithGroup(name string) slog.Handler {
	return throttledHandler{h.Handler.WithGroup(name), h.throttle}
}
