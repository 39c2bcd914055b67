package codec

import (
	"fmt"
	"slices"
	"strings"
)

// Types of access control, on the client port. The numbers are part of the protocol.
const (
	TypeListACLs   Type = 55
	TypeAddACLs    Type = 56
	TypeRemoveACLs Type = 57
)

// The four kinds of value below have Kafka's numbers, and travel in JSON as words.
// In a filter, 0 stands for any.
type (
	// ResourceType says what kind of thing an ACL is about.
	ResourceType int8
	// Pattern says how an ACL's name is compared with a resource's.
	Pattern int8
	// Operation is what a caller does to a resource.
	Operation int8
	// Permission says whether an ACL allows or denies.
	Permission int8
)

// No request asks about the last two. Their ACLs are only kept.
const (
	ResourceTopic ResourceType = iota + 2
	ResourceGroup
	ResourceCluster
	ResourceTransactionalID
	ResourceDelegationToken
	ResourceUser
)

// PatternMatch is only for filters. It finds each ACL that applies to a name.
const (
	PatternMatch Pattern = iota + 2
	PatternLiteral
	PatternPrefixed
)

// OpAll stands for all the others.
const (
	OpAll Operation = iota + 2
	OpRead
	OpWrite
	OpCreate
	OpDelete
	OpAlter
	OpDescribe
	OpClusterAction
	OpDescribeConfigs
	OpAlterConfigs
	OpIdempotentWrite
	OpCreateTokens
	OpDescribeTokens
	OpTwoPhaseCommit
)

// Deny wins over Allow.
const (
	Deny Permission = iota + 2
	Allow
)

const (
	// Wildcard stands for every literal name, and for every host.
	Wildcard = "*"
	// UserPrefix makes a principal of a user's name.
	UserPrefix = "User:"
	// AnyUser is the principal that stands for all who have logged in.
	AnyUser = UserPrefix + Wildcard
	// ClusterName is the name of the one resource of its type.
	ClusterName = "kafka-cluster"
)

// Resource is something that a request touches.
type Resource struct {
	Type ResourceType `json:"resource_type,omitempty"`
	Name string       `json:"name,omitempty"`
}

// ACL allows or denies one operation to a principal.
type ACL struct {
	Resource
	Pattern   Pattern `json:"pattern,omitempty"`
	Principal string  `json:"principal,omitempty"`
	// Host is Wildcard, an IP address, or a range such as 10.0.0.0/8.
	Host       string     `json:"host,omitempty"`
	Operation  Operation  `json:"operation,omitempty"`
	Permission Permission `json:"permission,omitempty"`
}

// ACLFilter selects the ACLs that agree with each field that it sets.
type ACLFilter ACL

// ACLs is the request to add some, and the reply that lists those found or removed.
type ACLs struct {
	ACLs []ACL `json:"acls"`
}

// RemoveACLsRequest removes each ACL that one of the filters selects.
type RemoveACLsRequest struct {
	Filters []ACLFilter `json:"filters"`
}

// words names the values of one kind, from firstValue on.
type words struct {
	kind  string
	names []string
}

const firstValue = 2

var (
	resourceWords   = words{"resource type", []string{"topic", "group", "cluster", "transactional-id", "delegation-token", "user"}}
	patternWords    = words{"pattern", []string{"match", "literal", "prefixed"}}
	permissionWords = words{"permission", []string{"deny", "allow"}}
	operationWords  = words{"operation", []string{
		"all", "read", "write", "create", "delete", "alter", "describe", "cluster-action",
		"describe-configs", "alter-configs", "idempotent-write", "create-tokens", "describe-tokens", "two-phase-commit",
	}}
)

func (w words) has(value int8) bool {
	return value >= firstValue && int(value-firstValue) < len(w.names)
}

func (w words) name(value int8) string {
	if !w.has(value) {
		return fmt.Sprintf("%s %d", w.kind, value)
	}
	return w.names[value-firstValue]
}

func (w words) parse(text []byte, value *int8) error {
	at := slices.Index(w.names, string(text))
	if at < 0 {
		return fmt.Errorf("%.64q is no %s; use one of: %s", text, w.kind, strings.Join(w.names, ", "))
	}
	*value = int8(at) + firstValue
	return nil
}

// Known reports whether the value has a name.
func (t ResourceType) Known() bool { return resourceWords.has(int8(t)) }
func (p Pattern) Known() bool      { return patternWords.has(int8(p)) }
func (o Operation) Known() bool    { return operationWords.has(int8(o)) }
func (p Permission) Known() bool   { return permissionWords.has(int8(p)) }

func (t ResourceType) String() string { return resourceWords.name(int8(t)) }
func (p Pattern) String() string      { return patternWords.name(int8(p)) }
func (o Operation) String() string    { return operationWords.name(int8(o)) }
func (p Permission) String() string   { return permissionWords.name(int8(p)) }

func (t ResourceType) MarshalText() ([]byte, error) { return []byte(t.String()), nil }
func (p Pattern) MarshalText() ([]byte, error)      { return []byte(p.String()), nil }
func (o Operation) MarshalText() ([]byte, error)    { return []byte(o.String()), nil }
func (p Permission) MarshalText() ([]byte, error)   { return []byte(p.String()), nil }

func (t *ResourceType) UnmarshalText(text []byte) error { return resourceWords.parse(text, (*int8)(t)) }
func (p *Pattern) UnmarshalText(text []byte) error      { return patternWords.parse(text, (*int8)(p)) }
func (o *Operation) UnmarshalText(text []byte) error    { return operationWords.parse(text, (*int8)(o)) }
func (p *Permission) UnmarshalText(text []byte) error   { return permissionWords.parse(text, (*int8)(p)) }
