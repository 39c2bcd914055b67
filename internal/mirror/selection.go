package mirror

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Selection chooses names. Its zero value chooses none.
type Selection struct {
	// all is in force if nothing is included.
	all              bool
	include, exclude []pattern
}

type pattern struct {
	text string
	// expression is nil for a name or a glob.
	expression *regexp.Regexp
}

// expressionSigns tell a regular expression from a glob. No topic's name has any of them.
var expressionSigns = regexp.MustCompile(`\.\*|[+|(){}^$\\]`)

// Select chooses the names that match one of include, or all if that is empty, and none of exclude.
// A pattern is a name, a glob or a regular expression, and must match the whole name.
func Select(include, exclude []string) (s Selection, err error) {
	s.all = len(include) == 0
	if s.include, err = parsePatterns(include); err != nil {
		return Selection{}, err
	}
	s.exclude, err = parsePatterns(exclude)
	return s, err
}

func parsePatterns(texts []string) ([]pattern, error) {
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i].text = text; !expressionSigns.MatchString(text) {
			_, err = path.Match(text, "")
		} else if _, err = regexp.Compile(text); err == nil {
			patterns[i].expression, err = regexp.Compile(`^(?:` + text + `)$`)
		}
		if err != nil || text == "" {
			return nil, fmt.Errorf("%q is no pattern; give a name, a glob such as 'orders-*', or a regular expression such as 'orders-(eu|us)'", text)
		}
	}
	return patterns, nil
}

func (p pattern) matches(name string) bool {
	if p.expression != nil {
		return name == p.text || p.expression.MatchString(name)
	}
	// A group's name may have a slash, at which a glob would stop.
	matched, _ := path.Match(strings.ReplaceAll(p.text, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched || name == p.text
}

func anyMatches(patterns []pattern, name string) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.matches(name) })
}

func (s Selection) has(name string) bool {
	return (s.all || anyMatches(s.include, name)) && !anyMatches(s.exclude, name)
}

// hasTopic leaves a name that begins with two underscores to a pattern that does too. Such
// topics belong to the source's own brokers and tools.
func (s Selection) hasTopic(name string) bool {
	asked := func(p pattern) bool { return strings.HasPrefix(p.text, "__") && p.matches(name) }
	return s.has(name) && (!strings.HasPrefix(name, "__") || slices.ContainsFunc(s.include, asked))
}

func (s Selection) isEmpty() bool { return !s.all && len(s.include) == 0 }

// unmatched returns the included patterns that match none of names.
func (s Selection) unmatched(names []string) (texts []string) {
	for _, p := range s.include {
		if !slices.ContainsFunc(names, p.matches) {
			texts = append(texts, p.text)
		}
	}
	return texts
}

func (s Selection) String() string {
	var text strings.Builder
	for _, p := range s.include {
		fmt.Fprintf(&text, "+%q", p.text)
	}
	for _, p := range s.exclude {
		fmt.Fprintf(&text, "-%q", p.text)
	}
	return text.String()
}
