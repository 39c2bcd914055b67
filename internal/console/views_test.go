package console

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/server"
)

func TestAChangeShowsAtOnce(t *testing.T) {
	f := start(t, Config{})
	require.JSONEq(t, `{"rows":[],"skipped":0,"total":0,"size":50}`, f.succeed("/api/topics", ""))
	f.succeed("/api/change/create-topic", `{"topic":"t","partitions":2,"settings":{"retention-time":"1h"}}`)
	require.Equal(t, 1, decode[listing[topicRow]](f, f.succeed("/api/topics", "")).Total)
	f.succeed("/api/change/alter-topic", `{"topic":"t","partitions":3,"settings":{"segment-time":"2h"},"reset":["retention-time"]}`)
	topic := decode[topicView](f, f.succeed("/api/topic?topic=t", ""))
	require.Equal(t, 3, topic.Partitions)
	require.Subset(t, topic.Settings, map[string]string{"segment-time": "2h", "retention-time": "7d"})

	f.requireRefusal("/api/change/create-topic", `{"topic":"t"}`, http.StatusBadRequest, "exists")
	f.requireRefusal("/api/change/alter-topic", `{"topic":"t","settings":{"min-isr":"x"}}`, http.StatusBadRequest, "min-isr")
	f.requireRefusal("/api/change/alter-topic", `{"name":"t"}`, http.StatusBadRequest, "cannot be read")
	f.requireRefusal("/api/topic?topic=missing", "", http.StatusNotFound, "missing")
	f.requireRefusal("/api/group?group=missing", "", http.StatusNotFound, "missing")
}

func TestAResetAppliesWhatItsPreviewShowed(t *testing.T) {
	f := start(t, Config{})
	f.createTopic("t", 2)
	f.produce("t", make([]client.Record, 5)...)
	require.JSONEq(t, `[{"partition":0,"from":"-1","to":"3","clamped":false},{"partition":1,"from":"-1","to":"0","clamped":true}]`,
		f.succeed("/api/preview-reset", `{"group":"a/b?","topic":"t","to":"3"}`))
	group := "?group=" + url.QueryEscape("a/b?")
	f.requireRefusal("/api/group"+group, "", http.StatusNotFound, "a/b?")

	f.succeed("/api/change/reset", `{"group":"a/b?","topic":"t","offsets":{"0":"3","1":"0"}}`)
	require.EqualValues(t, 2, decode[listing[groupRow]](f, f.succeed("/api/groups?topic=t", "")).Rows[0].Lag)
	require.Empty(t, decode[listing[groupRow]](f, f.succeed("/api/groups?topic=other", "")).Rows)
	require.EqualValues(t, 3, decode[listing[offsetRow]](f, f.succeed("/api/offsets"+group, "")).Rows[0].Committed)
	require.Contains(t, decode[plot[backlog]](f, f.succeed("/api/lag"+group, "")).Points, backlog{Lag: 2})
	f.requireRefusal("/api/change/reset", `{"group":"g","topic":"t","offsets":{"0":"-1"}}`, http.StatusBadRequest, "not an offset")

	f.await(func() bool {
		f.produce("t", client.Record{})
		return slices.ContainsFunc(decode[plot[flow]](f, f.succeed("/api/throughput?topic=t", "")).Points, func(p flow) bool { return p.Records > 0 && p.Bytes > 0 })
	})
}

func TestAClusterThatIsGoneIsAnErrorAndNotAnEmptyList(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, server.Config{})
	f := serve(t, broker, Config{Client: dial(t, broker, client.Config{Timeout: time.Second})})
	f.await(func() bool { return f.do(f.request("/api/health", "")).status == http.StatusOK })
	brokers := decode[health](f, f.succeed("/api/health", "")).Brokers
	require.Len(t, brokers, 1)
	require.Equal(t, "up", brokers[0].State)

	require.NoError(t, broker.Stop(context.Background()))
	for _, path := range []string{"health", "topics", "groups", "transactions", "moves", "mirrors", "throughput", "lag"} {
		f.await(func() bool { return f.do(f.request("/api/"+path, "")).status == http.StatusBadGateway })
	}
}

func TestARateSurvivesRetentionAndAFailover(t *testing.T) {
	at := func(start, end, bytes int64) *client.Partition {
		return &client.Partition{StartOffset: start, HighWatermark: end, EndOffset: end, Bytes: bytes}
	}
	require.Equal(t, flow{50, 1000}, flowBetween(at(0, 100, 1000), at(0, 200, 3000), 2*time.Second))
	require.Equal(t, flow{100, 1000}, flowBetween(at(0, 500, 5000), at(400, 600, 2000), time.Second), "retention cut the log")
	require.Equal(t, flow{10, 100}, flowBetween(at(0, 0, 0), at(1<<60, 1<<60+10, 100), time.Second), "a mirror began far from 0")
	require.Zero(t, flowBetween(&client.Partition{HighWatermark: -1, Err: client.ErrNotLeader}, at(0, 200, 3000), time.Second))
}

func TestHistoryIsBoundedAndKeepsNothingOfIdleOrDeletedNames(t *testing.T) {
	var h history[int]
	began := time.Now()
	for i := range 2 * maxPoints {
		h.add(began.Add(time.Duration(i)*time.Millisecond), map[string]int{"busy": i, "idle": 0, "once": max(1-i, 0), fmt.Sprint("deleted", i): 1})
	}
	require.Len(t, h.series, 2)
	require.Len(t, h.series["busy"], maxPoints)
	require.Equal(t, []int{2*maxPoints - 2, 2*maxPoints - 1}, h.plot("busy", 2).Points)
	require.Equal(t, []int{0, 0}, h.plot("idle", 2).Points)
	h.add(began.Add(2*historySpan), map[string]int{"busy": 1})
	require.Equal(t, []int{1}, h.plot("busy", maxPoints).Points)
}

func TestASumOfOffsetsDoesNotWrap(t *testing.T) {
	var sum exact
	for _, count := range []int64{math.MaxInt64 - 1, -1, 5} {
		sum.add(count)
	}
	require.EqualValues(t, math.MaxInt64, sum)
}

func FuzzAListingIsOneBoundedPage(f *testing.F) {
	for _, seed := range []string{"", "page=3&sort=-n", "page=9223372036854775807&size=7", "page=-9223372036854775808&size=-1", "filter=x&page=2", "filter=1&size=999"} {
		f.Add(seed)
	}
	all := make([]int, 120)
	for i := range all {
		all[i] = i
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		page := list(all, query, strconv.Itoa, orders[int]{"n": by(func(n int) int { return n })})
		require.Len(t, page.Rows, min(page.Size, page.Total-page.Skipped))
		require.LessOrEqual(t, page.Size, maxRows)
		require.Equal(t, page.Total == 0, len(page.Rows) == 0)
		require.True(t, slices.IsSorted(all), "the feed's rows are shared")
	})
}
