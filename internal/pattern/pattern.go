// Package pattern matches names against regular expressions that clients send. It is not a public API.
package pattern

import (
	"regexp"
	"regexp/syntax"

	"github.com/echolog/echolog/internal/errcode"
)

// MaxSteps bounds the size of an expression, both as text and with its repeats written out.
const MaxSteps = 4096

// Check bounds the cost of compiling and matching.
func Check(regex string) error {
	if len(regex) > MaxSteps {
		return errcode.Errorf(errcode.InvalidRegex, "a regular expression has %d bytes, and the limit is %d; give the names instead", len(regex), MaxSteps)
	}
	tree, err := syntax.Parse(regex, syntax.Perl)
	if err != nil {
		return errcode.Errorf(errcode.InvalidRegex, "%.128q is not in RE2 syntax: %.128q", regex, err)
	}
	if steps(tree) > MaxSteps {
		return errcode.Errorf(errcode.InvalidRegex, "%.128q has more than %d steps once its repeats are written out; use * or + for a large count", regex, MaxSteps)
	}
	return nil
}

// Matcher reports whether a whole name matches. None does if regex is not valid.
func Matcher(regex string) func(name string) bool {
	compiled, err := regexp.Compile(regex)
	if err != nil {
		return func(string) bool { return false }
	}
	// Anchors around the text would not do: \Q without its \E would quote them.
	compiled.Longest()
	return func(name string) bool {
		found := compiled.FindStringIndex(name)
		return found != nil && found[0] == 0 && found[1] == len(name)
	}
}

func steps(tree *syntax.Regexp) int {
	total := 0
	if tree.Op == syntax.OpLiteral {
		total = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		total += steps(sub)
	}
	if tree.Op == syntax.OpRepeat {
		total *= max(tree.Min, tree.Max, 1)
	}
	return max(total, 1)
}
