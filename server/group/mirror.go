package group

import (
	"context"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/server/group/rules"
)

// CommitMirrored is Commit for a mirror. It never replaces what a group has done here.
func (c *Coordinator) CommitMirrored(ctx context.Context, request codec.MirrorOffsetsRequest) (codec.Empty, error) {
	if err := c.broker.View().FeatureLevel.Require(feature.Level2, "a mirror"); err != nil {
		return codec.Empty{}, err
	}
	if err := c.checkPartitions(ctx, request.Offsets); err != nil {
		return codec.Empty{}, err
	}
	return codec.Empty{}, c.apply(ctx, request.Group, rules.CommitMirrored(request))
}
