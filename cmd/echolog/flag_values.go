package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/echolog/echolog/internal/position"
)

// These flag types refuse a bad value while the command line is parsed, before
// anything is dialled or opened.

// durationFlag also takes days and weeks, and nothing negative.
type durationFlag struct{ value *time.Duration }

func (f durationFlag) Type() string   { return "DURATION" }
func (f durationFlag) String() string { return f.value.String() }

func (f durationFlag) Set(text string) (err error) {
	*f.value, err = position.ParseDuration(text)
	return err
}

// retentionFlag is a duration above 0, or "unlimited". server.Config says that with -1, and "not given" with 0.
type retentionFlag struct{ value *time.Duration }

func (f retentionFlag) Type() string { return "DURATION" }

func (f retentionFlag) String() string {
	switch {
	case *f.value < 0:
		return "unlimited"
	case *f.value == 0:
		return ""
	}
	return f.value.String()
}

func (f retentionFlag) Set(text string) error {
	if text == "unlimited" {
		*f.value = -1
		return nil
	}
	duration, err := position.ParseDuration(text)
	if err != nil || duration == 0 {
		return errors.New("give a duration above 0 with its unit, such as 12h or 7d, or unlimited")
	}
	*f.value = duration
	return nil
}

type sizeFlag struct{ bytes *int64 }

func (f sizeFlag) Type() string { return "SIZE" }

func (f sizeFlag) String() string { return formatBytes(*f.bytes) }

func (f sizeFlag) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	// The library drops commas, which would make 1,5GiB fifteen.
	if err != nil || size == 0 || size > math.MaxInt64/2 || strings.Contains(text, ",") {
		return errors.New("give a size such as 512MiB or 1.5GiB")
	}
	*f.bytes = int64(size)
	return nil
}

// optionalSizeFlag is a size, where 0 turns something off. server.Config says that with -1.
type optionalSizeFlag struct {
	sizeBytes *int64
	// remedy says what to give in place of a bad value.
	remedy string
}

func (f optionalSizeFlag) Type() string { return "SIZE" }

func (f optionalSizeFlag) String() string { return formatBytes(max(0, *f.sizeBytes)) }

func (f optionalSizeFlag) Set(text string) error {
	if size, err := humanize.ParseBytes(text); err == nil && size == 0 && !strings.ContainsAny(text, "123456789") {
		*f.sizeBytes = -1
		return nil
	}
	if (sizeFlag{f.sizeBytes}).Set(text) != nil {
		return errors.New(f.remedy)
	}
	return nil
}

// numberFlag is a decimal number no lower than least. A default below least
// stands for "not given".
type numberFlag[Number int | int32 | int64] struct {
	value *Number
	least Number
}

func atLeast[Number int | int32 | int64](least Number, value *Number) numberFlag[Number] {
	return numberFlag[Number]{value: value, least: least}
}

func (f numberFlag[Number]) Type() string { return "N" }

func (f numberFlag[Number]) String() string {
	if *f.value < f.least {
		return ""
	}
	return strconv.FormatInt(int64(*f.value), 10)
}

func (f numberFlag[Number]) Set(text string) error {
	number, err := strconv.ParseInt(text, 10, 64)
	if errors.Is(err, strconv.ErrRange) || int64(Number(number)) != number {
		return errors.New("the number is too large")
	}
	if err != nil || Number(number) < f.least {
		return fmt.Errorf("give a whole number from %d up", f.least)
	}
	*f.value = Number(number)
	return nil
}

// choiceFlag is one of a few words, in any case.
type choiceFlag struct {
	value   *string
	choices []string
}

func oneOf(value *string, choices ...string) choiceFlag {
	return choiceFlag{value: value, choices: choices}
}

func (f choiceFlag) Type() string   { return strings.Join(f.choices, "|") }
func (f choiceFlag) String() string { return *f.value }

func (f choiceFlag) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(f.choices, text) {
		return fmt.Errorf("use one of %s", strings.Join(f.choices, ", "))
	}
	*f.value = text
	return nil
}

type pair struct{ key, value string }

// pairsFlag collects a repeated KEY=VALUE, in order.
type pairsFlag []pair

func (f *pairsFlag) Type() string   { return "KEY=VALUE" }
func (f *pairsFlag) String() string { return "" }

func (f *pairsFlag) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("give KEY=VALUE")
	}
	*f = append(*f, pair{key: key, value: value})
	return nil
}

// separatorFlag is nil until it is given, and never empty.
type separatorFlag []byte

func (f *separatorFlag) Type() string   { return "TEXT" }
func (f *separatorFlag) String() string { return string(*f) }

func (f *separatorFlag) Set(text string) error {
	if text == "" || strings.Contains(text, "\n") {
		return errors.New("a separator cannot be empty or hold a newline")
	}
	*f = []byte(text)
	return nil
}
