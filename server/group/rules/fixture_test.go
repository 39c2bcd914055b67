package rules

import (
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

const (
	session   = 10 * time.Second
	rebalance = time.Minute
)

var (
	ordersID   = codec.TopicID{1}
	testConfig = Config{SessionTimeout: session, HeartbeatInterval: time.Second}
)

// world drives a Shard, with a log on which every write commits at once.
type world struct {
	t     require.TestingT
	shard *Shard
	now   time.Time
	log   []Record
	// storedAt has the time of each key's last record.
	storedAt map[string]time.Time
	topics   map[string]Topic
	// writes counts the Writes of the last step.
	writes  int
	tickets Ticket
	replies map[Ticket]Reply
	notices []Notice
}

func newWorld(t require.TestingT) *world {
	w := &world{t: t, storedAt: map[string]time.Time{}, topics: map[string]Topic{}, shard: NewShard(testConfig), now: time.Unix(1_000_000, 0), replies: map[Ticket]Reply{}}
	w.setTopic("orders", ordersID, 4)
	return w
}

// setTopic deletes the topic if it has no partitions.
func (w *world) setTopic(name string, id codec.TopicID, partitions int32) {
	if w.topics[name] = (Topic{id, partitions}); partitions == 0 {
		delete(w.topics, name)
	}
	w.step(0, NewCatalog(maps.Clone(w.topics)))
}

func (w *world) send(event Event) Ticket {
	w.tickets++
	if join, ok := event.(Join); ok {
		join.Unique = strconv.Itoa(int(w.tickets))
		event = join
	}
	w.step(w.tickets, event)
	return w.tickets
}

func (w *world) step(ticket Ticket, event Event) {
	effects := w.shard.Step(w.now, ticket, event)
	w.writes, w.notices = len(effects.Writes), append(w.notices, effects.Notices...)
	for _, write := range effects.Writes {
		w.log = append(w.log, write...)
		for _, record := range write {
			w.storedAt[string(record.Key)] = w.now
		}
	}
	for _, reply := range effects.Replies {
		require.False(w.t, w.answered(reply.Ticket), "ticket %d is answered twice", reply.Ticket)
		w.replies[reply.Ticket] = reply
	}
}

func (w *world) answered(ticket Ticket) bool {
	_, answered := w.replies[ticket]
	return answered
}

func (w *world) reply(ticket Ticket) Reply {
	require.True(w.t, w.answered(ticket), "ticket %d still waits", ticket)
	return w.replies[ticket]
}

func (w *world) do(event Event) error { return w.reply(w.send(event)).Err }

// pass ticks only when the Shard asks for it, so a deadline that it forgets shows.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for at := w.shard.WakeAt(); !at.IsZero() && !at.After(end); at = w.shard.WakeAt() {
		w.now = at
		w.step(0, Tick{})
	}
	w.now = end
}

// passAlive lets time pass while some members send heartbeats.
func (w *world) passAlive(d time.Duration, members ...codec.GroupMember) {
	for range d / time.Second {
		for _, m := range members {
			w.send(Heartbeat(m))
		}
		w.pass(time.Second)
	}
}

func (w *world) restored() *Shard {
	shard := NewShard(testConfig)
	for _, record := range w.log {
		require.NoError(w.t, shard.Restore(record, w.storedAt[string(record.Key)]))
	}
	return shard
}

func (w *world) failOver() {
	w.shard = w.restored()
	w.step(0, Resume{})
	w.step(0, NewCatalog(maps.Clone(w.topics)))
}

func (w *world) describe() codec.GroupDescription {
	description, err := w.shard.Describe("g")
	require.NoError(w.t, err)
	return description
}

var newcomer = codec.GroupMember{Group: "g", Generation: codec.NoGeneration}

func static(instanceID string) codec.GroupMember {
	return codec.GroupMember{Group: "g", InstanceID: instanceID, Generation: codec.NoGeneration}
}

func joinOf(who codec.GroupMember, protocols ...string) Join {
	request := codec.JoinGroupRequest{
		GroupMember: who, ClientID: "c", ProtocolType: "consumer",
		SessionTimeoutMillis: int32(session.Milliseconds()), RebalanceTimeoutMillis: int32(rebalance.Milliseconds()),
	}
	if len(protocols) == 0 {
		protocols = []string{"range"}
	}
	for _, name := range protocols {
		request.Protocols = append(request.Protocols, codec.GroupProtocol{Name: name, Metadata: []byte("for " + name)})
	}
	return Join{JoinGroupRequest: request}
}

// joined returns who as the reply to its join made it.
func (w *world) joined(who codec.GroupMember, ticket Ticket) codec.GroupMember {
	reply := w.reply(ticket)
	require.NoError(w.t, reply.Err)
	who.MemberID, who.Generation = reply.Join.MemberID, reply.Join.Generation
	return who
}

// form makes a stable group, led by the first member, in which each one's share is its id.
func (w *world) form(members ...codec.GroupMember) []codec.GroupMember {
	members[0] = w.joined(members[0], w.send(joinOf(members[0])))
	tickets := make([]Ticket, len(members))
	for i := 1; i < len(members); i++ {
		tickets[i] = w.send(joinOf(members[i]))
	}
	tickets[0] = w.send(joinOf(members[0]))
	shares := map[string][]byte{}
	for i := range members {
		members[i] = w.joined(members[i], tickets[i])
		shares[members[i].MemberID] = []byte(members[i].MemberID)
	}
	for _, m := range members {
		require.NoError(w.t, w.do(Sync{GroupMember: m, Assignments: shares}))
	}
	return members
}

func commitOf(who codec.GroupMember, offsets ...int64) Commit {
	commit := Commit{GroupMember: who}
	for partition, offset := range offsets {
		commit.Offsets = append(commit.Offsets, codec.GroupOffset{Topic: "orders", TopicID: ordersID, Partition: int32(partition), Offset: offset})
	}
	return commit
}

func (w *world) offsets() (offsets []int64) {
	for _, o := range w.shard.Offsets("g") {
		offsets = append(offsets, o.Offset)
	}
	return offsets
}

// pair is a stable group of a leader and a follower.
func pair(t *testing.T) (w *world, leader, follower codec.GroupMember) {
	w = newWorld(t)
	members := w.form(newcomer, newcomer)
	return w, members[0], members[1]
}
