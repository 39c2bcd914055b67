package settings

import (
	"slices"
	"strings"
)

// The settings whose values are words. Each word's number is its place in the lists below.
const (
	deleteOnly = iota
	compactOnly
	compactAndDelete
	keepAll
)

const (
	createTime = iota
	appendTime
)

var (
	policy = choice(`"delete", "compact", "compact,delete" or "none"`,
		[]string{"delete", "compact", "compact,delete", "none"}, []string{"delete", "compact", "compact,delete", ""})
	timestampType = choice(`"create" or "append"`, []string{"create", "append"}, []string{"CreateTime", "LogAppendTime"})
)

// choice takes the words of a list in any order.
func choice(wanted string, words, kafkaWords []string) unit {
	index := func(among []string, text string) int64 {
		return int64(slices.Index(among, strings.Join(slices.Sorted(slices.Values(splitList(text))), ",")))
	}
	return unit{
		wanted: wanted,
		parse: func(text string) (int64, bool) {
			value := index(words, strings.ToLower(text))
			return value, value >= 0
		},
		format:    func(value int64) string { return words[value] },
		fromKafka: func(text string) int64 { return index(kafkaWords, text) },
		toKafka:   func(value int64) string { return kafkaWords[value] },
	}
}

func getPolicy(s *Values) int64 {
	switch {
	case s.Compact && s.Deletes():
		return compactAndDelete
	case s.Compact:
		return compactOnly
	case s.Deletes():
		return deleteOnly
	default:
		return keepAll
	}
}

func setPolicy(s *Values, value int64) {
	s.Compact, s.AlsoDelete, s.KeepAll = value == compactOnly || value == compactAndDelete, value == compactAndDelete, value == keepAll
}

func getTimestampType(s *Values) int64 {
	if s.LogAppendTime {
		return appendTime
	}
	return createTime
}

func setTimestampType(s *Values, value int64) { s.LogAppendTime = value == appendTime }
