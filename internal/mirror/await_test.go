package mirror

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
)

func reportOf(run, topic string, round, ageMillis int64, state string) client.Mirror {
	return client.Mirror{
		Run: run, Round: round, Follow: true, AgeMillis: ageMillis,
		Topics: []client.MirrorTopic{{Name: topic}}, Groups: []client.MirrorGroup{{Name: "g", State: state}},
	}
}

func TestOnlyARoundThatBeganAfterTheQuestionCounts(t *testing.T) {
	firstRounds := map[string]int64{}
	isReady := func(reports ...client.Mirror) bool {
		return judgeGroup(reports, "g", time.Second, firstRounds) == ""
	}
	require.False(t, isReady(reportOf("a", "orders", 1, 2000, codec.GroupReady)), "the report is older than the question")
	require.False(t, isReady(reportOf("a", "orders", 7, 0, codec.GroupReady)))
	require.False(t, isReady(reportOf("a", "orders", 8, 0, codec.GroupReady)), "this round may have begun before it")
	require.False(t, isReady(reportOf("a", "orders", 9, 0, codec.GroupBehind)))
	ready := reportOf("a", "orders", 10, 0, codec.GroupReady)
	require.True(t, isReady(ready))
	require.False(t, isReady(ready, reportOf("b", "payments", 50, 9000, codec.GroupReady)), "nobody copies the group's other topic")
	require.True(t, isReady(ready, reportOf("b", "orders", 50, 9000, codec.GroupActive)))
}
