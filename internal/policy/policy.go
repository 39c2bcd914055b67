// Package policy holds a cluster's users, ACLs and quotas: how they change, and
// what the ACLs allow. It does no I/O, and it is not a public API.
package policy

import (
	"cmp"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Contents is what is stored of a policy.
type Contents struct {
	// Revision rises with each change.
	Revision int64 `json:"revision,omitempty"`
	// Secret is random, and the same on every broker. It comes with the first change.
	Secret []byte        `json:"secret,omitempty"`
	Users  []codec.User  `json:"users,omitempty"`
	ACLs   []codec.ACL   `json:"acls,omitempty"`
	Quotas []codec.Quota `json:"quotas,omitempty"`
}

// Policy is immutable, and so are the slices that it returns. Any goroutine may read it.
// A nil Policy is an empty one.
type Policy struct {
	contents Contents
	awaited  []int32
	// interimAdmin is only for a policy that is being rebuilt.
	interimAdmin []codec.Credential
	users        map[string]codec.User
	quotas       map[codec.QuotaEntity]codec.Quota
	// grants are by principal.
	grants map[string]*grants
	anyone *grants
}

var empty = New(Contents{})

// New takes over the slices of contents, and sorts them.
func New(contents Contents) *Policy {
	slices.SortFunc(contents.Users, func(a, b codec.User) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(contents.ACLs, CompareACLs)
	slices.SortFunc(contents.Quotas, func(a, b codec.Quota) int {
		return cmp.Or(compareNames(a.User, b.User), compareNames(a.ClientID, b.ClientID))
	})
	p := &Policy{
		contents: contents, grants: indexACLs(contents.ACLs),
		users: make(map[string]codec.User, len(contents.Users)), quotas: make(map[codec.QuotaEntity]codec.Quota, len(contents.Quotas)),
	}
	p.anyone = p.grants[codec.AnyUser]
	for _, user := range contents.Users {
		p.users[user.Name] = user
	}
	for _, quota := range contents.Quotas {
		p.quotas[quota.QuotaEntity] = quota
	}
	return p
}

func compareNames(a, b codec.QuotaName) int {
	return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Name, b.Name))
}

// Awaiting stands in for a policy that is being rebuilt, until these brokers have said
// what their disks hold. It is empty, so it knows no user and allows nothing.
func Awaiting(brokers []int32) *Policy { return &Policy{awaited: brokers} }

// AwaitingFew is Awaiting once most brokers have been heard. Then admin may log in, with its password
// in the latest of their copies. That is out of date only if it was changed while most brokers were down.
func AwaitingFew(brokers []int32, latest *Policy) *Policy {
	return &Policy{awaited: brokers, interimAdmin: latest.AdminCredentials()}
}

// AdminCredentials is nil if admin has none, or they are not known yet.
func (p *Policy) AdminCredentials() []codec.Credential {
	if admin, found := p.User(codec.AdminUser); found {
		return admin.Credentials
	}
	return p.orEmpty().interimAdmin
}

func (p *Policy) orEmpty() *Policy {
	if p == nil {
		return empty
	}
	return p
}

// Awaited is empty unless the policy is being rebuilt.
func (p *Policy) Awaited() []int32 { return p.orEmpty().awaited }

// Settled is false while the policy is being rebuilt.
func (p *Policy) Settled() bool { return len(p.Awaited()) == 0 }

// Contents returns all of the policy.
func (p *Policy) Contents() Contents { return p.orEmpty().contents }

// Revision is 0 until the first change.
func (p *Policy) Revision() int64 { return p.orEmpty().contents.Revision }

// Secret is nil until the first change, and so only while there is no user.
func (p *Policy) Secret() []byte { return p.orEmpty().contents.Secret }

// Users are in the order of their names.
func (p *Policy) Users() []codec.User { return p.orEmpty().contents.Users }

// User finds a user by name.
func (p *Policy) User(name string) (user codec.User, found bool) {
	user, found = p.orEmpty().users[name]
	return user, found
}

// Credential finds a user's credential for a mechanism.
func (p *Policy) Credential(name string, mechanism codec.ScramMechanism) (credential codec.Credential, found bool) {
	for _, credential := range p.orEmpty().users[name].Credentials {
		if credential.Mechanism == mechanism {
			return credential, true
		}
	}
	return codec.Credential{}, false
}

// Quotas are in the order of their entities.
func (p *Policy) Quotas() []codec.Quota { return p.orEmpty().contents.Quotas }

// Quota finds the quota of exactly this entity.
func (p *Policy) Quota(entity codec.QuotaEntity) (quota codec.Quota, found bool) {
	quota, found = p.orEmpty().quotas[entity]
	return quota, found
}
