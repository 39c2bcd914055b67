package codec

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

func requireJSON[Message any](t *testing.T, message Message, text string) {
	t.Helper()
	require.JSONEq(t, text, string(AppendJSON(nil, message)))
	parsed, err := ParseJSON[Message]([]byte(text))
	require.NoError(t, err)
	require.Equal(t, message, parsed)
}

func TestThePeerCallsOfTransactionsKeepTheirFields(t *testing.T) {
	const partition = `"partition":{"topic_id":"01000000000000000000000000000000","partition":2}`
	producer, both := Producer{ID: 7, Epoch: 3}, []Participant{{Partition: PartitionID{Topic: TopicID{1}, Index: 2}}, {Group: "g"}}
	requireJSON(t, EnlistRequest{TransactionRef: TransactionRef{TransactionalID: "a", Producer: producer}, Participants: both, Add: true},
		`{"transactional_id":"a","producer_id":7,"producer_epoch":3,"participants":[{`+partition+`},{"group":"g"}],"add":true}`)
	requireJSON(t, EnlistReply{Number: 5}, `{"number":5}`)
	requireJSON(t, MarkRequest{Marker: Marker{Producer: producer, Number: 5, Commit: true, CoordinatorEpoch: 4}, To: both[1:]},
		`{"marker":{"producer_id":7,"producer_epoch":3,"number":5,"commit":true,"coordinator_epoch":4},"to":[{"group":"g"}]}`)
	requireJSON(t, MarkReply{Codes: []errcode.Code{errcode.OK, errcode.NotLeader}}, `{"codes":[0,6]}`)
	requireJSON(t, ClaimRequest{Suspects: []Suspect{{Participant: both[0], ProducerID: 7, ProducerEpoch: 3}}}, `{"suspects":[{`+partition+`,"producer_id":7,"producer_epoch":3}]}`)
	requireJSON(t, ClaimReply{Claimed: []bool{true}}, `{"claimed":[true]}`)
}
