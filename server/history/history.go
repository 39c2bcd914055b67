// Package history writes the log lines that say what happened to a cluster. Each broker derives
// them from its own views, so any one log tells the story, also of a controller that died.
//
// This package is not a public Go API.
package history

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta"
)

// History follows one broker's views. Its methods may be called from any goroutine.
type History struct {
	logger   *slog.Logger
	throttle *throttle

	mu     sync.Mutex
	view   *zkmeta.View
	digest digest
	// leaderless has the partitions that lost their leader, and have no new one yet.
	leaderless map[codec.PartitionID]vacancy
	// copyingSince is zero unless this broker has replicas to catch up.
	copyingSince time.Time
	stopping     bool
	leaseLapsed  bool
}

// New returns the History of a broker that has seen no view.
func New(logger *slog.Logger) *History {
	return &History{logger: logger, throttle: new(throttle), leaderless: make(map[codec.PartitionID]vacancy)}
}

// Throttled returns a logger for lines that may come once for each of many partitions or groups.
// Past a few with one message, it only counts them, and later says how many there were.
func (h *History) Throttled() *slog.Logger {
	return slog.New(throttledHandler{h.logger.Handler(), h.throttle})
}

// Tick writes the sums that are due.
func (h *History) Tick(now time.Time) {
	h.throttle.flush(h.logger, now.Add(-throttleWindow))
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.digest.due(now) {
		h.digest.flush(h.logger)
	}
}

// NoteLease logs when this broker loses touch with ZooKeeper, and when that ends.
func (h *History) NoteLease(held bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.stopping:
	case !held && !h.leaseLapsed:
		h.say(h.logger.Error, "the lease has lapsed, so this broker leads nothing; check ZooKeeper, and the network to it")
	case held && h.leaseLapsed:
		h.say(h.logger.Info, "in touch with ZooKeeper again")
	}
	h.leaseLapsed = !held
}

// Stopping says that this broker leaves ISRs from now on by its own choice.
func (h *History) Stopping() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopping = true
}

// Flush writes all sums.
func (h *History) Flush(now time.Time) {
	h.throttle.flush(h.logger, now)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.digest.flush(h.logger)
}

// Note logs how view differs from the one before.
func (h *History) Note(view *zkmeta.View, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.view
	if h.view = view; before == nil {
		h.logger.Info("joined the cluster", "brokers", slices.Sorted(maps.Keys(view.Brokers)), "controller", view.Controller.ID,
			"topics", len(view.Topics), "feature_level", view.FeatureLevel)
	} else {
		h.digest.now = now
		h.noteBrokers(before, view)
		h.noteTopics(before, view)
	}
	h.noteCopying(now)
}

// say keeps the log in order: what was summed up so far happened first.
func (h *History) say(log func(string, ...any), message string, attributes ...any) {
	h.digest.flush(h.logger)
	log(message, attributes...)
}

func (h *History) noteBrokers(before, view *zkmeta.View) {
	for _, id := range slices.Sorted(maps.Keys(before.Brokers)) {
		if view.Brokers[id].Member != before.Brokers[id].Member && id != view.Self.ID {
			h.say(h.logger.Warn, "a broker left the cluster", "peer", id, "brokers", slices.Sorted(maps.Keys(view.Brokers)))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(view.Brokers)) {
		if broker := view.Brokers[id]; broker.Member != before.Brokers[id].Member && id != view.Self.ID {
			h.say(h.logger.Info, "a broker joined the cluster", "peer", id, "addresses", broker.Addresses, "brokers", slices.Sorted(maps.Keys(view.Brokers)))
		}
	}
	if view.Controller != before.Controller && view.Controller != codec.NoMember && view.Controller != view.Self {
		h.say(h.logger.Info, "another broker is the controller", "controller", view.Controller.ID)
	}
	if view.FeatureLevel != before.FeatureLevel {
		h.say(h.logger.Info, "the feature level was raised", "from", before.FeatureLevel, "to", view.FeatureLevel)
	}
}

func (h *History) noteTopics(before, view *zkmeta.View) {
	for _, name := range changedTopics(before, view) {
		if former := before.Topics[name]; view.Topics[name] == nil || view.Topics[name].ID != former.ID {
			h.say(h.logger.Info, "topic deleted", "topic", name, "id", former.ID.String(), "partitions", len(former.Partitions))
			maps.DeleteFunc(h.leaderless, func(id codec.PartitionID, _ vacancy) bool { return id.Topic == former.ID })
		}
	}
	for _, name := range changedTopics(view, before) {
		former, topic := before.Topics[name], view.Topics[name]
		if former == nil || former.ID != topic.ID {
			replicas := len(topic.Partitions[0].Replicas)
			h.say(h.logger.Info, "topic created", "topic", name, "id", topic.ID.String(), "partitions", len(topic.Partitions), "replicas", replicas,
				changedSettings(settings.Defaults(int32(replicas)), topic.Settings, false))
			continue
		}
		if len(former.Partitions) != len(topic.Partitions) {
			h.say(h.logger.Info, "topic altered", "topic", name, "partitions", len(topic.Partitions), "had_partitions", len(former.Partitions))
		}
		if former.Settings != topic.Settings {
			h.say(h.logger.Info, "topic altered", "topic", name, changedSettings(former.Settings, topic.Settings, true))
		}
		for index := range min(len(former.Partitions), len(topic.Partitions)) {
			h.notePartition(change{former: former, topic: topic, index: index})
		}
	}
}

// changedTopics lists the topics of one view that the other lacks, or has in another state.
func changedTopics(one, other *zkmeta.View) (names []string) {
	for name, topic := range one.Topics {
		if other.Topics[name] != topic {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func changedSettings(from, to settings.Values, withFormer bool) slog.Attr {
	old, now := settings.Format(from), settings.Format(to)
	for name := range old {
		if _, shown := now[name]; !shown {
			now[name] = "default"
		}
	}
	var changes []slog.Attr
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if text := now[name]; text != old[name] {
			if withFormer && old[name] != "" {
				text += " (was " + old[name] + ")"
			}
			changes = append(changes, slog.String(name, text))
		}
	}
	return slog.GroupAttrs("settings", changes...)
}

// noteCopying says when this broker begins to catch up, and when it is done.
func (h *History) noteCopying(now time.Time) {
	if h.stopping {
		return
	}
	self, behind, led := h.view.Self, 0, 0
	for _, topic := range h.view.Topics {
		for i := range topic.Partitions {
			if state := &topic.Partitions[i]; slices.Contains(state.Replicas, self.ID) && !slices.Contains(state.ISR, self) {
				if behind++; state.Leader.ID != codec.NoBroker && state.Leader.ID != self.ID {
					led++
				}
			}
		}
	}
	switch {
	case led > 0 && h.copyingSince.IsZero():
		h.copyingSince = now
		h.logger.Info("copying from the leaders what this broker lacks", "partitions", behind)
	case behind == 0 && !h.copyingSince.IsZero():
		h.say(h.logger.Info, "this broker has caught up", "took", now.Sub(h.copyingSince).Round(time.Millisecond))
		h.copyingSince = time.Time{}
	}
}
