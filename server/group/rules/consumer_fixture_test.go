package rules

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
)

// reader is a member of the consumer protocol, as its client knows itself.
type reader struct {
	*world
	id         string
	instanceID *string
	epoch      int32
	assigned   []codec.TopicPartitions
}

func (r *reader) joinRequest() ConsumerHeartbeat {
	return ConsumerHeartbeat{ConsumerHeartbeatRequest: codec.ConsumerHeartbeatRequest{
		Group: "g", MemberID: r.id, InstanceID: r.instanceID, RebalanceTimeoutMillis: int32(rebalance.Milliseconds()),
		Topics: []string{"orders"}, Owned: []codec.TopicPartitions{},
	}}
}

// request says nothing but who speaks.
func (r *reader) request() ConsumerHeartbeat {
	return ConsumerHeartbeat{ConsumerHeartbeatRequest: codec.ConsumerHeartbeatRequest{
		Group: "g", MemberID: r.id, InstanceID: r.instanceID, MemberEpoch: r.epoch, RebalanceTimeoutMillis: unchangedTimeout,
	}}
}

func (r *reader) say(e ConsumerHeartbeat) error {
	reply := r.reply(r.send(e))
	require.LessOrEqual(r.t, r.writes, 1, "a failover could tear this step")
	if reply.Err == nil {
		r.epoch = reply.Consumer.MemberEpoch
	}
	if reply.Consumer.Assignment != nil {
		r.assigned = reply.Consumer.Assignment
	}
	return reply.Err
}

// listen hears of a new assignment, and confirms none.
func (r *reader) listen() []int32 {
	require.NoError(r.t, r.say(r.request()))
	return r.partitions()
}

// confirm says that the member reads just what it was last assigned.
func (r *reader) confirm() []int32 {
	e := r.request()
	e.Owned = r.assigned
	require.NoError(r.t, r.say(e))
	return r.partitions()
}

func (r *reader) leave(epoch int32) {
	r.epoch = epoch
	require.NoError(r.t, r.say(r.request()))
}

func (r *reader) partitions() (indexes []int32) {
	for _, topic := range r.assigned {
		indexes = append(indexes, topic.Partitions...)
	}
	return indexes
}

func (r *reader) commit(epoch int32, offsets ...int64) error {
	commit := commitOf(codec.GroupMember{Group: "g", MemberID: r.id, Generation: epoch}, offsets...)
	commit.MemberEpochs = true
	return r.do(commit)
}

func (w *world) joinReader(id string, changes ...func(*ConsumerHeartbeat)) *reader {
	r := &reader{world: w, id: id}
	e := r.joinRequest()
	for _, change := range changes {
		change(&e)
	}
	r.instanceID = e.InstanceID
	require.NoError(w.t, r.say(e))
	return r
}

func asInstance(id string) func(*ConsumerHeartbeat) {
	return func(e *ConsumerHeartbeat) { e.InstanceID = &id }
}

func (w *world) settle(readers ...*reader) {
	for range 3 {
		for _, r := range readers {
			r.confirm()
		}
	}
	require.Equal(w.t, "Stable", w.describe().State)
}

// classicJoin is from a consumer of orders that still reads the partitions owned.
func classicJoin(who codec.GroupMember, owned ...int32) Join {
	join := joinOf(who)
	join.Protocols[0].Metadata = (&kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{"orders"}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "orders", Partitions: owned}},
	}).AppendTo(nil)
	return join
}

func ordersAssignment(partitions ...int32) []byte {
	return appendAssignment([]codec.TopicPartitions{{Topic: "orders", Partitions: partitions}})
}

// classicReader makes a stable classic group, whose one member reads all of orders.
func (w *world) classicReader(who codec.GroupMember) codec.GroupMember {
	who = w.joined(who, w.send(classicJoin(who)))
	require.NoError(w.t, w.do(Sync{GroupMember: who, Assignments: map[string][]byte{who.MemberID: ordersAssignment(0, 1, 2, 3)}}))
	return who
}
