//go:build linux

package main

import (
	"context"
	"strings"

	"github.com/echolog/echolog/test/harness"
)

// sessions is what ZooKeeper itself says of its clients.
type sessions struct {
	alive  map[string]bool   // by session id
	owners map[string]string // the session id of each ephemeral node, by path
}

// readSessions reads the answer to dump. That lists each live session on a line of its
// own, and then each owner of ephemeral nodes, with a colon, above its paths.
func readSessions(ctx context.Context, zooKeeper *harness.ZooKeeper) (sessions, error) {
	dump, err := zooKeeper.Ask(ctx, "dump")
	dump, _, _ = strings.Cut(dump, "Connections dump")
	s := sessions{alive: map[string]bool{}, owners: map[string]string{}}
	var owner string
	for line := range strings.Lines(dump) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "/"):
			s.owners[line] = owner
		case !strings.HasPrefix(line, "0x"):
		case strings.HasSuffix(line, ":"):
			owner = strings.TrimSuffix(line, ":")
		default:
			s.alive[line] = true
		}
	}
	return s, err
}

// isAlive asks several times, since dump takes no snapshot and may miss a live session.
// One that has expired is never listed again.
func isAlive(ctx context.Context, zooKeeper *harness.ZooKeeper, session string) (bool, error) {
	const attempts = 5
	var err error
	for range attempts {
		var found sessions
		if found, err = readSessions(ctx, zooKeeper); found.alive[session] {
			return true, nil
		}
	}
	return false, err
}
