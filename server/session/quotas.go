package session

import "github.com/echolog/echolog/codec"

// ListQuotas returns all of them.
func (c *Call) ListQuotas(codec.Empty) (codec.Quotas, error) {
	quotas, err := c.CurrentQuotas()
	return codec.Quotas{Quotas: quotas}, err
}

// ChangeQuota sets or removes limits of one quota.
func (c *Call) ChangeQuota(change codec.QuotaChange) (codec.Empty, error) {
	_, err := c.ChangePolicy(codec.PolicyChange{Quotas: []codec.QuotaChange{change}, AllOrNone: true})
	return codec.Empty{}, err
}

// ChangeQuotas makes or refuses each change by itself.
func (c *Call) ChangeQuotas(changes []codec.QuotaChange, validateOnly bool) (refusals []error, err error) {
	if len(changes) == 0 {
		return nil, c.Authorize(codec.OpAlterConfigs, Cluster)
	}
	outcome, err := c.ChangePolicy(codec.PolicyChange{Quotas: changes, ValidateOnly: validateOnly})
	return outcome.Quotas, err
}
