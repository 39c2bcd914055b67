package rules

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// fleet is processes that come, go and lose replies, while topics change and coordinators fail.
type fleet struct {
	crowd
	processes []*process
	// mixed lets processes speak the classic protocol.
	mixed   bool
	serial  int
	changes map[string]int
}

func TestNoPartitionEverHasTwoReaders(t *testing.T) {
	changes := map[string]int{}
	for seed := range uint64(60) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			first := runFleet(t, seed, changes)
			if seed%10 < 2 {
				require.Equal(t, first.log, runFleet(t, seed, changes).log, "equal events gave different records")
			}
		})
	}
	require.NotZero(t, changes["to consumer"])
	require.NotZero(t, changes["to "])
}

func runFleet(t *testing.T, seed uint64, changes map[string]int) *fleet {
	f := &fleet{crowd: crowd{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0))}, mixed: seed%2 == 1, processes: make([]*process, 4), changes: changes}
	require.NoError(t, f.do(commitOf(newcomer, 0)))
	for i := range f.processes {
		f.restart(i)
	}
	for range 600 {
		before := f.shard.List()[0]
		f.disturb()
		f.check()
		if after := f.shard.List()[0]; after.Type != before.Type && before.State != "Empty" {
			changes["to "+after.Type]++
		}
	}
	f.calmDown()
	f.compact()
	restored := f.restored()
	require.Equal(t, f.shard.List(), restored.List())
	require.Equal(t, f.shard.Usage(), restored.Usage())
	f.pass(5 * rebalance)
	require.Empty(t, f.describe().Members, "silent members stayed")
	return f
}

func (f *fleet) someTopics() []string {
	return [][]string{{"orders"}, {"audit", "orders"}, {"audit", "orders"}, {"audit"}}[f.random.IntN(4)]
}

// restart replaces a process with a new one. The first place is a static member's.
func (f *fleet) restart(i int) {
	f.serial++
	p := &process{id: fmt.Sprint("m", f.serial), topics: f.someTopics(), reading: report{}, assigned: report{}}
	if i == 0 && !f.mixed {
		p.instanceID = new("static")
	}
	if f.mixed && f.random.IntN(4) > 0 {
		p.classic, p.id, p.next = true, "", Join{}
	}
	f.processes[i] = p
}

func (f *fleet) speak(p *process, lossy bool) {
	if p.classic {
		p.speakClassic(f.world)
	} else {
		p.heartbeat(f.world, lossy && f.random.IntN(8) == 0, !lossy || f.random.IntN(2) == 0)
	}
}

func (f *fleet) disturb() {
	i := f.random.IntN(len(f.processes))
	switch p, n := f.processes[i], f.random.IntN(100); {
	case n < 65:
		f.speak(p, true)
	case n < 80:
		p.catchUp()
	case n < 86:
		f.commit(p)
	case n < 89:
		f.leave(p)
		f.restart(i)
	case n < 90:
		f.restart(i)
	case n < 91:
		if p.topics, p.inDoubt = f.someTopics(), true; p.classic && p.waiting == 0 {
			p.next = Join{}
		}
	case n < 93:
		f.changeTopic()
	case n < 98:
		f.pass(time.Duration(f.random.IntN(4000)) * time.Millisecond)
	default:
		f.compact()
		f.failOver()
		for _, p := range f.processes {
			p.waiting = 0
		}
	}
	for _, p := range f.processes {
		p.hearClassic(f.world, f.random.IntN(20) == 0)
	}
}

func (f *fleet) leave(p *process) {
	if p.classic {
		f.send(Leave(p.who()))
		return
	}
	goodbye := reader{id: p.id, instanceID: p.instanceID, epoch: codec.LeaveEpoch}
	if p.instanceID != nil {
		goodbye.epoch = codec.AwayEpoch
	}
	f.send(goodbye.request())
}

// changeTopic grows audit, deletes it, or creates it anew. Classic members know a topic
// only by name, and so cannot tell it from an earlier one.
func (f *fleet) changeTopic() {
	audit := f.topics["audit"]
	switch f.serial++; {
	case audit.Partitions == 0 || !f.mixed && f.random.IntN(3) == 0:
		f.setTopic("audit", codec.TopicID{2, byte(f.serial)}, 1+f.random.Int32N(4))
	case !f.mixed && f.random.IntN(3) == 0:
		f.setTopic("audit", audit.ID, 0)
	default:
		f.setTopic("audit", audit.ID, audit.Partitions+1)
	}
}

// members leaves out the processes that were removed and do not know it yet.
func (f *fleet) members() []*process {
	g := f.shard.groups["g"]
	return slices.DeleteFunc(slices.Clone(f.processes), func(p *process) bool {
		return g.byID(p.id) == nil && (g.consumers == nil || g.consumers.members[p.id] == nil)
	})
}

func (f *fleet) check() (readers map[slot]*process) {
	readers = map[slot]*process{}
	for _, p := range f.members() {
		for s := range p.reading {
			if other := readers[s]; other != nil {
				require.Failf(f.t, "two readers", "%q and %q read %v", p.id, other.id, s)
			}
			readers[s] = p
		}
	}
	return readers
}

func (f *fleet) commit(p *process) {
	commit := Commit{GroupMember: p.who(), MemberEpochs: true}
	for _, topic := range p.readingByTopic() {
		commit.Offsets = append(commit.Offsets, codec.GroupOffset{Topic: "any", TopicID: topic.TopicID, Partition: topic.Partitions[0]})
	}
	if f.do(commit) == nil && len(p.reading) > 0 {
		require.Contains(f.t, f.members(), p, "a process that was removed committed")
	}
}

// calmDown requires that, once the faults end, every subscribed partition gets a reader.
func (f *fleet) calmDown() {
	for round := range 2 * session / time.Second * 2 {
		for _, p := range f.processes {
			if p.catchUp(); round == 0 && p.classic && p.waiting == 0 {
				p.next, p.topics = Join{}, append(slices.Clone(p.topics), "news") // A classic group learns of new partitions from its members.
			}
			f.speak(p, false)
			for _, p := range f.processes {
				p.hearClassic(f.world, false)
			}
			f.check()
		}
		f.pass(time.Second)
	}
	require.Equal(f.t, "Stable", f.describe().State)
	require.Len(f.t, f.describe().Members, len(f.processes))
	wanted := map[slot]bool{}
	for _, p := range f.processes {
		for _, name := range p.topics {
			for index := range f.topics[name].Partitions {
				wanted[slot{f.topics[name].ID, index}] = true
			}
		}
	}
	require.ElementsMatch(f.t, slices.Collect(maps.Keys(wanted)), slices.Collect(maps.Keys(f.check())))
}
