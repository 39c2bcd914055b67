// Package naming says which names a topic, a group or a transactional id may have. It is not a public API.
package naming

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

// OffsetsTopic is the internal topic of groups and their committed offsets.
const OffsetsTopic = "__consumer_offsets"

// TransactionsTopic is the internal topic of transactional ids and their transactions.
const TransactionsTopic = "__transaction_state"

// IsInternal reports whether a topic's name is kept for the brokers.
func IsInternal(topic string) bool { return topic == OffsetsTopic || topic == TransactionsTopic }

// IsInternalAt reports whether an existing topic belongs to the brokers. The first release
// let users create TransactionsTopic, and it stays theirs below the level of transactions.
func IsInternalAt(level feature.Level, topic string) bool {
	return topic == OffsetsTopic || topic == TransactionsTopic && level >= feature.Level2
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// CheckTopic accepts only names that are safe in a path, znode, label and terminal.
func CheckTopic(name string) error {
	if name == "." || name == ".." || !topicName.MatchString(name) {
		return errcode.Errorf(errcode.InvalidTopic, `%.64q: a topic name has 1 to 249 of the characters a-z, A-Z, 0-9, ".", "_" and "-", and is not "." or ".."`, name)
	}
	return nil
}

// maxNameBytes bounds a group's name and a transactional id.
const maxNameBytes = 255

// CheckGroup is as lenient as Kafka's users need, since a group's name is
// never part of a path, but accepts only what shows as itself on a terminal.
func CheckGroup(name string) error {
	if !isPlain(name) {
		return errcode.Errorf(errcode.InvalidGroup, "%.64q: a group name has 1 to %d bytes of printable UTF-8, with no space at either end", name, maxNameBytes)
	}
	return nil
}

// CheckTransactionalID has the rules of CheckGroup.
func CheckTransactionalID(id string) error {
	if !isPlain(id) {
		return errcode.Errorf(errcode.InvalidRequest, "%.64q: a transactional id has 1 to %d bytes of printable UTF-8, with no space at either end", id, maxNameBytes)
	}
	return nil
}

func isPlain(name string) bool {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	return name != "" && len(name) <= maxNameBytes && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, unprintable) && strings.TrimSpace(name) == name
}
