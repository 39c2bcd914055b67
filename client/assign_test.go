package client

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
)

func (s *subscriber) reads(topic string) bool {
	_, found := slices.BinarySearch(s.topics, topic)
	return found
}

// round runs an assignor through the wire format, and has each member own its share.
func round(t *testing.T, a Assignor, members []subscriber, shapes topicShapes) (provisional bool) {
	var descriptions []codec.MemberDescription
	owners := map[TopicPartition]string{}
	for _, m := range members {
		descriptions = append(descriptions, codec.MemberDescription{MemberID: m.id, InstanceID: m.instanceID, Metadata: appendSubscription(m.topics, m.owned, m.generation)})
		for _, partition := range m.owned {
			owners[partition] = m.id
		}
	}
	assignments := a.assign(subscribersOf(descriptions), shapes)
	for i, m := range members {
		s, err := parseShare(assignments[m.id])
		require.NoError(t, err)
		for _, partition := range s.partitions {
			require.True(t, m.reads(partition.Topic))
			require.Contains(t, []string{"", m.id}, owners[partition], "%v has two owners", partition)
			owners[partition] = m.id
		}
		members[i].owned, provisional = s.partitions, s.provisional
	}
	return provisional
}

func TestRangeIsKafkas(t *testing.T) {
	members := []subscriber{{id: "b", topics: []string{"t", "u"}}, {id: "a", topics: []string{"t", "u"}}, {id: "z", instanceID: "i", topics: []string{"t", "gone"}}}
	slices.Sort(members[2].topics)
	round(t, Range, members, topicShapes{"t": {partitions: 5}, "u": {partitions: 3}})
	require.Equal(t, []TopicPartition{{"t", 0}, {"t", 1}}, members[2].owned)
	require.Equal(t, []TopicPartition{{"t", 2}, {"t", 3}, {"u", 0}, {"u", 1}}, members[1].owned)
	require.Equal(t, []TopicPartition{{"t", 4}, {"u", 2}}, members[0].owned)
}

func TestStickyBelievesTheLatestClaimAndNoneOfEqualOnes(t *testing.T) {
	topics, both := []string{"t"}, []TopicPartition{{"t", 0}, {"t", 1}}
	shares := CooperativeSticky.divide([]subscriber{
		{topics: topics, owned: both, generation: 1},
		{topics: topics, owned: both, generation: 2},
		{topics: topics, owned: both[1:], generation: 2},
	}, topicShapes{"t": {partitions: 2}})
	require.Equal(t, []share{{nil, true}, {both[:1], true}, {nil, true}}, shares)
}

func TestSubscriptionsOfOtherClientsAreRead(t *testing.T) {
	old := kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{"t", "t"}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: []int32{3}}}}
	future := kmsg.ConsumerMemberMetadata{Version: 9, Topics: []string{"u"}, Generation: 4}
	require.Equal(t, []subscriber{
		{topics: []string{"t"}, owned: []TopicPartition{{"t", 3}}, generation: 4},
		{topics: []string{"u"}, generation: 4},
		{},
	}, subscribersOf([]codec.MemberDescription{{Metadata: old.AppendTo(nil)}, {Metadata: append(future.AppendTo(nil), 1, 2)}, {Metadata: []byte("junk")}}))
}

func TestStickyBalancesInTwoRounds(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random, alike := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
			shapes := topicShapes{"a": {}, "b": {}, "c": {}, "d": {}}
			var members []subscriber
			for step := range 15 {
				shapes[string(rune('a'+random.IntN(4)))] = topicShape{partitions: random.Int32N(14)}
				if len(members) > 1 && random.IntN(3) == 0 {
					i := random.IntN(len(members))
					members = slices.Delete(members, i, i+1)
				} else {
					topics := slices.DeleteFunc(slices.Sorted(maps.Keys(shapes)), func(string) bool { return !alike && random.IntN(2) == 0 })
					members = append(members, subscriber{id: fmt.Sprint(random.Int(), step), topics: topics})
				}
				before := slices.Clone(members)
				if round(t, CooperativeSticky, members, shapes) {
					require.False(t, round(t, CooperativeSticky, members, shapes), "a third round is needed")
				}
				requireEven(t, members, shapes)
				if alike {
					requireFewestMoves(t, before, members, shapes)
				}
			}
		})
	}
}

func requireEven(t *testing.T, members []subscriber, shapes topicShapes) {
	unassigned := 0
	for _, topic := range topicsOf(members) {
		unassigned += int(shapes[topic].partitions)
	}
	for _, m := range members {
		unassigned -= len(m.owned)
		for _, other := range members {
			canTake := slices.ContainsFunc(m.owned, func(p TopicPartition) bool { return other.reads(p.Topic) })
			require.False(t, canTake && len(other.owned)+1 < len(m.owned), "%v could relieve %v", other, m)
		}
	}
	require.Zero(t, unassigned)
}

// With equal subscriptions a member can keep up to the even load, and some one more.
func requireFewestMoves(t *testing.T, before, after []subscriber, shapes topicShapes) {
	total, kept, keepable, above := 0, 0, 0, 0
	for _, m := range after {
		total += len(m.owned)
	}
	for i, m := range before {
		owned := slices.DeleteFunc(slices.Clone(m.owned), func(p TopicPartition) bool { return p.Partition >= shapes[p.Topic].partitions })
		if keepable += min(len(owned), total/len(after)); len(owned) > total/len(after) {
			above++
		}
		kept += len(slices.DeleteFunc(owned, func(p TopicPartition) bool { return !slices.Contains(after[i].owned, p) }))
	}
	require.Equal(t, keepable+min(above, total%len(after)), kept)
}
