// Package position reads a place in a partition as users write it, on the
// command line and in the console. It is not a public API.
package position

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/echolog/echolog/client"
)

// Parse reads start, end, an offset, -N for the last N, a time or an age.
// at is zero unless text is a time or an age.
func Parse(text string, now time.Time) (position client.Position, at time.Time, err error) {
	switch strings.ToLower(text) {
	case "start":
		return client.Start(), at, nil
	case "end":
		return client.End(), at, nil
	}
	digits, fromEnd := strings.CutPrefix(text, "-")
	if number, err := strconv.ParseUint(digits, 10, 63); err == nil {
		if fromEnd {
			return client.Last(int64(number)), at, nil
		}
		return client.AtOffset(int64(number)), at, nil
	}
	if at, err := ParseTime(text); err == nil {
		return client.AtTime(at), at, nil
	}
	if age, err := ParseDuration(text); err == nil {
		return client.AtTime(now.Add(-age)), now.Add(-age), nil
	}
	return position, at, errors.New("give start, end, an offset, -N for the last N, an RFC 3339 time with its zone such as 2026-01-31T09:00:00Z, or an age such as 15m")
}

// ParseTime reads RFC 3339, which also allows lower case and a space for the T,
// and the zone without a colon that strftime's %z writes. It also reads the long and
// negative years that a record has if its producer gave microseconds, or nonsense.
func ParseTime(text string) (time.Time, error) {
	text = strings.ToUpper(strings.Replace(text, " ", "T", 1))
	unsigned := strings.TrimPrefix(text, "-")
	digits := strings.IndexByte(unsigned, '-')
	if digits < 4 || digits == 4 && unsigned == text {
		return parseRFC3339(text)
	}
	rest := unsigned[digits:]
	year, err := strconv.ParseInt(strings.TrimSuffix(text, rest), 10, 30)
	if err != nil {
		return time.Time{}, err
	}
	// The calendar repeats every 400 years.
	near := 2000 + year%400
	at, err := parseRFC3339(strconv.FormatInt(near, 10) + rest)
	if err != nil {
		return at, err
	}
	if at = at.UTC().AddDate(int(year-near), 0, 0); time.UnixMilli(at.UnixMilli()).Unix() != at.Unix() {
		return at, errors.New("no timestamp is so far away")
	}
	return at, nil
}

func parseRFC3339(text string) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, nil
	}
	return time.Parse("2006-01-02T15:04:05-0700", text)
}

// ParseDuration reads Go's forms, such as 1.5s, and those of topic settings, such as 7d.
func ParseDuration(text string) (time.Duration, error) {
	if duration, err := time.ParseDuration(text); err == nil && duration >= 0 {
		return duration, nil
	}
	duration, err := model.ParseDuration(text)
	if err != nil {
		return 0, errors.New("give a duration with its unit, such as 500ms, 30s or 7d")
	}
	return time.Duration(duration), nil
}
