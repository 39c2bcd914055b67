package zkmeta

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/policy"
	"github.com/echolog/echolog/zkmeta/tree"
)

const secretBytes = 32

// ChangePolicy returns once the store has the change; Sync then brings it into the View.
// After a TimedOut it may or may not have been made.
//
// The new revision is no lower than the time in microseconds. So a change outranks
// every copy on a disk that was away, even one that a rebuild had given up on.
func (n *Node) ChangePolicy(ctx context.Context, change codec.PolicyChange) (codec.PolicyOutcome, error) {
	return n.changePolicy(ctx, change, time.Now().UnixMicro())
}

// SeedPolicy is ChangePolicy for what a broker adds by itself, which must not outrank what people did.
func (n *Node) SeedPolicy(ctx context.Context, change codec.PolicyChange) (codec.PolicyOutcome, error) {
	return n.changePolicy(ctx, change, 0)
}

func (n *Node) changePolicy(ctx context.Context, change codec.PolicyChange, lowestRevision int64) (outcome codec.PolicyOutcome, err error) {
	select {
	case n.policyTurn <- struct{}{}:
		defer func() { <-n.policyTurn }()
	case <-ctx.Done():
		return outcome, errcode.Errorf(errcode.TimedOut, "earlier changes of users, ACLs or quotas still wait for %s; check its health, and try again", n.config.Store)
	}
	for ctx.Err() == nil {
		m := n.membership.Load()
		if m == nil {
			break
		}
		outcome, err = m.changePolicy(change, lowestRevision)
		if _, refused := errors.AsType[*errcode.Error](err); err == nil || refused {
			return outcome, err
		}
		if !errors.Is(err, tree.ErrConflict) {
			return outcome, errcode.Errorf(errcode.TimedOut, "a call to %s failed, and the change may or may not have been made; try again: %v", n.config.Store, err)
		}
	}
	return outcome, errcode.Errorf(errcode.TimedOut, "the change could not be written to %s in time; check its health, and try again", n.config.Store)
}

func (m *membership) changePolicy(change codec.PolicyChange, lowestRevision int64) (outcome codec.PolicyOutcome, err error) {
	if err := m.session.Sync(); err != nil {
		return outcome, err
	}
	// Until this session has read the store, that may lack what this broker's disk has.
	last := m.policy.stored.Load()
	if last == nil {
		return outcome, ErrUnavailable
	}
	stored, err := readPolicy(m.session, last)
	if err != nil {
		return outcome, err
	}
	if err := policy.Awaiting(stored.head.Awaited).CheckSettled(); err != nil {
		return outcome, err
	}
	secret := make([]byte, secretBytes)
	rand.Read(secret)
	next, outcome, err := stored.policy.With(change, max(stored.head.Revision+1, lowestRevision), secret)
	if err != nil || next == stored.policy {
		return outcome, err
	}
	return outcome, stored.replace(m.session, next, nil, nil)
}
