// Package naming says which names a topic or a group may have. It is not a public API.
package naming

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/echolog/echolog/internal/errcode"
)

// OffsetsTopic is the internal topic of groups and their committed offsets.
const OffsetsTopic = "__consumer_offsets"

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// CheckTopic accepts only names that are safe in a path, znode, label and terminal.
func CheckTopic(name string) error {
	if name == "." || name == ".." || !topicName.MatchString(name) {
		return errcode.Errorf(errcode.InvalidTopic, `%.64q: a topic name has 1 to 249 of the characters a-z, A-Z, 0-9, ".", "_" and "-", and is not "." or ".."`, name)
	}
	return nil
}

// maxGroupNameBytes bounds a group's name.
const maxGroupNameBytes = 255

// CheckGroup is as lenient as Kafka's users need, since a group's name is
// never part of a path, but accepts only what shows as itself on a terminal.
func CheckGroup(name string) error {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if name == "" || len(name) > maxGroupNameBytes || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, unprintable) || strings.TrimSpace(name) != name {
		return errcode.Errorf(errcode.InvalidGroup, "%.64q: a group name has 1 to %d bytes of printable UTF-8, with no space at either end", name, maxGroupNameBytes)
	}
	return nil
}
