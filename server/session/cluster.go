package session

import (
	"log/slog"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// FeatureLevel is the cluster's.
func (s *Session) FeatureLevel() feature.Level { return s.core.config.Broker.View().FeatureLevel }

// Upgrade raises the cluster's feature level, or says how far it would.
func (c *Call) Upgrade(request codec.UpgradeRequest) (codec.UpgradeReply, error) {
	if err := c.Authorize(codec.OpAlter, Cluster); err != nil {
		return codec.UpgradeReply{}, err
	}
	reply, err := c.core.config.Broker.Upgrade(c.ctx, request)
	if !request.DryRun && (err != nil || reply.To != reply.From) {
		c.Audit("raise feature level", err, slog.Int("from", int(reply.From)), slog.Int("to", int(reply.To)))
	}
	return reply, err
}
