package session

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
)

// FeatureLevel is the cluster's.
func (s *Session) FeatureLevel() feature.Level { return s.core.config.Broker.View().FeatureLevel }

// Upgrade raises the cluster's feature level, or says how far it would.
func (c *Call) Upgrade(request codec.UpgradeRequest) (codec.UpgradeReply, error) {
	return c.core.config.Broker.Upgrade(c.ctx, request)
}
