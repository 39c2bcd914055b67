package console

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

func valuesOf(rows []recordRow) (values []string) {
	for _, row := range rows {
		values = append(values, string(row.Value.Bytes))
	}
	return values
}

// readAll turns the pages to the end.
func (f *fixture) readAll(query recordQuery) (rows []recordRow) {
	for {
		page := f.page(query)
		if rows, query.Cursor = append(rows, page.Records...), page.Next; page.End == "complete" {
			return rows
		}
		require.Len(f, page.Records, maxRows)
	}
}

// numbered makes records over uneven partitions, of which the last is empty. Every seventh has the key "seven".
func numbered(count int, millisOf func(int) int) (records []client.Record) {
	for i := range count {
		key := map[bool]string{true: "seven", false: "other"}[i%7 == 0]
		records = append(records, client.Record{
			Partition: []int32{0, 0, 0, 0, 1, 1, 2}[i*i%11%7], Timestamp: time.UnixMilli(int64(1e6 + millisOf(i))), Key: []byte(key), Value: fmt.Appendf(nil, "%05d", i),
		})
	}
	return records
}

func TestPagesMergeThePartitionsAndMissAndRepeatNothing(t *testing.T) {
	f := start(t, Config{})
	random := rand.New(rand.NewPCG(1, 2))
	for topic, millisOf := range map[string]func(int) int{
		"rising": func(i int) int { return i }, "equal": func(int) int { return 0 }, "random": func(int) int { return random.IntN(1000) },
	} {
		f.createTopic(topic, 4)
		records := numbered(420, millisOf)
		f.produce(topic, records...)
		for _, query := range []recordQuery{{}, {From: "start"}, {Key: []byte("seven")}, {From: "start", Text: "SEVEN"}} {
			var want []string
			for _, r := range records {
				if query.Key == nil && query.Text == "" || string(r.Key) == "seven" {
					want = append(want, string(r.Value))
				}
			}
			query.Topic = topic
			rows := f.readAll(query)
			if query.From == "" {
				slices.Reverse(rows)
			}
			if topic == "rising" {
				require.Equal(t, want, valuesOf(rows), query)
			}
			require.ElementsMatch(t, want, valuesOf(rows), query)
			slices.SortStableFunc(rows, by(func(r recordRow) int32 { return r.Partition }))
			require.True(t, slices.IsSortedFunc(rows, func(a, b recordRow) int {
				return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
			}), query)
		}
	}
	from := time.UnixMilli(1e6 + 417).Format(time.RFC3339Nano)
	require.Equal(t, []string{"00417", "00418", "00419"}, valuesOf(f.page(recordQuery{Topic: "rising", From: from}).Records))
	require.EqualValues(t, 5, f.page(recordQuery{Topic: "rising", From: "5", Partition: new(int32(1))}).Records[0].Offset)
	require.Empty(t, f.page(recordQuery{Topic: "rising", From: "9007199254740993"}).Records)
}

func TestASearchThatRunsOutOfTimeGoesOnWhereItStopped(t *testing.T) {
	f := start(t, Config{})
	f.createTopic("t", 4)
	f.produce("t", numbered(9000, func(i int) int { return i })...)
	c := newConsole(Config{Client: f.client})
	for _, from := range []string{"", "start"} {
		query, cuts := recordQuery{Topic: "t", Text: "99", From: from}, 0
		var found []string
		for limit := 100 * time.Microsecond; ; {
			s, err := c.newScan(t.Context(), query)
			require.NoError(t, err)
			var last event
			s.emit = func(e event) error { last = e; return nil }
			require.NoError(t, s.page(t.Context(), limit))
			s.consumer.Close()
			if found, query.Cursor = append(found, valuesOf(last.Records)...), last.Next; last.End == "complete" {
				break
			} else if last.End == "time" {
				cuts, limit = cuts+1, limit*3/2
			}
		}
		require.Positive(t, cuts)
		var want []string
		for i := range 9000 {
			if value := fmt.Sprintf("%05d", i); strings.Contains(value, "99") {
				want = append(want, value)
			}
		}
		slices.Sort(found)
		require.Equal(t, want, found, from)
	}
}

func TestOnlyCommittedRecordsAreShownUnlessAsked(t *testing.T) {
	f := start(t, Config{})
	f.createTopic("t", 1)
	producer, err := f.client.NewTransactionalProducer(t.Context(), client.TransactionConfig{TransactionalID: "<tx>"})
	require.NoError(t, err)
	begin := func(value string) *client.Transaction {
		transaction, err := producer.Begin(t.Context())
		require.NoError(t, err)
		stored := make(chan error, 1)
		require.NoError(t, transaction.Send(t.Context(), "t", &client.Record{Value: []byte(value)}, func(_ client.Ack, err error) { stored <- err }))
		require.NoError(t, <-stored)
		return transaction
	}
	require.NoError(t, begin("committed").Commit(t.Context()))
	require.NoError(t, begin("aborted").Abort(t.Context()))
	begin("open")
	for _, from := range []string{"", "start"} {
		require.Equal(t, []string{"committed"}, valuesOf(f.page(recordQuery{Topic: "t", From: from}).Records))
		require.Len(t, f.page(recordQuery{Topic: "t", From: from, Uncommitted: true}).Records, 3)
	}
	f.requireRefusal("/api/record?topic=t&partition=0&offset=1", "", http.StatusNotFound, "no record at offset 1")
	f.await(func() bool {
		rows := decode[listing[transactionRow]](f, f.succeed("/api/transactions", "")).Rows
		return len(rows) == 1 && rows[0].ID == "<tx>" && slices.Equal(rows[0].Partitions, []string{"t/0"})
	})
}

func TestFollowingJoinsTheNewestPageAndKeepsItsSize(t *testing.T) {
	f := start(t, Config{})
	f.createTopic("t", 4)
	records := numbered(700, func(i int) int { return i })
	f.produce("t", records[:8]...)
	all, cancelAll := f.stream(recordQuery{Topic: "t", Follow: true})
	defer cancelAll()
	sevens, cancelSevens := f.stream(recordQuery{Topic: "t", Follow: true, Key: []byte("seven")})
	defer cancelSevens()
	awaitTop := func(next func() event, top string) []string {
		for {
			if e := next(); e.Following && slices.Contains(valuesOf(e.Records), top) {
				return valuesOf(e.Records)
			}
		}
	}
	require.Equal(t, []string{"00007", "00000"}, awaitTop(sevens, "00007"))
	f.produce("t", records[8:15]...)
	require.Equal(t, []string{"00014", "00007", "00000"}, awaitTop(sevens, "00014"))
	f.produce("t", records[15:699]...)
	f.produce("t", records[699])
	require.Len(t, awaitTop(all, "00699"), maxRows)
}

func TestARecordKeepsItsBytes(t *testing.T) {
	f := start(t, Config{})
	f.createTopic("t", 2)
	require.JSONEq(t, `{"partition":1,"offset":"0"}`,
		f.succeed("/api/change/send", `{"topic":"t","partition":1,"key":"","value":null,"headers":[{"key":"aA==","value":"/wA="}]}`))
	require.Contains(t, f.succeed("/api/record?topic=t&partition=1&offset=0", ""),
		`"key":{"bytes":"","size":0},"value":null,"headerCount":1,"headers":[{"key":{"bytes":"aA==","size":1},"value":{"bytes":"/wA=","size":2}}]`)
	require.Len(t, f.page(recordQuery{Topic: "t", Key: []byte{}}).Records, 1)

	large := strings.Repeat("<b>\xff", detailBytes/2)
	f.produce("t", client.Record{Value: []byte(large)})
	require.Equal(t, &field{[]byte(large[:rowBytes]), len(large)}, f.page(recordQuery{Topic: "t", Text: "<B>"}).Records[0].Value)
	require.Len(t, decode[recordView](f, f.succeed("/api/record?topic=t&partition=0&offset=0", "")).Value.Bytes, detailBytes)
	file := f.do(f.request("/api/download?topic=t&partition=0&offset=0", ""))
	require.True(t, large == file.body)
	require.Equal(t, "application/octet-stream", file.header.Get("Content-Type"))

	f.requireRefusal("/api/record?topic=t&partition=0&offset=1", "", http.StatusNotFound, "no record at offset 1")
	f.requireRefusal("/api/record?topic=t&partition=0&offset=9007199254740993", "", http.StatusNotFound, "offset 9007199254740993")
	f.requireRefusal("/api/record?topic=t&partition=0&offset=-1", "", http.StatusBadRequest, "numbers from 0")
	f.requireRefusal("/api/records", `{"topic":"t","from":"soon"}`, http.StatusBadRequest, "not a position")
	f.requireRefusal("/api/records", `{"topic":"t","partition":2}`, http.StatusNotFound, "partitions 0 to 1")
	f.requireRefusal("/api/records", `{"topic":"missing"}`, http.StatusNotFound, "missing")
	f.requireRefusal("/api/change/send", `{"topic":"t","partition":-1}`, http.StatusBadRequest, "partition")
}
