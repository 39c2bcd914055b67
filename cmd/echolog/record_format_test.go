package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

var formatted = client.Record{
	Topic: "t", Partition: 2, Offset: 7, Timestamp: someTime, Value: []byte("%k"),
	Headers: []client.Header{{Key: []byte("a"), Value: []byte("1")}, {Key: []byte("b")}},
}

func TestFormats(t *testing.T) {
	for text, want := range map[string]string{
		`%t/%p@%o %k=%s`: "t/2@7 =%k\n",
		`%d\t%T\n`:       "2026-01-31T09:00:00.000Z\t1769850000000\n",
		`%K %S [%h]`:     "-1 2 [a=1,b=]\n",
		`%v\0`:           "%k\x00",
		`100%% é \\n`:    "100% é \\n\n",
	} {
		var format recordFormat
		require.NoError(t, format.Set(text))
		require.Equal(t, want, string(format.append(nil, &formatted)), text)
	}
	for _, text := range []string{"", "%", `\`, "%x", `\q`, "%é"} {
		require.Error(t, new(recordFormat).Set(text), text)
	}
}

func FuzzRecordFormat(f *testing.F) {
	f.Add(`%t\t%%%k\0`)
	f.Fuzz(func(t *testing.T, text string) {
		var format recordFormat
		if format.Set(text) == nil {
			line := string(format.append(nil, &formatted))
			require.True(t, strings.HasSuffix(line, "\n") || strings.HasSuffix(line, "\x00"), "%q", line)
		}
	})
}

func TestKeyFields(t *testing.T) {
	finder := keyFinder{path: "user.id"}
	for line, want := range map[string][]byte{
		`{"user":{"id":""}}`:                                 {},
		`{"id":1,"user":{"name":{"id":2},"id":"\u00e9"}}`:    []byte("é"),
		`{"user.id":12345678901234567890}`:                   []byte("12345678901234567890"),
		`{"user":{"id": {"a": [1, true]}},"users":{"id":3}}`: []byte(`{"a":[1,true]}`),
		`{"user":{"id":null}}`:                               nil,
	} {
		key, err := finder.find([]byte(line))
		require.NoError(t, err, line)
		require.Equal(t, want, key, line)
	}
	for line, cause := range map[string]string{
		`{"user":{"ID":1}}`:             `no field "user.id"`,
		`{"user":7}`:                    "no field",
		`{"user":{"id":1}`:              "ends inside",
		`{"user":{"id":1,"id":2}}`:      "duplicate",
		`{"user":{"id":1},"user.id":2}`: "remove one",
		`{"user":{"id":1}} {}`:          "one object per line",
		`[{"user":{"id":1}}]`:           "needs a JSON object",
		"\xff\xfe{\x00":                 "UTF-16",
	} {
		_, err := finder.find([]byte(line))
		require.ErrorContains(t, err, cause, line)
	}
}

func FuzzKeyField(f *testing.F) {
	f.Add([]byte(`{"a":{"b":"\u00e9"},"c":[]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		key, err := (&keyFinder{path: "c"}).find(line)
		if err != nil {
			return
		}
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(trimJSONLine(line), &fields))
		var text string
		if json.Unmarshal(fields["c"], &text) == nil {
			require.Equal(t, text, string(key))
		}
	})
}
