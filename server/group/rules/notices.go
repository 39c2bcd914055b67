package rules

// NoticeKind is something that happened to a group, and that an operator may ask about.
type NoticeKind int8

const (
	// Rebalanced: the members have a new assignment.
	Rebalanced NoticeKind = iota
	// Emptied: the last member went.
	Emptied
	// SessionEnded: a member was removed, since nothing was heard from it.
	SessionEnded
	// TooSlow: a member was removed, since it did not keep up with a rebalance.
	TooSlow
	// Reset: offsets were moved from outside the group.
	Reset
)

// Notice is for the log. It is true once the step's writes are committed.
type Notice struct {
	Kind  NoticeKind
	Group string
	// Generation, Members and Assignor are as they then stand.
	Generation int32
	Members    int
	Assignor   string
	// MemberID and ClientHost are those of a member that was removed.
	MemberID, ClientHost string
	// Moves are those of a Reset, in order.
	Moves []OffsetMove
}

// OffsetMove is From -1 where there was no commit.
type OffsetMove struct {
	Topic     string
	Partition int32
	From, To  int64
}

func (g *group) notice(n Notice) {
	summary := g.summary()
	n.Group, n.Generation, n.Members, n.Assignor = g.name, summary.Generation, g.size(), summary.Protocol
	g.shard.effects.Notices = append(g.shard.effects.Notices, n)
}

// expel is remove for members that did not ask to go.
func (g *group) expel(kind NoticeKind, match func(*member) bool) {
	for _, m := range g.members {
		if match(m) {
			g.notice(Notice{Kind: kind, MemberID: m.id, ClientHost: m.clientHost})
		}
	}
	g.remove(match)
}

// noticeReset comes before changes are stored. A consumer that assigns partitions to itself commits from
// outside too, and Kafka's protocol does not tell the two apart. But it neither goes back, nor follows members.
func (g *group) noticeReset(e Commit, changes map[partition]offset) {
	if e.Generation >= 0 {
		return
	}
	isReset := e.Reset
	for p, o := range changes {
		former, found := g.offsets[p]
		isReset = isReset || found && (o.next < former.next || o.next != former.next && !former.committedAt.After(g.storedAt))
	}
	if !isReset {
		return
	}
	n := Notice{Kind: Reset}
	for _, p := range sortedPartitions(changes) {
		move := OffsetMove{Topic: p.topic, Partition: p.index, From: -1, To: changes[p].next}
		if former, found := g.offsets[p]; found {
			move.From = former.next
		}
		n.Moves = append(n.Moves, move)
	}
	g.notice(n)
}
