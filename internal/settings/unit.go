package settings

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
)

const (
	day       = 24 * time.Hour
	unlimited = "unlimited"
	// largestLong is how Kafka's users write "for ever".
	largestLong = "9223372036854775807"
)

// A unit is a way to write a value.
type unit struct {
	wanted string // completes "give ..." in an error
	parse  func(string) (int64, bool)
	format func(int64) string
	// fromKafka takes a valid value of the setting's Kafka config, and toKafka returns one.
	fromKafka func(string) int64
	toKafka   func(int64) string
}

var (
	count    = unit{"a whole number", parseCount, formatCount, countFromKafka, formatCount}
	size     = unit{"a size such as 64MiB or 4096", parseSize, formatSize, countFromKafka, formatCount}
	duration = unit{"a duration in whole units such as 7d, 1h30m or 1500ms", parseDuration, formatDuration, durationFromKafka, durationToKafka}
	// limit is a duration that Kafka turns off with the largest number, and not with -1.
	limit = unit{duration.wanted, parseDuration, formatDuration, limitFromKafka, limitToKafka}
)

func parseCount(text string) (int64, bool) {
	value, err := strconv.ParseInt(text, 10, 64)
	return value, err == nil
}

func formatCount(value int64) string { return strconv.FormatInt(value, 10) }

// countFromKafka takes any negative number for Unlimited, as Kafka does.
func countFromKafka(text string) int64 {
	value, _ := parseCount(text)
	return max(value, Unlimited)
}

func parseSize(text string) (int64, bool) {
	value, err := humanize.ParseBytes(text)
	// The library drops commas, which would make 1,5GiB fifteen.
	return int64(value), err == nil && value <= math.MaxInt64 && !strings.Contains(text, ",")
}

// formatSize takes the largest unit that divides the size. The library rounds,
// and a setting must read back as it was.
func formatSize(value int64) string {
	suffix := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value == 0 || value%1024 != 0 {
			break
		}
		value, suffix = value/1024, larger
	}
	return formatCount(value) + suffix
}

func parseDuration(text string) (int64, bool) {
	value, err := model.ParseDuration(text)
	return int64(value), err == nil
}

// formatDuration keeps whole days as days, where the library would write 7d as 1w.
func formatDuration(value int64) string {
	if value > 0 && value%int64(day) == 0 {
		return formatCount(value/int64(day)) + "d"
	}
	return model.Duration(value).String()
}

// longestMillis is the most that a Duration holds, about 292 years.
const longestMillis = math.MaxInt64 / int64(time.Millisecond)

func durationFromKafka(text string) int64 {
	millis := countFromKafka(text)
	if millis == Unlimited {
		return Unlimited
	}
	return min(millis, longestMillis) * int64(time.Millisecond)
}

func durationToKafka(value int64) string {
	switch millis := time.Duration(value).Milliseconds(); {
	case value == Unlimited:
		return formatCount(Unlimited)
	case millis == longestMillis:
		return largestLong
	default:
		return formatCount(millis)
	}
}

func limitFromKafka(text string) int64 {
	if countFromKafka(text) >= longestMillis {
		return Unlimited
	}
	return durationFromKafka(text)
}

func limitToKafka(value int64) string {
	if value == Unlimited {
		return largestLong
	}
	return durationToKafka(value)
}
