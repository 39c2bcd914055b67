package session

import "github.com/echolog/echolog/codec"

// Upgrade raises the cluster's feature level, or says how far it would.
func (c *Call) Upgrade(request codec.UpgradeRequest) (codec.UpgradeReply, error) {
	return c.core.config.Broker.Upgrade(c.ctx, request)
}
