package settings

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Type is the type of a Kafka config, with the number that DescribeConfigs gives it.
type Type int8

// The types that configs have.
const (
	Boolean Type = 1
	String  Type = 2
	Int     Type = 3
	Short   Type = 4
	Long    Type = 5
	Double  Type = 6
	List    Type = 7
)

// A syntax says which values Kafka takes for a config.
type syntax struct {
	valueType Type
	wanted    string // completes "give ..." in an error
	// normalize returns a value as Kafka reports it back, and whether it is valid.
	normalize func(string) (string, bool)
}

func integer(valueType Type, least, most int64) syntax {
	return syntax{valueType, fmt.Sprintf("a whole number from %d to %d", least, most), func(text string) (string, bool) {
		value, ok := parseCount(text)
		return formatCount(value), ok && least <= value && value <= most
	}}
}

func intFrom(least int64) syntax  { return integer(Int, least, math.MaxInt32) }
func longFrom(least int64) syntax { return integer(Long, least, math.MaxInt64) }

func oneOf(words ...string) syntax {
	return syntax{String, "one of " + strings.Join(words, ", "), func(text string) (string, bool) { return text, slices.Contains(words, text) }}
}

var (
	replicaPattern       = regexp.MustCompile(`^(\d+:\d+)?$`)
	formatVersionPattern = regexp.MustCompile(`^\d+\.\d+(\.\d+)*(-IV\d+)?$`)
	oldFormatPattern     = regexp.MustCompile(`^0\.([0-9]|10)\b`)
	decimalPattern       = regexp.MustCompile(`^([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)[dDfF]?$`)

	boolean = syntax{Boolean, "true or false", func(text string) (string, bool) {
		text = strings.ToLower(text)
		return text, text == "true" || text == "false"
	}}
	gzipLevel = syntax{Int, "a whole number from 1 to 9, or -1", func(text string) (string, bool) {
		text, ok := integer(Int, -1, 9).normalize(text)
		return text, ok && text != "0"
	}}
	ratio         = syntax{Double, "a number from 0 to 1", normalizeRatio}
	formatVersion = syntax{String, "a version of Kafka such as 3.0-IV1", func(text string) (string, bool) {
		return text, formatVersionPattern.MatchString(text)
	}}
	policyList = syntax{List, `"delete", "compact", both with a comma between them, or nothing`, func(text string) (string, bool) {
		var policies []string
		for _, item := range splitList(text) {
			if item != "compact" && item != "delete" {
				return "", false
			}
			if !slices.Contains(policies, item) {
				policies = append(policies, item)
			}
		}
		return strings.Join(policies, ","), true
	}}
	replicaList = syntax{List, `"*", or a list of PARTITION:BROKER such as 0:1,1:2`, func(text string) (string, bool) {
		items := splitList(text)
		return strings.Join(items, ","), text == "*" || !slices.ContainsFunc(items, func(item string) bool { return !replicaPattern.MatchString(item) })
	}}
)

func splitList(text string) []string {
	if text == "" {
		return nil
	}
	items := strings.Split(text, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// normalizeRatio writes a number as Java does: with a fraction always, and with an exponent below 0.001.
func normalizeRatio(text string) (string, bool) {
	match := decimalPattern.FindStringSubmatch(text)
	if match == nil {
		return "", false
	}
	value, err := strconv.ParseFloat(match[1], 64)
	digits, exponent := strconv.FormatFloat(value, 'f', -1, 64), ""
	if value > 0 && value < 0.001 {
		digits, exponent, _ = strings.Cut(strconv.FormatFloat(value, 'e', -1, 64), "e-")
		exponent = "E-" + strings.TrimLeft(exponent, "0")
	}
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent, err == nil && value >= 0 && value <= 1
}
