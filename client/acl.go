package client

import (
	"cmp"
	"context"
	"encoding"
	"strings"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// ErrDenied says that the caller lacks a right. The error's text names it. The client does not retry.
var ErrDenied = errcode.ErrDenied

// Resource is the kind of thing that an ACL is about.
type Resource string

// An ACL of the cluster needs no name.
const (
	ResourceTopic           Resource = "topic"
	ResourceGroup           Resource = "group"
	ResourceTransactionalID Resource = "transactional-id"
	ResourceCluster         Resource = "cluster"
)

// Operation is what an ACL allows or denies.
type Operation string

// To allow read, write, delete or alter also allows describe, and alter-configs allows describe-configs.
const (
	OpAll             Operation = "all"
	OpRead            Operation = "read"
	OpWrite           Operation = "write"
	OpCreate          Operation = "create"
	OpDelete          Operation = "delete"
	OpAlter           Operation = "alter"
	OpDescribe        Operation = "describe"
	OpDescribeConfigs Operation = "describe-configs"
	OpAlterConfigs    Operation = "alter-configs"
	OpIdempotentWrite Operation = "idempotent-write"
	OpClusterAction   Operation = "cluster-action"
)

// Permission says whether an ACL allows or denies.
type Permission string

// Deny wins, and what no ACL allows is denied.
const (
	Allow Permission = "allow"
	Deny  Permission = "deny"
)

// Pattern says how an ACL's name is compared.
type Pattern string

const (
	// Literal is the whole name, or "*" for every name.
	Literal Pattern = "literal"
	// Prefixed is every name that begins so.
	Prefixed Pattern = "prefixed"
	// Matching is only for a filter. It selects each ACL that applies to the name.
	Matching Pattern = "match"
)

// ACL allows or denies one operation to a user. As a filter, it selects the ACLs that agree with each field that it sets.
type ACL struct {
	// User is a name, or "*" for all who have logged in.
	User       string     `json:"user"`
	Permission Permission `json:"permission"`
	Operation  Operation  `json:"operation"`
	Resource   Resource   `json:"resource"`
	Name       string     `json:"name"`
	// Pattern defaults to Literal.
	Pattern Pattern `json:"pattern"`
	// Host is the caller's IP address, or a range such as 10.0.0.0/8. It defaults to "*", which is all.
	Host string `json:"host"`
}

// AddACLs adds all of them or none. One that exists is no error. They hold on every broker a moment later.
func (c *Client) AddACLs(ctx context.Context, acls ...ACL) error {
	var request codec.ACLs
	for _, acl := range acls {
		if acl.Resource == ResourceCluster {
			acl.Name = cmp.Or(acl.Name, codec.ClusterName)
		}
		acl.Pattern, acl.Host = cmp.Or(acl.Pattern, Literal), cmp.Or(acl.Host, codec.Wildcard)
		sent, err := acl.wire()
		if err != nil {
			return err
		}
		request.ACLs = append(request.ACLs, sent)
	}
	_, err := callAny[codec.Empty](ctx, c, codec.TypeAddACLs, request)
	return err
}

// ACLs returns those that a filter selects, by resource. The zero filter selects all.
func (c *Client) ACLs(ctx context.Context, filter ACL) ([]ACL, error) {
	sent, err := filter.wire()
	if err != nil {
		return nil, err
	}
	reply, err := callAny[codec.ACLs](ctx, c, codec.TypeListACLs, codec.ACLFilter(sent))
	return aclsOf(reply), err
}

// RemoveACLs removes those that any of the filters selects, and returns them. The zero filter
// selects all. If a reply is lost, the retry may no longer find what the first try removed.
func (c *Client) RemoveACLs(ctx context.Context, filters ...ACL) ([]ACL, error) {
	var request codec.RemoveACLsRequest
	for _, filter := range filters {
		sent, err := filter.wire()
		if err != nil {
			return nil, err
		}
		request.Filters = append(request.Filters, codec.ACLFilter(sent))
	}
	reply, err := callAny[codec.ACLs](ctx, c, codec.TypeRemoveACLs, request)
	return aclsOf(reply), err
}

func (a ACL) wire() (sent codec.ACL, err error) {
	if sent.Name, sent.Host = a.Name, a.Host; a.User != "" {
		sent.Principal = codec.UserPrefix + a.User
	}
	err = cmp.Or(parseWord(a.Resource, &sent.Type), parseWord(a.Pattern, &sent.Pattern), parseWord(a.Operation, &sent.Operation), parseWord(a.Permission, &sent.Permission))
	return sent, err
}

func parseWord[Word ~string](word Word, value encoding.TextUnmarshaler) error {
	if word == "" {
		return nil
	}
	if err := value.UnmarshalText([]byte(word)); err != nil {
		return errcode.Errorf(errcode.InvalidRequest, "%v", err)
	}
	return nil
}

func aclsOf(reply codec.ACLs) (acls []ACL) {
	for _, acl := range reply.ACLs {
		acls = append(acls, ACL{
			User: strings.TrimPrefix(acl.Principal, codec.UserPrefix), Permission: Permission(acl.Permission.String()), Operation: Operation(acl.Operation.String()),
			Resource: Resource(acl.Type.String()), Name: acl.Name, Pattern: Pattern(acl.Pattern.String()), Host: acl.Host,
		})
	}
	return acls
}
