package session

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/policy"
)

const adminPrincipal = codec.UserPrefix + codec.AdminUser

// Cluster is the resource of requests that are about no one topic, group or transactional id.
var Cluster = codec.Resource{Type: codec.ResourceCluster, Name: codec.ClusterName}

// Topic returns the resource of a topic, which need not exist.
func Topic(name string) codec.Resource { return codec.Resource{Type: codec.ResourceTopic, Name: name} }

// Group returns the resource of a group.
func Group(name string) codec.Resource { return codec.Resource{Type: codec.ResourceGroup, Name: name} }

// TransactionalID returns the resource of a transactional id.
func TransactionalID(id string) codec.Resource {
	return codec.Resource{Type: codec.ResourceTransactionalID, Name: id}
}

// Policy returns the users, ACLs and quotas as this broker knows them now.
func (s *Session) Policy() *policy.Policy { return s.core.config.Broker.View().Policy }

// Policy also returns a channel that is closed at the next view, which may have another Policy.
func (c *Core) Policy() (current *policy.Policy, replaced <-chan struct{}) {
	cluster := c.config.Broker.Cluster()
	return cluster.Policy, cluster.Replaced
}

// Authorize is the one decision of access control. It audits a denial, and returns Kafka's error
// for that kind of resource. It does not block, and allocates only to deny.
//
// Unless the broker requires authentication it denies nothing. It then still audits what
// it would deny to those who have logged in, so that ACLs can be tried before they count.
func (s *Session) Authorize(operation codec.Operation, resource codec.Resource) error {
	if !s.judged() || s.granted(resource).Has(operation) {
		return nil
	}
	return s.deny(operation, resource)
}

// Allowed is Authorize with no audit. It is for listings, which leave out what the caller may not see.
func (s *Session) Allowed(operation codec.Operation, resource codec.Resource) bool {
	return s.Operations(resource).Has(operation)
}

// Operations returns all that the caller may do to a resource.
func (s *Session) Operations(resource codec.Resource) policy.Operations {
	if !s.core.config.RequireAuth {
		return policy.AllOperations
	}
	return s.granted(resource)
}

// RequiresAuth reports whether this broker enforces ACLs.
func (s *Session) RequiresAuth() bool { return s.core.config.RequireAuth }

// judged reports whether the ACLs are consulted for this caller.
func (s *Session) judged() bool {
	principal := s.caller.Load().Principal
	return principal != adminPrincipal && (s.core.config.RequireAuth || principal != Anonymous)
}

func (s *Session) granted(resource codec.Resource) policy.Operations {
	switch s.caller.Load().Principal {
	case Anonymous:
		return 0
	case adminPrincipal:
		return policy.AllOperations
	default:
		return s.Policy().Operations(s.identity(), resource)
	}
}

func (s *Session) identity() policy.Identity {
	return policy.Identity{Principal: s.caller.Load().Principal, Host: s.host}
}

func (s *Session) deny(operation codec.Operation, resource codec.Resource) error {
	if !s.core.config.RequireAuth {
		s.auditDenial("would deny", operation, resource)
		return nil
	}
	return s.refuse(operation, resource)
}

// authorizeAlways guards users and ACLs on every broker, so that nobody can plant any before authentication is required.
func (s *Session) authorizeAlways(operation codec.Operation) error {
	switch {
	case s.granted(Cluster).Has(operation):
		return nil
	case !s.judged():
		s.auditDenial("denied", operation, Cluster)
		return errcode.Errorf(errcode.SecurityDisabled, "users and ACLs are only for those who log in: start the broker with --admin-password-file, and log in as %s", codec.AdminUser)
	}
	return s.refuse(operation, Cluster)
}

func (s *Session) refuse(operation codec.Operation, resource codec.Resource) error {
	// Clients give up on a denial, and this passes.
	if err := s.Policy().CheckSettled(); err != nil {
		return err
	}
	s.auditDenial("denied", operation, resource)
	return s.denial(operation, resource)
}

var denialCodes = map[codec.ResourceType]errcode.Code{
	codec.ResourceTopic: errcode.TopicDenied, codec.ResourceGroup: errcode.GroupDenied,
	codec.ResourceCluster: errcode.ClusterDenied, codec.ResourceTransactionalID: errcode.TransactionalIDDenied,
}

func (s *Session) denial(operation codec.Operation, resource codec.Resource) error {
	const remedy = `an administrator can allow it with "echolog acl allow"`
	code, principal := denialCodes[resource.Type], s.caller.Load().Principal
	if resource == Cluster {
		return errcode.Errorf(code, "%q lacks the operation %s on the cluster; %s", principal, operation, remedy)
	}
	return errcode.Errorf(code, "%q lacks the operation %s on %s %.255q; %s", principal, operation, resource.Type, resource.Name, remedy)
}

// withoutName is for a denial of something whose name the caller did not give, and must not learn.
func withoutName(err error, what string) error {
	if code := errcode.Of(err); code != errcode.OK && !code.Retriable() {
		return errcode.Errorf(code, `the caller lacks a right to %s; the broker's audit log names it, and "echolog acl allow" gives it`, what)
	}
	return err
}
