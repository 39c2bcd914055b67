package policy

import (
	"net/netip"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Operations has the bit 1<<n for the operation numbered n, as Kafka's replies do.
type Operations uint16

// AllOperations is what codec.OpAll stands for.
const AllOperations = ^Operations(0)

// Has reports whether an operation is in the set.
func (set Operations) Has(operation codec.Operation) bool { return set&(1<<operation) != 0 }

// Identity is who calls, and from where.
type Identity struct {
	Principal string
	// Host has no zone, and an IPv4 address is not in IPv6's form.
	Host netip.Addr
}

// grants are one principal's ACLs, by resource type.
type grants [codec.ResourceUser + 1]struct {
	wildcard          []rule
	literal, prefixed map[string][]rule
	// prefixBytes are the lengths of the prefixes, in order, so a decision costs one look-up for each.
	prefixBytes []int
}

// rule is an ACL without its principal and resource.
type rule struct {
	hosts netip.Prefix
	verdict
}

type verdict struct{ allowed, denied Operations }

func ruleOf(acl codec.ACL) rule {
	hosts, _ := parseHost(acl.Host) // CheckACL has passed it.
	operations := Operations(1) << acl.Operation
	if acl.Operation == codec.OpAll {
		operations = AllOperations
	}
	if acl.Permission == codec.Deny {
		return rule{hosts, verdict{denied: operations}}
	}
	// Only an allow implies more than it says.
	switch acl.Operation {
	case codec.OpRead, codec.OpWrite, codec.OpDelete, codec.OpAlter:
		operations |= 1 << codec.OpDescribe
	case codec.OpAlterConfigs:
		operations |= 1 << codec.OpDescribeConfigs
	}
	return rule{hosts, verdict{allowed: operations}}
}

func indexACLs(acls []codec.ACL) map[string]*grants {
	index := map[string]*grants{}
	for _, acl := range acls {
		if index[acl.Principal] == nil {
			index[acl.Principal] = new(grants)
		}
		switch g := &index[acl.Principal][acl.Type]; {
		case acl.Pattern == codec.PatternPrefixed:
			g.prefixed = withRule(g.prefixed, acl)
			if at, found := slices.BinarySearch(g.prefixBytes, len(acl.Name)); !found {
				g.prefixBytes = slices.Insert(g.prefixBytes, at, len(acl.Name))
			}
		case acl.Name == codec.Wildcard:
			g.wildcard = append(g.wildcard, ruleOf(acl))
		default:
			g.literal = withRule(g.literal, acl)
		}
	}
	return index
}

func withRule(rules map[string][]rule, acl codec.ACL) map[string][]rule {
	if rules == nil {
		rules = map[string][]rule{}
	}
	rules[acl.Name] = append(rules[acl.Name], ruleOf(acl))
	return rules
}

// Operations returns those that some ACL allows on a resource, and none denies. It does not allocate.
func (p *Policy) Operations(who Identity, resource codec.Resource) Operations {
	p = p.orEmpty()
	var v verdict
	v.addGrants(p.grants[who.Principal], who.Host, resource)
	v.addGrants(p.anyone, who.Host, resource)
	return v.allowed &^ v.denied
}

func (v *verdict) addGrants(all *grants, host netip.Addr, resource codec.Resource) {
	if all == nil {
		return
	}
	g := &all[resource.Type]
	v.addRules(g.wildcard, host)
	v.addRules(g.literal[resource.Name], host)
	for _, length := range g.prefixBytes {
		if length > len(resource.Name) {
			break
		}
		v.addRules(g.prefixed[resource.Name[:length]], host)
	}
}

func (v *verdict) addRules(rules []rule, host netip.Addr) {
	for i := range rules {
		if r := &rules[i]; !r.hosts.IsValid() || r.hosts.Contains(host) {
			v.allowed, v.denied = v.allowed|r.allowed, v.denied|r.denied
		}
	}
}

// AllowsOnSome reports whether there could be a resource of a type on which an operation is allowed.
func (p *Policy) AllowsOnSome(who Identity, operation codec.Operation, kind codec.ResourceType) bool {
	p = p.orEmpty()
	allows := func(name string) bool {
		return p.Operations(who, codec.Resource{Type: kind, Name: name}).Has(operation)
	}
	// No ACL has this in its name, so it stands for a name that no literal or longer prefix covers.
	const other = "\x00"
	for _, all := range [...]*grants{p.grants[who.Principal], p.anyone} {
		if all == nil {
			continue
		}
		for name := range all[kind].literal {
			if allows(name) {
				return true
			}
		}
		for prefix := range all[kind].prefixed {
			if allows(prefix + other) {
				return true
			}
		}
	}
	return allows(other)
}
