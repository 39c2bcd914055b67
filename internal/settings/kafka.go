package settings

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/echolog/echolog/internal/errcode"
)

// KafkaSetting is a setting under Kafka's name and in Kafka's unit.
type KafkaSetting struct {
	Name, Value string
	// Default says that Value is what the topic would have if nobody had set it.
	Default bool
}

// ForKafka returns every setting of a topic with so many replicas, in a fixed order.
func ForKafka(values Values, replicas int32) []KafkaSetting {
	defaults := Defaults(replicas)
	described := make([]KafkaSetting, len(table))
	for i, s := range table {
		value := s.get(&values)
		described[i] = KafkaSetting{Name: s.kafkaName, Value: s.unit.kafkaFormat(value), Default: value == s.get(&defaults)}
		if value == Unlimited {
			described[i].Value = formatCount(Unlimited)
		}
	}
	return described
}

// NameFromKafka returns our name for one of Kafka's topic configs.
func NameFromKafka(kafkaName string) (string, error) {
	s, err := findKafka(kafkaName)
	return s.name, err
}

// FromKafka returns the name and value that Apply takes for one of Kafka's topic configs.
func FromKafka(kafkaName, kafkaValue string) (name, value string, err error) {
	s, err := findKafka(kafkaName)
	if err != nil {
		return "", "", err
	}
	value = strings.TrimSpace(kafkaValue)
	if number, ok := parseCount(value); ok && number >= 0 && s.unit.kafkaSuffix != "" {
		// Kafka's users write "for ever" as the largest long, which no Duration holds.
		value = strconv.FormatInt(min(number, math.MaxInt64/int64(time.Millisecond)), 10) + s.unit.kafkaSuffix
	}
	return s.name, value, nil
}

func findKafka(kafkaName string) (setting, error) {
	names := make([]string, len(table))
	for i, s := range table {
		if s.kafkaName == kafkaName {
			return s, nil
		}
		names[i] = s.kafkaName
	}
	return setting{}, errcode.Errorf(errcode.InvalidSetting, "%.64q is not a supported topic config: use one of %s", kafkaName, strings.Join(names, ", "))
}
