package rules

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

// showing is a sight of the topics that it lists.
type showing string

func (s showing) Shows(topic string) bool { return strings.Contains(string(s), topic) }

func TestARegularExpressionMatchesOnlyWhatItsMemberMaySee(t *testing.T) {
	w := newWorld(t)
	w.setTopic("salaries", codec.TopicID{2}, 4)
	sights := map[string]showing{"a": "orders", "b": "orders salaries"}
	join := func(e *ConsumerHeartbeat) { e.Topics, e.Regex, e.Sight = nil, new(".*"), sights[e.MemberID] }
	a, b := w.joinReader("a", join), w.joinReader("b", join)
	// salaries returns how many of that topic's partitions each member comes to have.
	salaries := func() (counts [2]int) {
		for range 4 {
			for _, r := range []*reader{a, b} {
				e := r.request()
				e.Owned, e.Sight = r.assigned, sights[r.id]
				require.NoError(t, r.say(e))
			}
		}
		require.Equal(t, "Stable", w.describe().State)
		for i, r := range []*reader{a, b} {
			for _, topic := range r.assigned {
				if topic.TopicID[0] == 2 {
					counts[i] = len(topic.Partitions)
				}
			}
		}
		return counts
	}
	require.Equal(t, [2]int{0, 4}, salaries())

	epoch := a.epoch
	sights["a"] += " and what does not exist"
	require.Equal(t, [2]int{0, 4}, salaries())
	require.Equal(t, epoch, a.epoch, "a change of the ACLs that changes nothing here")

	// The group as a whole reads the same topics throughout.
	sights["a"], sights["b"] = "orders salaries", "orders"
	require.Equal(t, [2]int{4, 0}, salaries())
	w.failOver()
	require.Equal(t, [2]int{4, 0}, salaries())
	sights["a"] = "orders"
	w.failOver()
	require.Equal(t, [2]int{0, 0}, salaries())
}
