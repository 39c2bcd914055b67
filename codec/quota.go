package codec

// Types of quotas, on the client port. The numbers are part of the protocol.
const (
	TypeListQuotas  Type = 60
	TypeChangeQuota Type = 61
	// TypeThrottled is no request. It comes right before a reply, to a client whose hello asked for it.
	TypeThrottled Type = 62
)

// Quotas is the reply to TypeListQuotas.
type Quotas struct {
	Quotas []Quota `json:"quotas"`
}

// Throttled says how long a quota makes the connection's next produce or fetch wait.
type Throttled struct {
	Millis int64 `json:"throttle_ms"`
}
