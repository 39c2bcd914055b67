package client

import (
	"context"
	"errors"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// ErrUpgradeBlocked is Upgrade's error while a broker runs an older release, or
// holds replicas and is down. The message names the brokers.
var ErrUpgradeBlocked error = errcode.UpgradeBlocked

// Upgrade raises the cluster's feature level as far as every broker allows, and
// returns the levels before and after. They are equal if there was nothing to
// raise. With dryRun it changes nothing, and returns what it would have.
//
// A raise cannot be undone, and releases without the new level no longer start.
func (c *Client) Upgrade(ctx context.Context, dryRun bool) (from, to int, err error) {
	reply, err := callAny[codec.UpgradeReply](ctx, c, codec.TypeUpgrade, codec.UpgradeRequest{DryRun: dryRun})
	if errors.Is(err, errcode.InvalidRequest) {
		// That is the first release's answer to a request that it does not know.
		err = errcode.Errorf(errcode.UpgradeBlocked, "the cluster stays at feature level 1: a broker runs a release that ends at that level, so upgrade every broker")
	}
	return int(reply.From), int(reply.To), err
}
