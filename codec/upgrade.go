package codec

import "github.com/echolog/echolog/internal/feature"

// UpgradeRequest asks any broker to raise the feature level as far as all brokers allow.
type UpgradeRequest struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// UpgradeReply has two equal levels if there was nothing to raise.
type UpgradeReply struct {
	From feature.Level `json:"from"`
	To   feature.Level `json:"to"`
}
