package oracle

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetched renders a fetch's reply, from a side that gave its topics a and b the ids first and first+1.
func fetched(first byte, edit func(*kmsg.FetchResponseTopic)) *tree {
	r := newRoles(&side{}, "p-")
	r.learnTopic("p-a", [16]byte{first})
	r.learnTopic("p-b", [16]byte{first + 1})
	topic := kmsg.FetchResponseTopic{TopicID: [16]byte{first}, Partitions: []kmsg.FetchResponseTopicPartition{
		{Partition: 0, RecordBatches: batchOf("a", "b").compressed(gzip).bytes()}, {Partition: 1, RecordBatches: []byte{}},
	}}
	edit(&topic)
	return r.render(reply{api: kmsg.Fetch, response: &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{topic}}})
}

func TestCompare(t *testing.T) {
	type topic = kmsg.FetchResponseTopic
	const partitions = "Topics/<id of a>/Partitions/"
	for name, test := range map[string]struct {
		edit   func(*topic)
		fields []string
	}{
		"another id in the same role": {func(*topic) {}, nil},
		"another order":               {func(t *topic) { t.Partitions[0], t.Partitions[1] = t.Partitions[1], t.Partitions[0] }, nil},
		"another topic's id":          {func(t *topic) { t.TopicID[0]++ }, []string{"Topics/<id of a>", "Topics/<id of b>"}},
		"a partition twice":           {func(t *topic) { t.Partitions = append(t.Partitions, t.Partitions[1]) }, []string{partitions + "1 again"}},
		"null for empty":              {func(t *topic) { t.Partitions[1].RecordBatches = nil }, []string{partitions + "1/RecordBatches"}},
		"a damaged CRC":               {func(t *topic) { t.Partitions[0].RecordBatches[crcAt]++ }, []string{partitions + "0/RecordBatches/0/Fault"}},
		"a compressed value": {
			func(t *topic) { t.Partitions[0].RecordBatches = batchOf("a", "c").compressed(gzip).bytes() },
			[]string{partitions + "0/RecordBatches/0/Records/1/Value"},
		},
	} {
		var fields []string
		for _, m := range compare("", fetched(10, func(*topic) {}), fetched(20, test.edit)) {
			fields = append(fields, m.field)
		}
		assert.Equal(t, test.fields, fields, name)
	}
}

func TestEachAlternativeOfASignMustOccur(t *testing.T) {
	listed := shows("Fetch", "one | two", code, "NONE", "FENCED_.*").at(4, 5)
	f := finding{mismatch{field: "ErrorCode", kafka: "NONE", ours: "FENCED_LEADER_EPOCH"}, apiVersion{kmsg.Fetch, 4}, "one"}
	assert.True(t, listed.matches(f))
	assert.Equal(t, []string{"two"}, listed.unseen([]finding{f}))
	f.version = 6
	assert.False(t, listed.matches(f))
}
