package main

import (
	"bytes"
	"errors"
	"strings"
)

const byteOrderMark = "\uFEFF"

var (
	errUTF16       = errors.New("the input is UTF-16; save it as UTF-8")
	errBareCR      = errors.New(`lines end with \r alone; convert them with: tr '\r' '\n'`)
	errTextFollows = errors.New(`text follows the object; give one object per line, and end lines with \n or \r\n`)
)

func isUTF16(line []byte) bool {
	return bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff"))
}

// trimTextLine drops a byte order mark, which cat can leave on any line, and the CR of a CRLF.
func trimTextLine(line []byte) []byte {
	return bytes.TrimRight(bytes.TrimPrefix(line, []byte(byteOrderMark)), "\r")
}

// checkFirstLine looks for what editors and spreadsheets add to a file. unended says that no \n follows.
func (s *lineSender) checkFirstLine(line []byte, at origin, unended bool) error {
	switch {
	case s.asJSON || s.keyField != "": // JSON has its own rules.
	case s.asText && isUTF16(line):
		return errUTF16
	case s.asText && unended && bytes.ContainsRune(trimTextLine(line), '\r'):
		return errBareCR
	case !s.asText && !s.notedText && (len(trimTextLine(line)) < len(line) || isUTF16(line)):
		s.notedText = true
		s.warnf("%v has a byte order mark or ends with a CR, and those are stored; --text drops them", at)
	}
	return nil
}

// unseparatedLines is how many lines may lack the separator before a warning, in input that may never end.
const unseparatedLines = 1000

// separatorCount notices a --key-separator that the input does not have.
type separatorCount struct{ with, without int64 }

func (s *lineSender) splitKey(line []byte) (key, value []byte) {
	if key, value, found := bytes.Cut(line, s.separator); found {
		s.separated.with++
		return key, value
	}
	if s.separated.without++; s.separated == (separatorCount{without: unseparatedLines}) {
		s.warnOfNoSeparator()
	}
	return nil, line
}

// reportSeparators is called once the input has ended.
func (s *lineSender) reportSeparators() {
	switch count := s.separated; {
	case count.with > 0 && count.without > 0:
		s.warnf("%s of %d had no %#q, and so no key", formatCount(count.without, "line"), count.with+count.without, s.separator.String())
	case count.with == 0 && count.without > 0 && count.without < unseparatedLines:
		s.warnOfNoSeparator()
	}
}

func (s *lineSender) warnOfNoSeparator() {
	remedy := "check --key-separator"
	if text := s.separator.String(); strings.Contains(text, `\`) || strings.EqualFold(text, "tab") {
		remedy = `it is taken as typed, so give a tab as --key-separator $'\t', or "$(printf '\t')" in sh`
	}
	s.warnf("no line had the separator %#q, so no record has a key; %s", s.separator.String(), remedy)
}

func (s *lineSender) warnf(format string, args ...any) {
	s.meter.erase()
	notef(s.cmd, "warning: "+format, args...)
}
