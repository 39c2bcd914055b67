// Package settings turns a topic's settings from text into values and back,
// in EchoLog's names and units and in Kafka's. It is not a public API.
package settings

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// The names of the settings.
const (
	MinISR         = "min-isr"
	Cleanup        = "cleanup"
	RetentionTime  = "retention-time"
	RetentionBytes = "retention-bytes"
	SegmentBytes   = "segment-bytes"
	SegmentTime    = "segment-time"
	TombstoneTime  = "tombstone-time"
	MaxBatchBytes  = "max-batch-bytes"
)

// A setting's value is a number in its unit, whatever the type of its field.
type setting struct {
	name, kafkaName string
	unit            unit
	least, most     int64
	unlimited       bool // whether Unlimited is allowed
	get             func(*Values) int64
	set             func(*Values, int64)
}

var table = []setting{
	number(MinISR, "min.insync.replicas", count, 1, math.MaxInt32, func(s *Values) *int32 { return &s.MinISR }),
	{name: Cleanup, kafkaName: "cleanup.policy", unit: policy, most: 1, get: getPolicy, set: setPolicy},
	orUnlimited(number(RetentionTime, "retention.ms", duration, 0, math.MaxInt64, func(s *Values) *time.Duration { return &s.RetentionTime })),
	orUnlimited(number(RetentionBytes, "retention.bytes", size, 0, math.MaxInt64, func(s *Values) *int64 { return &s.RetentionBytes })),
	number(SegmentBytes, "segment.bytes", size, 1<<10, 1<<30, func(s *Values) *int64 { return &s.SegmentBytes }),
	number(SegmentTime, "segment.ms", duration, int64(time.Millisecond), math.MaxInt64, func(s *Values) *time.Duration { return &s.SegmentTime }),
	number(TombstoneTime, "delete.retention.ms", duration, 0, math.MaxInt64, func(s *Values) *time.Duration { return &s.TombstoneTime }),
	number(MaxBatchBytes, "max.message.bytes", size, 1<<10, codec.MaxBatchBytes, func(s *Values) *int32 { return &s.MaxBatchBytes }),
}

func number[T ~int32 | ~int64](name, kafkaName string, u unit, least, most int64, field func(*Values) *T) setting {
	return setting{
		name: name, kafkaName: kafkaName, unit: u, least: least, most: most,
		get: func(s *Values) int64 { return int64(*field(s)) },
		set: func(s *Values, value int64) { *field(s) = T(value) },
	}
}

func orUnlimited(s setting) setting {
	s.unlimited = true
	return s
}

func getPolicy(s *Values) int64 {
	if s.Compact {
		return 1
	}
	return 0
}

func setPolicy(s *Values, value int64) { s.Compact = value == 1 }

// Defaults returns the settings of a new topic with so many replicas.
func Defaults(replicas int32) Values {
	return Values{
		MinISR:         min(2, replicas),
		RetentionTime:  7 * day,
		RetentionBytes: Unlimited,
		SegmentBytes:   256 << 20,
		SegmentTime:    day,
		TombstoneTime:  day,
		MaxBatchBytes:  16 << 20,
	}
}

// Apply returns current with the settings named in reset back at their
// defaults, and then with those in set changed. Errors are errcode.InvalidSetting.
func Apply(current Values, replicas int32, set map[string]string, reset []string) (Values, error) {
	defaults := Defaults(replicas)
	for _, name := range reset {
		s, err := find(name)
		if err != nil {
			return Values{}, err
		}
		s.set(&current, s.get(&defaults))
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		s, err := find(name)
		if err != nil {
			return Values{}, err
		}
		value, err := s.parse(set[name])
		if err != nil {
			return Values{}, err
		}
		s.set(&current, value)
	}
	if current.MinISR > replicas {
		return Values{}, errcode.Errorf(errcode.InvalidSetting,
			"min-isr %d is above the replica count %d, so no write could commit: lower min-isr, or create the topic with more replicas", current.MinISR, replicas)
	}
	return current, nil
}

// Format returns every setting by name, in a form that Apply reads back exactly.
func Format(values Values) map[string]string {
	texts := make(map[string]string, len(table))
	for _, s := range table {
		texts[s.name] = s.format(s.get(&values))
	}
	return texts
}

func find(name string) (setting, error) {
	names := make([]string, len(table))
	for i, s := range table {
		if strings.EqualFold(strings.TrimSpace(name), s.name) {
			return s, nil
		}
		names[i] = s.name
	}
	return setting{}, errcode.Errorf(errcode.InvalidSetting, "%.64q is not a setting: use one of %s", name, strings.Join(names, ", "))
}

func (s setting) parse(text string) (int64, error) {
	trimmed := strings.TrimSpace(text)
	if s.unlimited && (trimmed == strconv.Itoa(Unlimited) || strings.EqualFold(trimmed, unlimited)) {
		return Unlimited, nil
	}
	value, ok := s.unit.parse(trimmed)
	switch {
	case !ok && s.unlimited:
		return 0, errcode.Errorf(errcode.InvalidSetting, "%s=%.64q: give %s, or %q", s.name, text, s.unit.wanted, unlimited)
	case !ok:
		return 0, errcode.Errorf(errcode.InvalidSetting, "%s=%.64q: give %s", s.name, text, s.unit.wanted)
	case value < s.least:
		return 0, errcode.Errorf(errcode.InvalidSetting, "%s=%.64q: give at least %s", s.name, text, s.format(s.least))
	case value > s.most:
		return 0, errcode.Errorf(errcode.InvalidSetting, "%s=%.64q: give at most %s", s.name, text, s.format(s.most))
	}
	return value, nil
}

func (s setting) format(value int64) string {
	if s.unlimited && value == Unlimited {
		return unlimited
	}
	return s.unit.format(value)
}
