package oracle

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// finding is a mismatch at one step.
type finding struct {
	mismatch
	apiVersion

	step string
}

func (f finding) String() string {
	if f.step == "" {
		return f.aside
	}
	text := fmt.Sprintf("%s %q %s: Kafka %.400s, EchoLog %.400s", f.api.Name(), f.step, cmp.Or(f.field, "(whole reply)"), f.kafka, f.ours)
	if f.aside != "" {
		text += " (" + f.aside + ")"
	}
	return text
}

// difference is one row of the table in docs/kafka.md.
type difference struct {
	// heading is set on the first row of each part of the table.
	heading, subject string
	// kafka and here say what each side does, and reason why that stays so.
	kafka, here, reason string
	// signs are how it shows in replies. Each must occur. A difference that no reply can show has none.
	signs []*sign
}

// sign describes mismatches by five regular expressions, each of which must match in whole.
// Alternatives with spaces around their bar, as in "a | b", must each occur.
type sign struct {
	patterns [5]string
	compiled [5]*regexp.Regexp
	versions versionRange
	// threeNodes is set if only the stories on three nodes have it.
	threeNodes bool
	// secured is set if only the stories of TestSecured have it.
	secured bool
}

// shows takes the API's name, the story's step, the field's path, Kafka's value and ours.
func shows(api, step, field, kafka, ours string) *sign {
	s := &sign{patterns: [5]string{api, step, field, kafka, ours}, versions: anyVersion}
	for index, pattern := range s.patterns {
		s.compiled[index] = anchored(strings.ReplaceAll(pattern, " | ", "|"))
	}
	return s
}

func (s *sign) at(first, last int16) *sign {
	s.versions = versionRange{first, last}
	return s
}

func (s *sign) onThreeNodes() *sign {
	s.threeNodes = true
	return s
}

func (s *sign) whenSecured() *sign {
	s.secured = true
	return s
}

func (s *sign) matches(f finding) bool {
	for index, text := range f.texts() {
		if !s.compiled[index].MatchString(text) {
			return false
		}
	}
	return s.versions.has(f.version)
}

// unseen returns the alternatives that none of the findings has.
func (s *sign) unseen(findings []finding) (alternatives []string) {
	for index, pattern := range s.patterns {
		for alternative := range strings.SplitSeq(pattern, " | ") {
			compiled := anchored(alternative)
			if !slices.ContainsFunc(findings, func(f finding) bool { return compiled.MatchString(f.texts()[index]) }) {
				alternatives = append(alternatives, alternative)
			}
		}
	}
	return alternatives
}

func (f finding) texts() [5]string { return [5]string{f.api.Name(), f.step, f.field, f.kafka, f.ours} }

func anchored(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }

func findSign(f finding) *sign {
	for _, d := range differences {
		for _, s := range d.signs {
			if s.matches(f) {
				return s
			}
		}
	}
	return nil
}
