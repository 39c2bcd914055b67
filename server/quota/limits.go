// Package quota counts what callers use against their quotas, and says how long each
// must wait. It has no clock or goroutine. This package is not a public Go API.
package quota

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/policy"
)

// Kind is what a limit counts.
type Kind int8

// The two rates come first.
const (
	Produce Kind = iota
	Consume
	connections

	// Rates is how many kinds count bytes per second.
	Rates = connections
	kinds = connections + 1
)

func (k Kind) String() string { return [kinds]string{"produce", "consume", "connections"}[k] }

// Caller is whom a connection speaks for.
type Caller struct{ User, ClientID string }

// limit is one that applies to a caller. All callers with an equal limit share it.
type limit struct {
	kind Kind
	// A half that the quota leaves out is absent here, and a default one has the caller's name.
	sharers codec.QuotaEntity
	// value is 0 for no limit.
	value int64
}

// scopes are in the order of their precedence, which is Kafka's.
var scopes = [...]codec.QuotaScope{codec.QuotaNamed, codec.QuotaDefault, codec.QuotaAbsent}

// limitsOf takes each limit from the most specific quota that sets it.
func limitsOf(current *policy.Policy, caller Caller) (limits [kinds]limit) {
	for _, user := range scopes {
		for _, clientID := range scopes {
			quota, _ := current.Quota(codec.QuotaEntity{User: stated(user, caller.User), ClientID: stated(clientID, caller.ClientID)})
			for kind, value := range [kinds]int64{quota.ProduceRate, quota.ConsumeRate, quota.Connections} {
				if value > 0 && limits[kind].value == 0 {
					sharers := codec.QuotaEntity{User: shared(user, caller.User), ClientID: shared(clientID, caller.ClientID)}
					limits[kind] = limit{Kind(kind), sharers, value}
				}
			}
		}
	}
	// Whatever the quotas say, somebody can still change them.
	if caller.User == codec.AdminUser {
		limits[connections] = limit{}
	}
	return limits
}

func stated(scope codec.QuotaScope, name string) codec.QuotaName {
	if scope == codec.QuotaNamed {
		return codec.QuotaName{Scope: scope, Name: name}
	}
	return codec.QuotaName{Scope: scope}
}

func shared(scope codec.QuotaScope, name string) codec.QuotaName {
	if scope == codec.QuotaDefault {
		scope = codec.QuotaNamed
	}
	return stated(scope, name)
}
