package mirror

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

// decisive has the settings that decide which records a topic has, and with which times. They are
// copied even if the source's topic only inherits them. Other defaults of the source stay behind.
var decisive = []string{
	settings.Cleanup, settings.RetentionTime, settings.RetentionBytes, settings.TombstoneTime,
	settings.MinCompactionLag, settings.MaxCompactionLag, settings.TimestampType,
}

// keptConfigs is what the target is to have of a topic's configs. It is immutable.
type keptConfigs struct {
	// values are by Kafka's names. inherited has the decisive ones that equal the target's defaults.
	values    map[string]string
	inherited []string
	// notes tell of the configs that are not kept, or do nothing here.
	notes []string
	// compacted is true of the source.
	compacted bool
}

// CheckSettings refuses settings that no topic could have.
func CheckSettings(overrides map[string]string) error {
	const anyReplicas = 16
	values, err := settings.Apply(settings.Defaults(anyReplicas), anyReplicas, overrides, nil)
	if err == nil && values.MirrorOf != "" {
		return fmt.Errorf("%s is set by the mirror; leave it out", settings.MirrorOf)
	}
	return err
}

var targetDefaults = settings.Describe(settings.Defaults(1), 1)

func keepConfigs(configs []kmsg.DescribeConfigsResponseResourceConfig, overrides map[string]string) keptConfigs {
	kept := keptConfigs{values: map[string]string{}}
	var idle []string
	for _, config := range configs {
		name, value := config.Name, orEmpty(config.Value)
		kept.compacted = kept.compacted || name == "cleanup.policy" && strings.Contains(value, "compact")
		setting, fallback := settingOf(name)
		// Before Kafka 1.1, a config does not say where it comes from.
		stated := config.Source == kmsg.ConfigSourceDynamicTopicConfig || config.Source <= kmsg.ConfigSourceUnknown && !config.IsDefault
		_, err := settings.ApplyConfigs(settings.Defaults(1), 1, []codec.ConfigChange{{Name: name, Value: value}})
		switch {
		case config.Value == nil || setting != "" && overridden(setting, overrides):
		case !stated && !slices.Contains(decisive, setting):
		case !stated && value == fallback:
			kept.inherited = append(kept.inherited, name)
		case !settings.IsConfig(name):
			kept.notes = append(kept.notes, fmt.Sprintf("%.64s=%.64s is not kept: EchoLog has no such config", name, value))
		case err != nil:
			kept.notes = append(kept.notes, "not kept: "+errcode.AsError(err).Message)
		default:
			if kept.values[name] = value; setting == "" && name != "message.timestamp.difference.max.ms" {
				idle = append(idle, name)
			}
		}
	}
	if slices.Sort(idle); len(idle) > 0 {
		kept.notes = append(kept.notes, "kept, but without effect here: "+strings.Join(idle, ", "))
	}
	return kept
}

// settingOf returns the setting that puts a config in force, if any does, and the target's default.
func settingOf(config string) (setting, fallback string) {
	if i := slices.IndexFunc(targetDefaults, func(d settings.Described) bool { return d.Name == config }); i >= 0 {
		return targetDefaults[i].Setting, targetDefaults[i].Default
	}
	return "", ""
}

func overridden(setting string, overrides map[string]string) bool {
	for name := range overrides {
		if strings.EqualFold(strings.TrimSpace(name), setting) {
			return true
		}
	}
	return false
}

// changesFrom returns what turns the configs that were applied, which may be nil, into k.
func (k *keptConfigs) changesFrom(applied *keptConfigs) (changes []codec.ConfigChange) {
	for _, name := range slices.Sorted(maps.Keys(k.values)) {
		changes = append(changes, codec.ConfigChange{Name: name, Value: k.values[name]})
	}
	removed := k.inherited
	if applied != nil {
		removed = slices.Sorted(maps.Keys(applied.values))
	}
	for _, name := range removed {
		if _, stays := k.values[name]; !stays {
			changes = append(changes, codec.ConfigChange{Name: name, Op: codec.ConfigDelete})
		}
	}
	return changes
}
