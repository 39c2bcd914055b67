package rules

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// crowd is clients that speak out of turn, under present and past identities.
type crowd struct {
	*world
	random     *rand.Rand
	identities []codec.GroupMember
	waiting    map[Ticket]Event
	// newest and the ledger are what the clients were told.
	newest int32
	ledger
}

func TestRandomHistories(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			first, second := runCrowd(t, seed), runCrowd(t, seed)
			require.Equal(t, first.log, second.log, "equal events gave different records")
			require.Equal(t, first.replies, second.replies, "equal events gave different replies")
		})
	}
}

func runCrowd(t *testing.T, seed uint64) *crowd {
	c := &crowd{
		world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), waiting: map[Ticket]Event{},
		identities: []codec.GroupMember{newcomer, newcomer, static("a"), static("b")},
	}
	// An offset keeps the group, and so its count of generations, from expiring.
	c.ask(commitOf(newcomer, 0))
	for range 300 {
		c.act()
		c.hear()
		if c.random.IntN(2) == 0 {
			c.transact(c.identities[len(c.identities)-1])
		}
		c.checkState()
	}
	c.pass(5 * rebalance)
	c.hear()
	require.Empty(t, c.waiting, "requests were never answered")
	require.Empty(t, c.describe().Members, "silent members stayed")
	c.compact()
	require.Equal(t, c.shard.Offsets("g"), c.restored().Offsets("g"))
	require.Equal(t, c.shard.Pending(), c.restored().Pending())
	require.Equal(t, c.shard.List(), c.restored().List())
	require.Equal(t, c.shard.bytes, c.restored().bytes)
	return c
}

func (c *crowd) ask(event Event) { c.waiting[c.send(event)] = event }

func (c *crowd) act() {
	who := c.identities[max(len(c.identities)-1-c.random.IntN(5), 0)]
	if c.random.IntN(8) == 0 {
		who = c.identities[c.random.IntN(4)]
	}
	switch n := c.random.IntN(100); {
	case n < 35:
		join := joinOf(who, [][]string{{"range"}, {"sticky", "range"}, {"range", "sticky"}, {"sticky"}}[c.random.IntN(4)]...)
		join.RequireMemberID = c.random.IntN(2) == 0
		c.ask(join)
	case n < 55:
		c.ask(Sync{GroupMember: who, Assignments: map[string][]byte{who.MemberID: {1}}})
	case n < 65:
		c.ask(Heartbeat(who))
	case n < 80:
		c.ask(commitOf(who, c.random.Int64N(1000), c.random.Int64N(1000)))
		if c.reply(c.tickets).Err == nil && len(c.describe().Members) > 0 {
			require.Equal(c.t, c.describe().Generation, who.Generation, "an old generation committed")
		}
	case n < 85:
		c.ask(Leave(who))
	case n < 97:
		c.pass(time.Duration(c.random.IntN(8000)) * time.Millisecond)
	default:
		c.compact()
		c.failOver()
		clear(c.waiting)
	}
}

func (c *crowd) hear() {
	for _, ticket := range slices.Sorted(maps.Keys(c.waiting)) {
		if !c.answered(ticket) {
			continue
		}
		event, reply := c.waiting[ticket], c.reply(ticket)
		delete(c.waiting, ticket)
		if reply.Err != nil {
			continue
		}
		switch event := event.(type) {
		case Join:
			c.identities = append(c.identities, c.joined(event.GroupMember, ticket))
			c.newest = max(c.newest, reply.Join.Generation)
		case Commit:
			c.add(event, codec.NoProducer, 0)
		}
	}
}

// compact drops a random part of the records that compaction may drop.
func (c *crowd) compact() {
	last := map[string]int{}
	for i, record := range c.log {
		last[string(record.Key)] = i
	}
	var kept []Record
	for i, record := range c.log {
		if last[string(record.Key)] == i || c.random.IntN(2) == 0 {
			kept = append(kept, record)
		}
	}
	c.log = kept
}

func (c *crowd) checkState() {
	g := c.shard.groups["g"]
	require.GreaterOrEqual(c.t, g.generation, c.newest, "a generation that a member has seen could come again")
	require.Equal(c.t, g.state == empty, len(g.members) == 0)
	if g.state == completing || g.state == stable {
		require.NotNil(c.t, g.byID(g.leaderID))
		require.True(c.t, g.allOffer(g.protocol, nil))
	}
	for _, m := range g.members {
		require.True(c.t, m.instanceID == "" || g.byInstance(m.instanceID) == m, "an instance id is there twice")
	}
	c.checkOffsets()
}
