package console

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

var requestCount = regexp.MustCompile(`echolog_request_duration_seconds_count\{protocol="native",request="(\w+)"\} (\d+)`)

func requestsServed(t *testing.T, broker *harness.Broker) map[string]int {
	metrics, err := broker.Metrics(t.Context())
	require.NoError(t, err)
	counts := map[string]int{}
	for _, match := range requestCount.FindAllStringSubmatch(metrics, -1) {
		counts[match[1]], _ = strconv.Atoi(match[2])
	}
	return counts
}

func TestTenThousandPartitionsTakeFewRequestsAndFewNodes(t *testing.T) {
	t.Parallel()
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	c := dial(t, broker.Addr())
	createTopic(t, c, client.TopicSpec{Name: "wide", Partitions: 9900})
	for i := range 100 {
		topic := fmt.Sprintf("narrow-%02d", i)
		createTopic(t, c, client.TopicSpec{Name: topic, Partitions: 1})
		_, err := c.ResetGroup(t.Context(), fmt.Sprintf("group-%02d", i), map[client.TopicPartition]client.Position{{Topic: topic}: client.Start()}, false)
		require.NoError(t, err)
	}
	_, err := c.ResetGroup(t.Context(), "all", map[client.TopicPartition]client.Position{{Topic: "wide"}: client.Start()}, false)
	require.NoError(t, err)
	var records []client.Record
	for i := range int32(100) {
		records = append(records, client.Record{Partition: 99 * i, Value: fmt.Appendf(nil, `{"n":%d}`, i)})
	}
	produce(t, c, "wide", records...)

	before := requestsServed(t, broker)
	address, _ := startConsole(t, broker.Addr())
	b := openTab(t, address, "/brokers")
	mostNodes, mostBytes := 0, 0
	for _, view := range [][3]string{
		{"/", "td", "group-00"},
		{"/topics", ".pager", "1 to 50 of 101"},
		{"/groups", ".pager", "1 to 50 of 101"},
		{"/groups/all", ".pager", "1 to 50 of 9,900"},
		{"/topics/wide", ".status", "50 records"},
		{"/topics/wide/partitions?page=198", ".pager", "9,851 to 9,900 of 9,900"},
	} {
		b.visit(view[0])
		b.see(view[1], view[2])
		nodes, _ := strconv.Atoi(b.eval(`document.querySelectorAll('*').length`))
		bytes, _ := strconv.Atoi(b.eval(`Math.max(...performance.getEntriesByType('resource').map(entry => entry.decodedBodySize))`))
		mostNodes, mostBytes = max(mostNodes, nodes), max(mostBytes, bytes)
	}
	b.screenshot("wide")
	b.press('/', '9', '8', '9', '9')
	b.await(`document.querySelectorAll('tbody tr').length === 1 && document.activeElement.value === '9899'`)

	requests, after := 0, requestsServed(t, broker)
	for name, count := range after {
		requests += count - before[name]
	}
	readings := after["list_mirrors"] // The cheapest feed reads most often, with one request.
	t.Logf("%d requests in %d readings; at most %d elements, and %d bytes in a reply", requests, readings, mostNodes, mostBytes)
	require.Positive(t, after["describe_groups"])
	require.Less(t, requests, 25*(readings+2))
	require.Less(t, mostNodes, 1500)
	require.Less(t, mostBytes, 100<<10)
}
