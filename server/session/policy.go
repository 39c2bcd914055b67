package session

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/policy"
)

// CurrentPolicy is for a request that lists users or ACLs. The policy has all changes made before the call.
func (c *Call) CurrentPolicy() (*policy.Policy, error) {
	if err := c.authorizeAlways(codec.OpDescribe); err != nil {
		return nil, err
	}
	return c.listPolicy()
}

// CurrentQuotas is CurrentPolicy for a request that lists quotas.
func (c *Call) CurrentQuotas() ([]codec.Quota, error) {
	if err := c.Authorize(codec.OpDescribeConfigs, Cluster); err != nil {
		return nil, err
	}
	current, err := c.listPolicy()
	return current.Quotas(), err
}

func (c *Call) listPolicy() (*policy.Policy, error) {
	c.refreshView()
	if err := c.reserveListing(); err != nil {
		return nil, err
	}
	current := c.Policy()
	return current, current.CheckSettled()
}

// ChangePolicy authorizes, stores and audits a change of users, ACLs or quotas. It returns
// once this broker acts on it. With an error, the outcome is empty.
func (c *Call) ChangePolicy(change codec.PolicyChange) (codec.PolicyOutcome, error) {
	others := len(change.Users) + len(change.AddACLs) + len(change.RemoveACLs)
	var err error
	if len(change.Quotas) > 0 {
		err = c.Authorize(codec.OpAlterConfigs, Cluster)
	}
	if err == nil && (others > 0 || len(change.Quotas) == 0) {
		err = c.authorizeAlways(codec.OpAlter)
	}
	if err = cmp.Or(err, checkCount(others+len(change.Quotas), "users, ACLs and quotas")); err == nil && len(change.RemoveACLs) > 0 {
		err = c.reserveListing()
	}
	if err != nil {
		return codec.PolicyOutcome{}, err
	}
	outcome, err := c.core.config.Broker.ChangePolicy(c.ctx, change)
	if !change.ValidateOnly {
		c.auditPolicy(change, outcome, err)
	}
	if err != nil {
		return codec.PolicyOutcome{}, err
	}
	return outcome, nil
}

// auditPolicy goes by the outcome, which a change lacks unless it came as far as its write.
func (c *Call) auditPolicy(change codec.PolicyChange, outcome codec.PolicyOutcome, err error) {
	for i, refusal := range outcome.Users {
		user, action := change.Users[i], "remove credential"
		switch {
		case user.MustBeNew:
			action = "create user"
		case len(user.Set) > 0:
			action = "set password"
		case user.Delete:
			action = "delete user"
		}
		c.auditChange(AuditPolicy, action, cmp.Or(refusal, err), slog.String("user", user.Name))
	}
	for _, removed := range outcome.Removed {
		for _, acl := range removed {
			c.auditChange(AuditPolicy, "remove ACL", err, aclAttributes(acl)...)
		}
	}
	for i, refusal := range outcome.AddACLs {
		c.auditChange(AuditPolicy, "add ACL", cmp.Or(refusal, err), aclAttributes(change.AddACLs[i])...)
	}
	for i, refusal := range outcome.Quotas {
		c.auditChange(AuditPolicy, "change quota", cmp.Or(refusal, err), asJSON("quota", change.Quotas[i]))
	}
}

func aclAttributes(acl codec.ACL) []slog.Attr {
	return []slog.Attr{
		slog.String("permission", acl.Permission.String()), slog.String("for", acl.Principal), slog.String("host", acl.Host),
		slog.String("operation", acl.Operation.String()), slog.String("resource_type", acl.Type.String()),
		slog.String("name", acl.Name), slog.String("pattern", acl.Pattern.String()),
	}
}

// ListACLs returns those that a filter selects.
func (c *Call) ListACLs(filter codec.ACLFilter) (codec.ACLs, error) {
	current, err := c.CurrentPolicy()
	if err != nil {
		return codec.ACLs{}, err
	}
	return codec.ACLs{ACLs: current.ACLs(filter)}, policy.CheckFilter(filter)
}

// AddACLs adds all of them, or none. One that exists is no error.
func (c *Call) AddACLs(request codec.ACLs) (codec.Empty, error) {
	_, err := c.ChangePolicy(codec.PolicyChange{AddACLs: request.ACLs, AllOrNone: true})
	return codec.Empty{}, err
}

// RemoveACLs returns those that it removed.
func (c *Call) RemoveACLs(request codec.RemoveACLsRequest) (codec.ACLs, error) {
	outcome, err := c.ChangePolicy(codec.PolicyChange{RemoveACLs: request.Filters, AllOrNone: true})
	removed := slices.Concat(outcome.Removed...)
	slices.SortFunc(removed, policy.CompareACLs)
	return codec.ACLs{ACLs: slices.Compact(removed)}, err
}
