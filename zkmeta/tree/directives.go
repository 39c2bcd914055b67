package tree

import (
	"slices"

	"github.com/echolog/echolog/codec"
)

// Directives are what operators have said about where replicas go. They are immutable once shared.
//
// A controller of the first release drops them. At that release's level they can only name
// forgotten brokers, which would then keep their logs if they returned.
type Directives struct {
	// Drained brokers get no new replicas.
	Drained []int32 `json:"drained,omitempty"`
	// Forgotten brokers get none either, until a later registration has removed their logs.
	// The epoch is that of the registration that was forgotten, or 0 once that has ended.
	Forgotten []codec.Member `json:"forgotten,omitempty"`
	// ThrottleBytes, unless 0, is the rate of the moves that Kafka's clients start.
	ThrottleBytes int64 `json:"throttle_bytes,omitempty"`
}

// Bars reports whether a broker may get no new replicas.
func (d Directives) Bars(broker int32) bool {
	return slices.Contains(d.Drained, broker) || d.Forgot(broker)
}

// Forgot reports whether a broker is forgotten.
func (d Directives) Forgot(broker int32) bool {
	return slices.ContainsFunc(d.Forgotten, func(m codec.Member) bool { return m.ID == broker })
}

// Returned reports whether a registration is that of a forgotten broker that has come back.
func (d Directives) Returned(member codec.Member) bool {
	return d.Forgot(member.ID) && !slices.Contains(d.Forgotten, member)
}

// Without returns the directives that say nothing of a broker.
func (d Directives) Without(broker int32) Directives {
	d.Drained = Without(d.Drained, []int32{broker})
	d.Forgotten = slices.DeleteFunc(slices.Clone(d.Forgotten), func(m codec.Member) bool { return m.ID == broker })
	return d
}

// Equal reports whether two sets of directives are the same.
func (d Directives) Equal(other Directives) bool {
	return slices.Equal(d.Drained, other.Drained) && slices.Equal(d.Forgotten, other.Forgotten) && d.ThrottleBytes == other.ThrottleBytes
}
