package client

import (
	"context"

	"github.com/echolog/echolog/codec"
)

type (
	// Mirror is the latest report of an echolog mirror that copies into this cluster.
	Mirror = codec.MirrorReport
	// MirrorTopic is how far a Mirror has copied one topic.
	MirrorTopic = codec.MirrorTopic
	// MirrorGroup has the State "active" while the group has members on the source, then "behind"
	// until it is "ready" to start on this cluster, and "moved" once it has.
	MirrorGroup = codec.MirrorGroup
)

// Mirrors lists the mirrors that have reported to one of the brokers since that started.
// A running one reports about twice a second.
func (c *Client) Mirrors(ctx context.Context) ([]Mirror, error) {
	reply, err := callAny[codec.ListMirrorsReply](ctx, c, codec.TypeListMirrors, codec.Empty{})
	return reply.Mirrors, err
}
