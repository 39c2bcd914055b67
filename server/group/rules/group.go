package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// The states of a group, in the order in which a rebalance passes them. The
// numbers are stored.
type state uint8

const (
	empty      state = iota
	preparing        // gathering joins
	completing       // waiting for the leader's assignment
	stable
)

var stateNames = [...]string{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"}

type group struct {
	shard *Shard
	name  string

	state        state
	generation   int32
	protocolType string
	protocol     string
	leaderID     string
	// members are in the order in which they came. None if and only if the state is empty.
	members     []*member
	memberBytes int
	invited     []invitation
	// deadline ends the wait for joins while preparing, the wait for syncs
	// after that, and the life of an empty group that has no offsets.
	deadline time.Time

	// consumers, if set, has the members, and the classic fields above are those of an empty group.
	consumers *consumerGroup
	// storedAt is the time of the group's last record. In an empty group, that is when its last member went.
	storedAt time.Time

	offsets map[partition]offset
	// pending is by producer id. Its transactions have pendingOffsets in all, of
	// which unstable counts those in each partition, and none ranks above lastRank.
	pending        map[int64]*transaction
	pendingOffsets int
	unstable       map[partition]int
	lastRank       int64
}

// hasOffsets counts pending ones too.
func (g *group) hasOffsets() bool { return len(g.offsets) > 0 || len(g.pending) > 0 }

// size counts the members, of either protocol.
func (g *group) size() int {
	if g.consumers != nil {
		return len(g.consumers.members)
	}
	return len(g.members)
}

// An invitation is a member id that was handed out and has not joined yet.
type invitation struct {
	memberID string
	expires  time.Time
}

type member struct {
	id, instanceID       string
	clientID, clientHost string
	sessionTimeout       time.Duration
	rebalanceTimeout     time.Duration
	protocols            []codec.GroupProtocol
	assignment           []byte

	expires time.Time
	// joining and syncing are requests that wait. A session does not expire meanwhile.
	joining, syncing Ticket
	// synced says that the member has asked for its share of this generation.
	synced         bool
	commitSequence int64
}

func (m *member) waiting() bool { return m.joining != 0 || m.syncing != 0 }

func (m *member) metadata(protocol string) (metadata []byte, offered bool) {
	for _, p := range m.protocols {
		if p.Name == protocol {
			return p.Metadata, true
		}
	}
	return nil, false
}

func (m *member) bytes() int {
	total := memberOverheadBytes + len(m.id) + len(m.instanceID) + len(m.clientID) + len(m.clientHost) + len(m.assignment)
	return total + protocolBytes(m.protocols)
}

func protocolBytes(protocols []codec.GroupProtocol) int {
	total := 0
	for _, p := range protocols {
		total += protocolOverheadBytes + len(p.Name) + len(p.Metadata)
	}
	return total
}

func (g *group) find(match func(*member) bool) *member {
	if i := slices.IndexFunc(g.members, match); i >= 0 {
		return g.members[i]
	}
	return nil
}

func (g *group) byID(id string) *member {
	return g.find(func(m *member) bool { return m.id == id })
}

func (g *group) byInstance(id string) *member {
	return g.find(func(m *member) bool { return id != "" && m.instanceID == id })
}

// identify returns the member that speaks.
func (g *group) identify(who codec.GroupMember) (*member, error) {
	m := g.byID(who.MemberID)
	if who.InstanceID != "" {
		m = g.byInstance(who.InstanceID)
	}
	switch {
	case m == nil:
		return nil, errUnknownMember(who.MemberID)
	case m.id != who.MemberID:
		return nil, errFenced(who.InstanceID)
	}
	return m, nil
}

// current returns the member that speaks, if it is of this generation.
func (g *group) current(who codec.GroupMember) (*member, error) {
	m, err := g.identify(who)
	if err == nil && who.Generation != g.generation {
		return nil, errcode.Errorf(errcode.IllegalGeneration, "group %q is in generation %d, not %d; join again", g.name, g.generation, who.Generation)
	}
	return m, err
}

func (g *group) renewSession(m *member) { m.expires = g.shard.after(m.sessionTimeout) }

// refuseWaiting answers whatever m waits for with err.
func (g *group) refuseWaiting(m *member, err error) {
	g.shard.reply(Reply{Ticket: m.joining, Err: err})
	g.shard.reply(Reply{Ticket: m.syncing, Err: err})
	m.joining, m.syncing = 0, 0
	g.renewSession(m)
}

// makeRoom admits the group, if its members may grow by addedBytes.
func (g *group) makeRoom(addedBytes int) error {
	if g.memberBytes+addedBytes > maxMemberBytes {
		return errcode.Errorf(errcode.GroupFull, "the subscriptions and assignments of group %q would pass %d bytes; split the group", g.name, maxMemberBytes)
	}
	return g.shard.admit(g, addedBytes)
}

// recount follows every change to the members.
func (g *group) recount() {
	g.shard.bytes -= g.memberBytes
	g.memberBytes = 0
	for _, m := range g.members {
		g.memberBytes += m.bytes()
	}
	if g.consumers != nil {
		g.memberBytes += g.consumers.bytes()
	}
	g.shard.bytes += g.memberBytes
}

func (g *group) store() {
	g.storedAt = g.shard.now
	g.shard.write(g.record())
}

func (g *group) delete() {
	defer g.shard.writeAsOne()()
	g.dropConsumers()
	g.dropOffsets(func(partition, offset) bool { return true })
	g.shard.write(Record{Key: groupKey(g.name)})
	g.dropInvitations(func(invitation) bool { return true })
	delete(g.shard.groups, g.name)
}

func (g *group) summary() codec.GroupDescription {
	if c := g.consumers; c != nil {
		return codec.GroupDescription{
			Group: g.name, Type: codec.ConsumerGroup, State: c.stateName(), Generation: c.epoch, ProtocolType: consumerProtocolType, Protocol: c.electAssignor(),
		}
	}
	return codec.GroupDescription{Group: g.name, State: stateNames[g.state], Generation: g.generation, ProtocolType: g.protocolType, Protocol: g.protocol}
}

func (g *group) describeMembers() []codec.MemberDescription {
	if g.consumers != nil {
		return g.consumers.describeAsClassic()
	}
	var members []codec.MemberDescription
	for _, m := range g.members {
		metadata, _ := m.metadata(g.protocol)
		members = append(members, codec.MemberDescription{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.clientHost,
			Metadata: metadata, Assignment: m.assignment,
		})
	}
	return members
}

var errRebalancing = errcode.Errorf(errcode.RebalanceInProgress, "the group is sharing out its partitions anew; join again")

func errUnknownMember(id string) error {
	return errcode.Errorf(errcode.UnknownMember, "%.128q is not in the group: it left or timed out; join as a new member", id)
}

func errFenced(instanceID string) error {
	return errcode.Errorf(errcode.FencedInstance, "a newer member has instance id %q; give each process its own", instanceID)
}
