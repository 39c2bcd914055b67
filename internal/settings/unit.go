package settings

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
)

const (
	day       = 24 * time.Hour
	unlimited = "unlimited"
)

// A unit is a way to write a value.
type unit struct {
	wanted string // completes "give ..." in an error
	parse  func(string) (int64, bool)
	format func(int64) string
	// kafkaFormat writes Kafka's bare number, which parse reads once kafkaSuffix is added.
	kafkaFormat func(int64) string
	kafkaSuffix string
}

var (
	count    = unit{wanted: "a whole number", parse: parseCount, format: formatCount, kafkaFormat: formatCount}
	policy   = unit{wanted: `"delete" or "compact"`, parse: parsePolicy, format: formatPolicy, kafkaFormat: formatPolicy}
	size     = unit{wanted: "a size such as 64MiB or 4096", parse: parseSize, format: formatSize, kafkaFormat: formatCount}
	duration = unit{
		wanted: "a duration in whole units such as 7d, 1h30m or 1500ms",
		parse:  parseDuration, format: formatDuration, kafkaFormat: formatMillis, kafkaSuffix: "ms",
	}
)

func parseCount(text string) (int64, bool) {
	value, err := strconv.ParseInt(text, 10, 64)
	return value, err == nil
}

func formatCount(value int64) string { return strconv.FormatInt(value, 10) }

var policies = []string{"delete", "compact"}

func parsePolicy(text string) (int64, bool) {
	index := slices.Index(policies, strings.ToLower(text))
	return int64(index), index >= 0
}

func formatPolicy(value int64) string { return policies[value] }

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

func formatMillis(value int64) string { return formatCount(time.Duration(value).Milliseconds()) }
