package main

import (
	"encoding/json"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/echolog/echolog/client"
)

var someTime = time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)

func requireJSONRoundTrip(t require.TestingT, want client.Record) {
	line := new(recordEncoder).append(nil, &want)
	require.True(t, json.Valid(line), "%s", line)
	require.NotContains(t, string(line), "\n")
	got, err := new(recordDecoder).decode(line, time.Time{})
	require.NoError(t, err)
	require.Equal(t, want.Timestamp.UnixMilli(), got.Timestamp.UnixMilli())
	want.Topic, want.Offset, want.Timestamp = "", 0, got.Timestamp
	require.Equal(t, want, got.Record)
}

func TestJSONKeepsEveryByte(t *testing.T) {
	present := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }))
	field := rapid.OneOf(rapid.Just[[]byte](nil), present)
	rapid.Check(t, func(t *rapid.T) {
		record := client.Record{
			Topic: "orders", Partition: rapid.Int32Min(0).Draw(t, "partition"), Offset: 7,
			Timestamp: time.UnixMilli(rapid.Int64().Draw(t, "millis")),
			Key:       field.Draw(t, "key"), Value: field.Draw(t, "value"),
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			record.Headers = append(record.Headers, client.Header{Key: present.Draw(t, "name"), Value: field.Draw(t, "header")})
		}
		requireJSONRoundTrip(t, record)
	})
}

func TestJSONForm(t *testing.T) {
	record := client.Record{Topic: "t", Offset: 7, Timestamp: someTime, Value: []byte{0xff, 0}, Headers: []client.Header{{Key: []byte("k"), Value: []byte("<é>")}}}
	require.Equal(t, `{"topic":"t","partition":0,"offset":7,"timestamp":"2026-01-31T09:00:00.000Z","key":null,"value":"/wA=","value_encoding":"base64","headers":[{"key":"k","value":"<é>"}]}`,
		string(new(recordEncoder).append(nil, &record)))
}

func TestJSONFieldsMayBeLeftOut(t *testing.T) {
	for _, line := range []string{`{}`, `{"topic":null,"partition":null,"offset":null,"timestamp":null,"key":null,"value":null,"headers":null}`} {
		got, err := new(recordDecoder).decode([]byte(line), someTime)
		require.NoError(t, err)
		require.Equal(t, decodedRecord{Record: client.Record{Partition: allPartitions, Timestamp: someTime}}, *got)
	}
}

func TestJSONPartitionMayHaveAPoint(t *testing.T) {
	got, err := new(recordDecoder).decode([]byte(`{"partition":2.0}`), someTime)
	require.NoError(t, err)
	require.EqualValues(t, 2, got.Partition)
}

func TestJSONErrorsNameTheCause(t *testing.T) {
	var decoder recordDecoder
	for line, cause := range map[string]string{
		`plain text`:                  "malformed JSON at byte 1",
		`{"value":"v"`:                "ends inside its object",
		`{"value":"v",}`:              "malformed JSON",
		`{"value":"a"} {"value":"b"}`: "one object per line",
		`[{"value":"v"}]`:             "one JSON object per line",
		`null`:                        "one JSON object per line",
		`{"vaule":"v"}`:               `unknown field "vaule"`,
		`{"value":"a","value":"b"}`:   "duplicate",
		`{"value":1234,"value_encoding":"base64"}`: "must be a string",
		"{\"value\":\"caf\xe9\"}":                  "invalid UTF-8",
		`{"value":"\ud800 "}`:                      "malformed JSON",
		"\xff\xfe{\x00":                            "UTF-16",
		`{"value":"!","value_encoding":"base64"}`:  "not base64",
		`{"key":"ff","key_encoding":"hex"}`:        `"key_encoding" is "hex"`,
		`{"partition":1.5}`:                        "whole number",
		`{"partition":-1}`:                         "from 0 up",
		`{"partition":"1"}`:                        "without quotes",
		`{"timestamp":"2026-01-31T09:00:00"}`:      "with its zone",
		`{"timestamp":""}`:                         "RFC 3339",
		`{"timestamp":1769850000}`:                 "RFC 3339",
		`{"headers":{"k":"v"}}`:                    "must be a list",
		`{"headers":[{"value":"v"}]}`:              "with a key in each",
	} {
		_, err := decoder.decode([]byte(line), someTime)
		require.ErrorContains(t, err, cause, line)
	}
}

func TestPerRecordPathsDoNotAllocate(t *testing.T) {
	record := client.Record{Topic: "t", Partition: 12, Timestamp: someTime, Key: []byte{0xff}, Value: []byte("a\t\"b\""), Headers: []client.Header{{Key: []byte("k")}}}
	line := new(recordEncoder).append(nil, &record)
	var decoder recordDecoder
	plain, asJSON := recordPrinter{out: io.Discard, separator: []byte(":")}, recordPrinter{out: io.Discard, asJSON: true}
	require.Zero(t, testing.AllocsPerRun(1000, func() {
		if _, err := decoder.decode(line, someTime); err != nil || plain.print(&record) != nil || asJSON.print(&record) != nil {
			t.Fail()
		}
	}))
}

func FuzzRecordDecoder(f *testing.F) {
	f.Add([]byte(`{"partition":1,"timestamp":"2026-01-31t10:00:00+01:00","key":"\u00e9","value":"/wA=","value_encoding":"base64","headers":[{"key":""}]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		decoded, err := new(recordDecoder).decode(line, someTime)
		if err != nil {
			return
		}
		require.True(t, json.Valid(line))
		decoded.Partition = max(decoded.Partition, 0)
		requireJSONRoundTrip(t, decoded.Record)
	})
}
