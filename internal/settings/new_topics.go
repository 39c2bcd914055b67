package settings

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/echolog/echolog/codec"
)

// TopicDefaults are what an operator gives to topics that ask for nothing. A topic gets
// a copy when it is created, so changing them later changes no topic.
type TopicDefaults struct {
	Partitions, Replicas int32
	// settings are by their names in the table.
	settings map[string]string
}

// NewTopicDefaults checks settings, which are as Apply takes them. Both counts are at least 1.
func NewTopicDefaults(partitions, replicas int32, settings map[string]string) (TopicDefaults, error) {
	d := TopicDefaults{Partitions: partitions, Replicas: replicas, settings: make(map[string]string, len(settings))}
	for name, text := range settings {
		d.settings[properName(name)] = text
	}
	_, err := Apply(Defaults(replicas), replicas, settings, nil)
	return d, err
}

func properName(name string) string {
	if s, err := find(name); err == nil {
		return s.name
	}
	return name
}

// forReplicas lowers min-isr to the replica count, as Defaults does.
func (d TopicDefaults) forReplicas(replicas int32) map[string]string {
	texts := make(map[string]string, len(d.settings))
	maps.Copy(texts, d.settings)
	if values, err := Apply(Defaults(d.Replicas), d.Replicas, d.settings, nil); err == nil && texts[MinISR] != "" && values.MinISR > replicas {
		texts[MinISR] = strconv.Itoa(int(max(replicas, 1)))
	}
	return texts
}

// Values returns the settings of a new topic with so many replicas.
func (d TopicDefaults) Values(replicas int32) Values {
	if values, err := Apply(Defaults(replicas), replicas, d.forReplicas(replicas), nil); err == nil && len(d.settings) > 0 {
		return values
	}
	return Defaults(replicas)
}

// Create returns request with all that it leaves open filled in.
func (d TopicDefaults) Create(request codec.CreateTopicRequest) codec.CreateTopicRequest {
	request.Partitions, request.Replicas = cmp.Or(request.Partitions, d.Partitions), cmp.Or(request.Replicas, d.Replicas)
	if len(request.Assignment) > 0 {
		request.Replicas = int32(len(request.Assignment[0]))
	}
	texts := d.forReplicas(request.Replicas)
	for name := range request.Settings {
		delete(texts, properName(name))
	}
	maps.Copy(texts, request.Settings)
	request.Settings = texts
	return request
}

// Alter returns request with each reset going to these defaults. A retention
// that fell back to the built-in one could remove records that were meant to stay.
func (d TopicDefaults) Alter(request codec.AlterTopicRequest, replicas int32) codec.AlterTopicRequest {
	if len(d.settings) == 0 {
		return request
	}
	defaults, texts := d.forReplicas(replicas), make(map[string]string)
	for _, name := range request.Reset {
		if text, given := defaults[properName(name)]; given {
			texts[properName(name)] = text
		}
	}
	for name := range request.Settings {
		delete(texts, properName(name))
	}
	maps.Copy(texts, request.Settings)
	request.Settings, request.Configs = texts, slices.Clone(request.Configs)
	for _, described := range Describe(d.Values(replicas), replicas) {
		if _, given := defaults[described.Setting]; !given {
			continue
		}
		for i, change := range request.Configs {
			if change.Op == codec.ConfigDelete && change.Name == described.Name {
				request.Configs[i] = codec.ConfigChange{Name: change.Name, Value: described.Value}
			}
		}
	}
	return request
}
