package kafka

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

const endpointsTag = 0

// leaders are the brokers that a reply sends its client to. With their ids and addresses
// beside the error (KIP-951), the client goes there at once, and needs no new metadata first.
type leaders []codec.BrokerAddress

// appendLeader writes the tags that end a partition of the reply.
func (l *leaders) appendLeader(out *writer, tag uint64, caller *session.Session, id codec.PartitionID, code errcode.Code) {
	if code != errcode.NotLeader && code != errcode.StaleLeaderEpoch {
		out.noTags()
		return
	}
	leader, leaderEpoch, known := caller.Leader(id)
	// A leader that refuses is making way. Clients that are sent back to it do not pause.
	if _, self := caller.Identity(); !known || leader.ID == self && code == errcode.NotLeader {
		out.noTags()
		return
	}
	if !slices.Contains(*l, leader) {
		*l = append(*l, leader)
	}
	field := writer{flexible: true}
	field.int32(leader.ID)
	field.int32(leaderEpoch)
	field.noTags()
	out.onlyTag(tag, field.bytes)
}

// appendEndpoints writes the tags that end the reply.
func (l *leaders) appendEndpoints(out *writer) {
	if len(*l) == 0 {
		out.noTags()
		return
	}
	field := writer{flexible: true}
	field.length(len(*l))
	for _, leader := range *l {
		host, port := splitAddress(leader.Address)
		field.int32(leader.ID)
		field.string([]byte(host))
		field.int32(port)
		field.nullableString(orNull(leader.Rack))
		field.noTags()
	}
	out.onlyTag(endpointsTag, field.bytes)
}
