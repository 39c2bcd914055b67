package server_test

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// The samples stand for clients and disks that are in use: add to them, and never change them.

// chosenByBroker finds the values that differ from one run to the next.
var chosenByBroker = regexp.MustCompile(`"(cluster_id|member_id|address|producer_id)":("[^"]+"|\d+)`)

// Each line of the recording has a step's name, its request's frame and its reply's body, both in hex.
func TestRecordedClientOfVersion1IsStillServed(t *testing.T) {
	recording, err := os.ReadFile("testdata/version1-conversation.txt")
	require.NoError(t, err)
	w := connect(t, start(t, configFor(t)).Addr())
	renamed := make(map[string][]byte)
	rename := func(body []byte) []byte {
		for recorded, live := range renamed {
			body = bytes.ReplaceAll(body, []byte(recorded), live)
		}
		return body
	}
	for line := range strings.Lines(string(recording)) {
		fields := strings.Fields(line)
		step, request, recorded := fields[0], fromHex(t, fields[1]), fromHex(t, fields[2])
		request = rename(request)
		codec.EndFrame(request, 0)
		want, wantStatus := codec.ParseStatus(recorded)
		got, status := w.exchangeWhenReady(request)
		if wantStatus != nil {
			require.ErrorIs(t, status, errcode.AsError(wantStatus).Code, step)
			continue
		}
		require.NoError(t, status, step)
		if !json.Valid(want) {
			require.Equal(t, want, got, step)
			continue
		}
		live := chosenByBroker.FindAllSubmatch(got, -1)
		for i, match := range chosenByBroker.FindAllSubmatch(want, len(live)) {
			renamed[string(match[2])] = live[i][2]
		}
		var wantValue, gotValue any
		require.NoError(t, json.Unmarshal(rename(want), &wantValue), step)
		require.NoError(t, json.Unmarshal(got, &gotValue), step)
		requireFields(t, wantValue, gotValue, step)
	}
}

func fromHex(t *testing.T, digits string) []byte {
	decoded, err := hex.DecodeString(digits)
	require.NoError(t, err)
	return decoded
}

// exchangeWhenReady repeats a frame while the broker says to, as a client does.
func (w wire) exchangeWhenReady(frame []byte) ([]byte, error) {
	for { // The connection's deadline ends this.
		_, err := w.Write(frame)
		require.NoError(w.t, err)
		body, status := codec.ParseStatus(w.receive())
		if status == nil || !errcode.AsError(status).Code.Retriable() {
			return body, status
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// requireFields lets objects gain fields, which an old client ignores.
func requireFields(t *testing.T, want, got any, path string) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		require.IsType(t, want, got, path)
		for name, value := range want {
			requireFields(t, value, got.(map[string]any)[name], path+"."+name)
		}
	case []any:
		require.Len(t, got, len(want), path)
		for i, value := range want {
			requireFields(t, value, got.([]any)[i], fmt.Sprint(path, ".", i))
		}
	default:
		require.Equal(t, want, got, path)
	}
}

// The sample is all that a single broker left behind: its label, metadata.db, logs and group offsets.
func TestDataDirectoryOfVersion1IsStillServed(t *testing.T) {
	archive, err := zip.OpenReader("testdata/version1-data.zip")
	require.NoError(t, err)
	defer archive.Close()
	config := configFor(t)
	require.NoError(t, os.CopyFS(config.DataDir, archive))
	ctx := t.Context()
	c, err := client.Dial(ctx, client.Config{Brokers: []string{start(t, config).Addr()}, Timeout: patience})
	require.NoError(t, err)
	defer c.Close()

	topic, err := c.Topic(ctx, "orders")
	require.NoError(t, err)
	require.Len(t, topic.Partitions, 3)
	require.Equal(t, "unlimited", topic.Settings["retention-time"])
	require.Positive(t, topic.Partitions[0].LeaderEpoch)

	starts, err := c.TopicOffsets(ctx, "orders", client.Start())
	require.NoError(t, err)
	require.Equal(t, []int64{1, 0, 0}, starts)

	producer, err := c.NewProducer(ctx, "orders", client.ProducerConfig{})
	require.NoError(t, err)
	defer producer.Close()
	ack, err := producer.SendSyncTo(ctx, 0, &client.Record{Value: []byte("new")})
	require.NoError(t, err)
	require.EqualValues(t, 4, ack.Offset)

	member, err := c.NewGroupConsumer(ctx, client.GroupConfig{Group: "billing", Topics: []string{"orders"}})
	require.NoError(t, err)
	var values []string
	for len(values) < 3 {
		records, err := member.Poll(ctx, 0)
		require.NoError(t, err)
		for _, record := range records {
			values = append(values, string(record.Value))
		}
	}
	require.Equal(t, []string{"c", "d", "new"}, values, "the group goes on from its commit")
	require.NoError(t, member.Close(ctx))
}
