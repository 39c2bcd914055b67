package settings

import (
	"slices"
	"strings"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

const (
	// maxValueBytes bounds a config's value, which is stored beside each of the topic's logs.
	maxValueBytes = 4096
	// maxChanges bounds the controller's work for one request. There are fewer configs than that.
	maxChanges = 64
)

// IsConfig reports whether Kafka has a topic config of that name.
func IsConfig(name string) bool {
	return slices.ContainsFunc(Configs, func(c Config) bool { return c.Name == name })
}

func findConfig(name string) (*Config, error) {
	if i, found := slices.BinarySearchFunc(Configs, name, func(c Config, name string) int { return strings.Compare(c.Name, name) }); found {
		return &Configs[i], nil
	}
	return nil, errcode.Errorf(errcode.InvalidSetting, "%.64q is not a topic config: describe a topic's configs to see which there are", name)
}

// configOf returns the config that a setting puts in force. Every setting has one.
func configOf(settingName string) *Config {
	return &Configs[slices.IndexFunc(Configs, func(c Config) bool { return c.Setting == settingName })]
}

// Described is a config with a topic's value for it.
type Described struct {
	*Config
	Value, Default string
	// Set says that somebody chose Value, though it may equal Default.
	Set bool
}

// Describe returns the configs of a topic with so many replicas, in order of name.
func Describe(values Values, replicas int32) []Described {
	defaults, stated := Defaults(replicas), values.Stated.parse()
	described := make([]Described, 0, len(Configs))
	for i := range Configs {
		if d := Configs[i].describe(&values, &defaults, stated); d.Set || !d.Unlisted {
			described = append(described, d)
		}
	}
	return described
}

func (c *Config) describe(values, defaults *Values, stated map[string]string) Described {
	d := Described{Config: c, Value: c.fallback, Default: c.fallback}
	if s, works := lookUp(c.Setting); works {
		d.Value, d.Default = s.unit.toKafka(s.get(values)), s.unit.toKafka(s.get(defaults))
	}
	if value, found := stated[c.Name]; found {
		d.Value, d.Set = value, true
	}
	d.Set = d.Set || d.Value != d.Default // Nothing is stated below level 2.
	return d
}

// ApplyConfigs returns current after changes to Kafka's configs. Errors are errcode.InvalidSetting.
func ApplyConfigs(current Values, replicas int32, changes []codec.ConfigChange) (Values, error) {
	if len(changes) > maxChanges {
		return Values{}, errcode.Errorf(errcode.InvalidSetting, "the request has %d configs, and a topic has %d: give each at most once", len(changes), len(Configs))
	}
	defaults, stated := Defaults(replicas), current.Stated.parse()
	for _, change := range changes {
		c, err := findConfig(change.Name)
		switch {
		case err != nil:
		case change.Op == codec.ConfigDelete:
			delete(stated, c.Name)
		default:
			stated[c.Name], err = c.changed(c.describe(&current, &defaults, stated).Value, change)
		}
		if err != nil {
			return Values{}, err
		}
		c.putInForce(&current, replicas, stated)
	}
	if !current.MaxCompactionLag.Allows(current.MinCompactionLag.Milliseconds()) {
		return Values{}, errcode.Errorf(errcode.InvalidSetting, "min.compaction.lag.ms is above max.compaction.lag.ms: lower the one, or raise the other")
	}
	current.Stated = state(stated)
	return current, nil
}

// changed returns the config's value after a change, as Kafka reports it back.
func (c *Config) changed(old string, change codec.ConfigChange) (string, error) {
	text := strings.TrimSpace(change.Value)
	switch {
	case change.Op == codec.ConfigSet, len(text) > maxValueBytes:
	case change.Op != codec.ConfigAppend && change.Op != codec.ConfigSubtract:
		return "", errcode.Errorf(errcode.InvalidSetting, "%s: %d is not an operation on a config", c.Name, change.Op)
	case c.Type() != List:
		return "", errcode.Errorf(errcode.InvalidSetting, "%s holds one value, and not a list: set or delete it", c.Name)
	default:
		items := splitList(old)
		for _, item := range splitList(text) {
			if i := slices.Index(items, item); i < 0 && change.Op == codec.ConfigAppend {
				items = append(items, item)
			} else if i >= 0 && change.Op == codec.ConfigSubtract {
				items = slices.Delete(items, i, i+1)
			}
		}
		text = strings.Join(items, ",")
	}
	if len(text) > maxValueBytes {
		return "", errcode.Errorf(errcode.InvalidSetting, "%s has %d bytes, and the limit is %d: shorten it, or leave it out", c.Name, len(text), maxValueBytes)
	}
	value, valid := c.syntax.normalize(text)
	switch {
	case !valid:
		return "", errcode.Errorf(errcode.InvalidSetting, "%s=%.64q: give %s", c.Name, text, c.syntax.wanted)
	case c.refuses != nil && c.refuses(value):
		return "", errcode.Errorf(errcode.InvalidSetting, "%s=%.64s is not supported: leave it out. %s %s", c.Name, value, c.Note, c.Refusal)
	}
	return value, nil
}

// putInForce gives the config's setting what is stated, as nearly as its range allows, or else its default.
func (c *Config) putInForce(values *Values, replicas int32, stated map[string]string) {
	if c.Name == timestampDifference {
		configOf(TimestampMaxBehind).putInForce(values, replicas, stated)
		configOf(TimestampMaxAhead).putInForce(values, replicas, stated)
	}
	s, works := lookUp(c.Setting)
	if !works {
		return
	}
	text, found := stated[c.Name]
	if (c.Name == timestampBefore || c.Name == timestampAfter) && (!found || text == largestLong) {
		text, found = stated[timestampDifference]
	}
	if !found {
		s.set(values, s.get(new(Defaults(replicas))))
		return
	}
	value := min(s.unit.fromKafka(text), s.most)
	switch s.name {
	case MinISR:
		value = min(value, int64(replicas))
	case SegmentBytes:
		value = max(value, s.least)
	}
	s.set(values, value)
}

// kafkaBoundAhead is the one default of Kafka's that needs level 2. Below that it is
// ignored, so that a definition exported from Kafka applies there too.
var kafkaBoundAhead = codec.ConfigChange{Name: timestampAfter, Value: "3600000"}

// Translate turns changes to Kafka's configs into arguments for Apply, which a
// controller of the first release takes too. It checks the configs that would only
// be reported back, and leaves them out. It refuses what needs level 2.
func Translate(current Values, replicas int32, changes []codec.ConfigChange) (set map[string]string, reset []string, err error) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(change codec.ConfigChange) bool { return change == kafkaBoundAhead })
	next, err := ApplyConfigs(current, replicas, changes)
	if err == nil {
		next, err = next.At(feature.Level1)
	}
	if err != nil {
		return nil, nil, err
	}
	set = make(map[string]string)
	for _, s := range table {
		switch i := slices.IndexFunc(changes, func(change codec.ConfigChange) bool { return change.Name == configOf(s.name).Name }); {
		case i < 0 || s.later:
		case changes[i].Op == codec.ConfigDelete:
			reset = append(reset, s.name)
		default:
			set[s.name] = s.format(s.get(&next))
		}
	}
	return set, reset, nil
}
