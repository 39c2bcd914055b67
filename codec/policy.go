package codec

import "fmt"

// The policy is a cluster's users, ACLs and quotas.

// AdminUser may do everything, whatever the ACLs say.
const AdminUser = "admin"

// ScramMechanism has Kafka's numbers.
type ScramMechanism int8

// The hashes that SCRAM is offered with.
const (
	ScramSHA256 ScramMechanism = 1
	ScramSHA512 ScramMechanism = 2
)

func (m ScramMechanism) String() string {
	switch m {
	case ScramSHA256:
		return "SCRAM-SHA-256"
	case ScramSHA512:
		return "SCRAM-SHA-512"
	}
	return fmt.Sprintf("mechanism %d", int8(m))
}

// Credential is what a broker keeps of a password, as RFC 5802 has it.
type Credential struct {
	Mechanism  ScramMechanism `json:"mechanism"`
	Iterations int32          `json:"iterations"`
	Salt       []byte         `json:"salt"`
	StoredKey  []byte         `json:"stored_key"`
	ServerKey  []byte         `json:"server_key"`
}

// User exists for as long as it has a credential. They are in the order of their mechanisms.
type User struct {
	Name        string       `json:"name"`
	Credentials []Credential `json:"credentials"`
	// Created is the policy's revision at that time. It tells a user from an earlier one of its name.
	Created int64 `json:"created"`
}

// UserChange is made whole or not at all. Remove comes before Set.
type UserChange struct {
	Name string
	// MustBeNew refuses a user that exists, and MustExist one that does not.
	MustBeNew, MustExist bool
	// Delete removes all credentials.
	Delete bool
	Remove []ScramMechanism
	Set    []Credential
}

// QuotaScope says whom one half of a QuotaEntity covers.
type QuotaScope int8

const (
	// QuotaAbsent leaves that half out.
	QuotaAbsent QuotaScope = iota
	// QuotaDefault covers each one that has no quota of its own.
	QuotaDefault
	// QuotaNamed covers one name, which may be empty for a client id.
	QuotaNamed
)

// QuotaName is one half of a QuotaEntity.
type QuotaName struct {
	Scope QuotaScope `json:"scope"`
	Name  string     `json:"name,omitempty"`
}

// QuotaEntity is whom a quota is for. At least one half is not absent.
type QuotaEntity struct {
	User     QuotaName `json:"user,omitzero"`
	ClientID QuotaName `json:"client_id,omitzero"`
}

// Quota has 0 for each limit that it does not set. Rates are in bytes per second.
type Quota struct {
	QuotaEntity
	ProduceRate int64 `json:"produce_rate,omitempty"`
	ConsumeRate int64 `json:"consume_rate,omitempty"`
	Connections int64 `json:"connections,omitempty"`
}

// QuotaChange keeps each limit that is nil, and removes each that is 0. A quota ends with its last limit.
type QuotaChange struct {
	QuotaEntity
	ProduceRate *int64 `json:"produce_rate,omitempty"`
	ConsumeRate *int64 `json:"consume_rate,omitempty"`
	Connections *int64 `json:"connections,omitempty"`
}

// PolicyChange is stored in one write. Each item is made or refused by itself, and ACLs are removed before any is added.
type PolicyChange struct {
	Users      []UserChange
	RemoveACLs []ACLFilter
	AddACLs    []ACL
	Quotas     []QuotaChange
	// AllOrNone makes an item's refusal that of the whole change.
	AllOrNone    bool
	ValidateOnly bool
}

// PolicyOutcome has an entry for each item of a PolicyChange. An error is nil if the item was made.
type PolicyOutcome struct {
	Users, RemoveACLs, AddACLs, Quotas []error
	// Removed has the ACLs that each filter selected.
	Removed [][]ACL
}
