package history

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

func member(id int32) codec.Member { return codec.Member{ID: id, Epoch: 1} }

// story is broker 3 of three, with a topic whose partitions broker 1 leads.
type story struct {
	*History
	t    *testing.T
	log  strings.Builder
	last *zkmeta.View
}

func newStory(t *testing.T, partitions int) *story {
	s := &story{t: t}
	s.History = New(slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == "id" || a.Key == "took" {
			return slog.Attr{}
		}
		return a
	}})))
	state := tree.PartitionState{Replicas: []int32{1, 2, 3}, Leader: member(1), ISR: []codec.Member{member(1), member(2), member(3)}}
	s.last = &zkmeta.View{
		Self: member(3), Controller: member(3), Brokers: map[int32]zkmeta.Broker{1: {Member: member(1)}, 2: {Member: member(2)}, 3: {Member: member(3)}},
		Topics: map[string]*zkmeta.Topic{"t": {Name: "t", ID: codec.NewTopicID(), Settings: settings.Defaults(3), Partitions: slices.Repeat([]tree.PartitionState{state}, partitions)}},
	}
	s.Note(s.last, time.Now())
	s.expect(`level=INFO msg="joined the cluster" brokers="[1 2 3]" controller=3 topics=1 feature_level=0`)
	return s
}

func (s *story) change(edit func(*zkmeta.View, *zkmeta.Topic)) {
	view, topic := *s.last, *s.last.Topics["t"]
	view.Brokers, view.Topics, topic.Partitions = maps.Clone(view.Brokers), map[string]*zkmeta.Topic{"t": &topic}, slices.Clone(topic.Partitions)
	edit(&view, &topic)
	s.last = &view
	s.Note(s.last, time.Now())
}

func (s *story) each(edit func(*tree.PartitionState)) {
	s.change(func(_ *zkmeta.View, topic *zkmeta.Topic) {
		for i := range topic.Partitions {
			edit(&topic.Partitions[i])
		}
	})
}

func (s *story) expect(lines ...string) {
	s.t.Helper()
	s.Tick(time.Now().Add(time.Minute))
	require.Equal(s.t, strings.Join(lines, "\n")+"\n", s.log.String())
	s.log.Reset()
}

func TestAFailoverOfManyPartitionsTakesThreeLines(t *testing.T) {
	s := newStory(t, 10_000)
	s.change(func(view *zkmeta.View, _ *zkmeta.Topic) { delete(view.Brokers, 1) })
	s.each(func(p *tree.PartitionState) { p.Leader, p.Offline = codec.NoMember, electing+"broker 1 left" })
	s.each(func(p *tree.PartitionState) { p.Leader, p.Offline, p.ISR = member(2), "", p.ISR[1:] })
	s.expect(
		`level=WARN msg="a broker left the cluster" peer=1 brokers="[2 3]"`,
		`level=INFO msg="leaders elected" leader=2 was=1 cause="broker 1 left" partitions=10000 which=t/0,t/1,t/2,t/3,t/4,...`,
		`level=WARN msg="a replica left the ISR" replica=1 cause="its broker left" partitions=10000 which=t/0,t/1,t/2,t/3,t/4,...`,
	)
	require.Empty(t, s.leaderless)
}

func TestAnOutageIsLoggedOnceAndSoIsItsEnd(t *testing.T) {
	s := newStory(t, 1)
	for _, reason := range []string{electing + "broker 1 left", "no sound replica", "no sound replica, in other words"} {
		s.each(func(p *tree.PartitionState) { p.Leader, p.Offline = codec.NoMember, reason })
	}
	s.each(func(p *tree.PartitionState) { p.Leader, p.Offline = member(2), "" })
	s.expect(
		`level=ERROR msg="partitions are offline; see: echolog cluster status" partitions=1 which=t/0 first="no sound replica"`,
		`level=INFO msg="partitions are online" leader=2 partitions=1 which=t/0`,
	)
}

func TestTheLastLineOfAFlappingReplicaIsItsState(t *testing.T) {
	s := newStory(t, 1)
	for _, isr := range [][]codec.Member{{member(1), member(3)}, {member(1), member(2), member(3)}, {member(1), member(3)}} {
		s.each(func(p *tree.PartitionState) { p.ISR = isr })
	}
	const left = `level=WARN msg="a replica left the ISR" replica=2 cause="it trails its leader, or is stopping" partitions=1 which=t/0`
	s.expect(left, `level=INFO msg="a replica joined the ISR" replica=2 partitions=1 which=t/0`, left)
}

func TestMovesAreLogged(t *testing.T) {
	s := newStory(t, 2)
	s.each(func(p *tree.PartitionState) { p.Move = &tree.Move{From: p.Replicas, To: []int32{1, 3, 4}} })
	s.change(func(_ *zkmeta.View, topic *zkmeta.Topic) {
		topic.Partitions[0].Move, topic.Partitions[1].Move, topic.Partitions[1].Replicas = nil, nil, []int32{1, 3, 4}
	})
	s.expect(
		`level=INFO msg="moves started" partitions=2 which=t/0,t/1 first="from brokers [1 2 3] to [1 3 4]"`,
		`level=INFO msg="moves cancelled" partitions=1 which=t/0 first="from brokers [1 2 3] to [1 2 3]"`,
		`level=INFO msg="moves finished" partitions=1 which=t/1 first="from brokers [1 2 3] to [1 3 4]"`,
	)
}

func TestATopicThatIsReplacedBetweenTwoViewsIsDeletedAndCreated(t *testing.T) {
	s := newStory(t, 1)
	s.change(func(_ *zkmeta.View, topic *zkmeta.Topic) { topic.Settings.MinISR = 1 })
	s.change(func(_ *zkmeta.View, topic *zkmeta.Topic) { topic.ID = codec.NewTopicID() })
	s.expect(
		`level=INFO msg="topic altered" topic=t settings.min-isr="1 (was 2)"`,
		`level=INFO msg="topic deleted" topic=t partitions=1`,
		`level=INFO msg="topic created" topic=t partitions=1 replicas=3 settings.min-isr=1`,
	)
}

func TestAFloodOfOneMessageIsCounted(t *testing.T) {
	s := newStory(t, 1)
	for range 1000 {
		s.Throttled().With("partition", "t/0").Error("disk full")
	}
	s.Throttled().Info("other")
	s.expect(append(slices.Repeat([]string{`level=ERROR msg="disk full" partition=t/0`}, linesPerWindow),
		"level=INFO msg=other", `level=ERROR msg="disk full" more_like_this=980`)...)
	s.Throttled().Error("disk full")
	s.expect(`level=ERROR msg="disk full"`)
}
