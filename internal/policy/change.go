package policy

import (
	"cmp"
	"maps"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// The most that a policy holds. Every broker keeps all of it in memory.
const (
	MaxUsers  = 5_000
	MaxACLs   = 20_000
	MaxQuotas = 5_000
	// maxFilters bounds the work of one change, as each filter looks at every ACL.
	maxFilters = 1_000
)

// draft is a policy that is being changed.
type draft struct {
	revision int64
	users    map[string]codec.User
	acls     map[codec.ACL]bool
	quotas   map[codec.QuotaEntity]codec.Quota
	changed  bool
}

// With returns the policy after a change, which is p itself if nothing differs. revision must
// be above p's, and secret is taken only if p has none.
func (p *Policy) With(change codec.PolicyChange, revision int64, secret []byte) (*Policy, codec.PolicyOutcome, error) {
	if len(change.RemoveACLs) > maxFilters {
		return p, codec.PolicyOutcome{}, invalid("the request has %d filters and the limit is %d; split it", len(change.RemoveACLs), maxFilters)
	}
	before := p.orEmpty()
	d := draft{revision: revision, users: maps.Clone(before.users), quotas: maps.Clone(before.quotas), acls: make(map[codec.ACL]bool, len(before.contents.ACLs))}
	for _, acl := range before.contents.ACLs {
		d.acls[acl] = true
	}
	outcome := codec.PolicyOutcome{Users: each(change.Users, d.changeUser), Quotas: each(change.Quotas, d.changeQuota)}
	selected := 0
	for _, filter := range change.RemoveACLs {
		found := before.ACLs(filter)
		if selected += len(found); selected > 2*MaxACLs {
			return p, codec.PolicyOutcome{}, invalid("the filters select the same ACLs over and over; send fewer")
		}
		for _, acl := range found {
			delete(d.acls, acl)
			d.changed = true
		}
		outcome.RemoveACLs, outcome.Removed = append(outcome.RemoveACLs, CheckFilter(filter)), append(outcome.Removed, found)
	}
	outcome.AddACLs = each(change.AddACLs, d.addACL)
	if err := cmp.Or(slices.Concat(outcome.Users, outcome.RemoveACLs, outcome.AddACLs, outcome.Quotas)...); err != nil && change.AllOrNone {
		return p, codec.PolicyOutcome{}, err
	}
	if !d.changed || change.ValidateOnly {
		return p, outcome, nil
	}
	if len(before.contents.Secret) > 0 {
		secret = before.contents.Secret
	}
	return New(Contents{
		Revision: revision, Secret: secret,
		Users: slices.Collect(maps.Values(d.users)), ACLs: slices.Collect(maps.Keys(d.acls)), Quotas: slices.Collect(maps.Values(d.quotas)),
	}), outcome, nil
}

func each[Item any](items []Item, apply func(Item) error) []error {
	errs := make([]error, len(items))
	for i, item := range items {
		errs[i] = apply(item)
	}
	return errs
}

func errFull(limit int, items string) error {
	return invalid("the cluster has %d %s, which is the limit; remove some first", limit, items)
}

func (d *draft) addACL(acl codec.ACL) error {
	if err := CheckACL(acl); err != nil || d.acls[acl] {
		return err
	}
	if len(d.acls) >= MaxACLs {
		return errFull(MaxACLs, "ACLs")
	}
	d.acls[acl], d.changed = true, true
	return nil
}

func (d *draft) changeQuota(change codec.QuotaChange) error {
	before, exists := d.quotas[change.QuotaEntity]
	quota := codec.Quota{
		QuotaEntity: change.QuotaEntity, ProduceRate: *cmp.Or(change.ProduceRate, &before.ProduceRate),
		ConsumeRate: *cmp.Or(change.ConsumeRate, &before.ConsumeRate), Connections: *cmp.Or(change.Connections, &before.Connections),
	}
	switch err := checkQuota(quota); {
	case err != nil || quota == before:
		return err
	case quota == codec.Quota{QuotaEntity: change.QuotaEntity}:
		delete(d.quotas, change.QuotaEntity)
		d.changed = d.changed || exists
	case !exists && len(d.quotas) >= MaxQuotas:
		return errFull(MaxQuotas, "quotas")
	default:
		d.quotas[change.QuotaEntity], d.changed = quota, true
	}
	return nil
}

func checkQuota(quota codec.Quota) error {
	for _, half := range [...]codec.QuotaName{quota.User, quota.ClientID} {
		if half.Scope < codec.QuotaAbsent || half.Scope > codec.QuotaNamed || half.Scope != codec.QuotaNamed && half.Name != "" || !isText(half.Name) {
			return invalid("%.64q: a quota's user or client id is absent, the default, or a name of up to %d bytes of printable UTF-8", half.Name, maxNameBytes)
		}
	}
	switch {
	case quota.QuotaEntity == codec.QuotaEntity{}:
		return invalid("a quota needs a user or a client id")
	case quota.User == codec.QuotaName{Scope: codec.QuotaNamed}:
		return invalid("a quota's user needs a name")
	case min(quota.ProduceRate, quota.ConsumeRate, quota.Connections) < 0:
		return invalid("a quota's limits must be above 0")
	}
	return nil
}

// Check says why stored contents cannot be a policy.
func (c Contents) Check() error {
	return cmp.Or(slices.Concat(each(c.Users, checkUser), each(c.ACLs, CheckACL), each(c.Quotas, checkQuota))...)
}

// CheckSettled returns a retriable error while the policy is being rebuilt.
func (p *Policy) CheckSettled() error {
	if p.Settled() {
		return nil
	}
	return errcode.Errorf(errcode.TimedOut, "users and ACLs are being rebuilt, and wait for the disks of brokers %v: start those, on an empty directory if the disk is lost", p.Awaited())
}
