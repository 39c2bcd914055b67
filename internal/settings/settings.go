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

	MinCompactionLag   = "min-compaction-lag"
	MaxCompactionLag   = "max-compaction-lag"
	TimestampType      = "timestamp-type"
	TimestampMaxBehind = "timestamp-max-behind"
	TimestampMaxAhead  = "timestamp-max-ahead"
)

// A setting's value is a number in its unit, whatever the type of its field.
type setting struct {
	name        string
	unit        unit
	least, most int64
	unlimited   bool // whether Unlimited is allowed
	// later says that the first release lacks the setting, and refuses a list that has it.
	later bool
	get   func(*Values) int64
	set   func(*Values, int64)
}

var table = []setting{
	number(MinISR, count, 1, math.MaxInt32, func(s *Values) *int32 { return &s.MinISR }),
	{name: Cleanup, unit: policy, most: keepAll, get: getPolicy, set: setPolicy},
	orUnlimited(number(RetentionTime, duration, 0, math.MaxInt64, func(s *Values) *time.Duration { return &s.RetentionTime })),
	orUnlimited(number(RetentionBytes, size, 0, math.MaxInt64, func(s *Values) *int64 { return &s.RetentionBytes })),
	number(SegmentBytes, size, 1<<10, 1<<30, func(s *Values) *int64 { return &s.SegmentBytes }),
	number(SegmentTime, duration, int64(time.Millisecond), math.MaxInt64, func(s *Values) *time.Duration { return &s.SegmentTime }),
	number(TombstoneTime, duration, 0, math.MaxInt64, func(s *Values) *time.Duration { return &s.TombstoneTime }),
	number(MaxBatchBytes, size, 1<<10, codec.MaxBatchBytes, func(s *Values) *int32 { return &s.MaxBatchBytes }),
	later(number(MinCompactionLag, duration, 0, math.MaxInt64, func(s *Values) *time.Duration { return &s.MinCompactionLag })),
	later(bound(MaxCompactionLag, time.Millisecond, func(s *Values) *Bound { return &s.MaxCompactionLag })),
	later(setting{name: TimestampType, unit: timestampType, most: appendTime, get: getTimestampType, set: setTimestampType}),
	later(bound(TimestampMaxBehind, 0, func(s *Values) *Bound { return &s.TimestampBefore })),
	later(bound(TimestampMaxAhead, 0, func(s *Values) *Bound { return &s.TimestampAfter })),
}

func number[T ~int32 | ~int64](name string, u unit, least, most int64, field func(*Values) *T) setting {
	return setting{
		name: name, unit: u, least: least, most: most,
		get: func(s *Values) int64 { return int64(*field(s)) },
		set: func(s *Values, value int64) { *field(s) = T(value) },
	}
}

func orUnlimited(s setting) setting {
	s.unlimited = true
	return s
}

func later(s setting) setting {
	s.later = true
	return s
}

func bound(name string, least time.Duration, field func(*Values) *Bound) setting {
	return setting{
		name: name, unit: limit, least: int64(least), most: math.MaxInt64, unlimited: true,
		get: func(s *Values) int64 {
			if !field(s).Limited {
				return Unlimited
			}
			return min(field(s).Millis, longestMillis) * int64(time.Millisecond)
		},
		set: func(s *Values, value int64) {
			if *field(s) = (Bound{}); value != Unlimited {
				*field(s) = AtMost(time.Duration(value).Milliseconds())
			}
		},
	}
}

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
	defaults, stated := Defaults(replicas), current.Stated.parse()
	for _, name := range reset {
		if isMirrorOf(name) {
			current.MirrorOf = ""
			continue
		}
		s, err := find(name)
		if err != nil {
			return Values{}, err
		}
		s.set(&current, s.get(&defaults))
		delete(stated, configOf(s.name).Name)
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if isMirrorOf(name) {
			if err := current.claim(set[name]); err != nil {
				return Values{}, err
			}
			continue
		}
		s, err := find(name)
		if err != nil {
			return Values{}, err
		}
		value, err := s.parse(set[name])
		if err != nil {
			return Values{}, err
		}
		s.set(&current, value)
		stated[configOf(s.name).Name] = s.unit.toKafka(value)
	}
	current.Stated = state(stated)
	if current.MinISR > replicas {
		return Values{}, errcode.Errorf(errcode.InvalidSetting,
			"min-isr %d is above the replica count %d, so no write could commit: lower min-isr, or create the topic with more replicas", current.MinISR, replicas)
	}
	if !current.MaxCompactionLag.Allows(current.MinCompactionLag.Milliseconds()) {
		return Values{}, errcode.Errorf(errcode.InvalidSetting, "%s is above %s: lower the one, or raise the other", MinCompactionLag, MaxCompactionLag)
	}
	return current, nil
}

// Format returns the settings by name, in the form that Apply takes. Those that
// the first release lacks are left out while they have their defaults.
func Format(values Values) map[string]string {
	texts, old := make(map[string]string, len(table)), values.ForLevel1()
	for _, s := range table {
		if value := s.get(&values); !s.later || value != s.get(&old) {
			texts[s.name] = s.format(value)
		}
	}
	if values.MirrorOf != "" {
		texts[MirrorOf] = values.MirrorOf
	}
	return texts
}

func lookUp(name string) (setting, bool) {
	if i := slices.IndexFunc(table, func(s setting) bool { return s.name == name }); i >= 0 {
		return table[i], true
	}
	return setting{}, false
}

func find(name string) (setting, error) {
	if s, found := lookUp(strings.ToLower(strings.TrimSpace(name))); found {
		return s, nil
	}
	if c, err := findConfig(name); err == nil && c.Setting != "" {
		return setting{}, errcode.Errorf(errcode.InvalidSetting, "%s is Kafka's name for a setting: use %s", c.Name, c.Setting)
	}
	names := make([]string, len(table))
	for i, s := range table {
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
