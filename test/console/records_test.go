package console

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/harness"
)

const markup = `<img src=x onerror="document.title='ran'"><i id=made>`

// startLogAt moves the only log of a single broker to an offset that no test could write its way to.
func startLogAt(t *testing.T, broker *harness.Broker, offset int64) {
	require.NoError(t, broker.Terminate(t.Context()))
	dir, err := storage.OpenDir(vfs.OS, broker.DataDir(), broker.ID())
	require.NoError(t, err)
	identities, err := dir.Identities()
	require.NoError(t, err)
	require.Len(t, identities, 1)
	log, err := dir.OpenLog(identities[0], time.Now)
	require.NoError(t, err)
	require.NoError(t, log.Reset(storage.Base{Offset: offset}))
	require.NoError(t, log.Close())
	require.NoError(t, dir.Close())
	require.NoError(t, broker.Start(t.Context()))
}

func TestBytesNamesAndOffsetsAreShownExactly(t *testing.T) {
	t.Parallel()
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	c := dial(t, broker.Addr())
	createTopic(t, c, client.TopicSpec{Name: "odd", Partitions: 1})
	startLogAt(t, broker, 1<<53+1)
	document := `{"id":18446744073709551615,"price":1.10,"id":1e400,"2":[],"1":{"a":[true,"}\""]}}`
	produce(t, c, "odd",
		client.Record{Key: []byte(markup), Value: []byte(document), Headers: []client.Header{{Key: []byte(markup), Value: []byte(markup)}, {Key: []byte("null")}}},
		client.Record{Key: []byte{}, Value: []byte{0xff, 0, '<', 'b', '>'}},
		client.Record{Value: []byte("\ufeffa\u202eb\u00a0  c\r\n")},
		client.Record{Key: []byte("gone"), Timestamp: time.UnixMilli(1_798_000_000_000_000)},
	)
	group := markup + "/?#%"
	_, err := c.ResetGroup(t.Context(), group, map[client.TopicPartition]client.Position{{Topic: "odd"}: client.Last(2)}, false)
	require.NoError(t, err)
	address, _ := startConsole(t, broker.Addr())

	b := openTab(t, address, "/topics/odd/records?from=start")
	require.Equal(t, []string{"9007199254740993", "9007199254740994", "9007199254740995", "9007199254740996"}, b.column(3))
	require.Equal(t, []string{markup, "empty", "null", "gone"}, b.column(4))
	require.Equal(t, []string{document, "hexff 00 3c 62 3e", `\ufeffa\u202eb\u00a0  c\r\n`, "null"}, b.column(5))
	require.Equal(t, "1798000000000000 ms", b.column(1)[3])
	b.screenshot("odd-records")

	b.click("9007199254740993")
	b.see("dialog .headers", markup)
	require.Equal(t, strings.Join([]string{
		`{`, `  "id": 18446744073709551615,`, `  "price": 1.10,`, `  "id": 1e400,`, `  "2": [],`, `  "1": {`, `    "a": [`, `      true,`, `      "}\""`, `    ]`, `  }`, `}`,
	}, "\n"), b.eval(`document.querySelector('dialog .value pre').textContent`))
	require.Equal(t, "0", b.eval(`document.querySelectorAll('#made, img[onerror]').length`))
	b.screenshot("odd-record")

	b.visit("/topics/odd/records?record=0:9007199254740994")
	b.see("dialog .value pre", "00000000  ff 00 3c 62 3e")
	downloads := t.TempDir()
	require.NoError(t, proto.BrowserSetDownloadBehavior{Behavior: "allow", BrowserContextID: b.page.Browser().BrowserContextID, DownloadPath: downloads}.Call(chromium))
	b.click("Download")
	require.Eventually(t, func() bool {
		saved, _ := os.ReadFile(filepath.Join(downloads, "odd-0-9007199254740994.value"))
		return string(saved) == "\xff\x00<b>"
	}, patience, 50*time.Millisecond)

	b.visit("/groups")
	b.click(group)
	b.see("h1", group)
	b.click("9007199254740995")
	b.see("h1", "odd")
	require.Equal(t, []string{"9007199254740995", "9007199254740996"}, b.column(3))

	b.visit("/groups/" + url.PathEscape(group))
	b.click("Reset offsets")
	b.fill("topic", "odd")
	b.choose("kind", "offset")
	b.fill("offset", "9007199254740993")
	b.click("Preview")
	b.see("dialog tr", "reads 2 again")
	b.click("Apply reset")
	b.see("main td", "9007199254740993")

	b.visit("/topics/" + url.PathEscape(markup))
	b.see(".notice", "invalid topic")
	require.Equal(t, "0", b.eval(`document.querySelectorAll('#made, img[onerror]').length`))

	// Random documents stand in for a fuzz target, which Go cannot give to JavaScript.
	require.Empty(t, b.eval(`import('./json.js').then(({indentJSON, colourJSON}) => {
		let seed = 1;
		const pick = n => (seed = seed * 48271 % 2147483647) % n;
		const text = () => Array.from({length: pick(6)}, () => '"\\{}[],: \n\u00e9\u200bx'[pick(13)]).join('');
		const many = make => Array.from({length: pick(4)}, make);
		const value = depth => [text, () => pick(999) / -8, () => null, () => many(() => value(depth + 1)),
			() => Object.fromEntries(many(() => [text(), value(depth + 1)]))][pick(depth > 4 ? 3 : 5)]();
		const joined = pieces => pieces.map(([text]) => text).join('');
		const marked = json => json.replaceAll('\u200b', '\\u200b');
		for (let i = 0; i < 3000; i++) {
			const v = value(0), json = JSON.stringify(v, null, pick(2) ? '\t' : ''), cut = json.slice(0, pick(json.length + 1));
			if (joined(indentJSON(json)) !== marked(JSON.stringify(v, null, 2)) || joined(colourJSON(cut)) !== marked(cut)) return json;
		}
		return '';
	})`))
}

func TestRecordsAreBrowsedFoundAndFollowed(t *testing.T) {
	t.Parallel()
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	c := dial(t, broker.Addr())
	createTopic(t, c, client.TopicSpec{Name: "events", Partitions: 3})
	began := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	var records []client.Record
	for i := range 120 {
		records = append(records, client.Record{
			Partition: int32(i % 3), Timestamp: began.Add(time.Duration(i) * time.Minute), Key: fmt.Appendf(nil, "k%d", i%40), Value: fmt.Appendf(nil, "Event %d.", i),
		})
	}
	produce(t, c, "events", records...)
	address, _ := startConsole(t, broker.Addr())

	b := openTab(t, address, "/topics/events")
	require.Equal(t, "Event 119.", b.column(5)[0])
	b.click("Older")
	require.Equal(t, "Event 69.", b.column(5)[0])
	b.click("Older")
	require.Len(t, b.column(5), 20)
	b.click("Newer")
	require.Equal(t, "Event 69.", b.column(5)[0])

	b.choose("kind", "time")
	b.choose("time", "2026-01-31T10:58:00")
	b.click("Find")
	require.Equal(t, []string{"Event 118.", "Event 119."}, b.column(5))

	b.choose("kind", "start")
	b.fill("key", "k1")
	b.press(input.Enter)
	want := []string{"Event 1.", "Event 41.", "Event 81."}
	require.Equal(t, want, b.column(5))
	b.see(".status", "120 records searched")
	require.Equal(t, want, openTab(t, address, b.eval(`location.hash.slice(1)`)).column(5), "a shared link")

	b.fill("key", "")
	b.fill("text", "nowhere")
	b.press(input.Enter)
	b.see(".empty", "No record matches")
	b.fill("text", "event 7.")
	b.click("Follow")
	b.see(".status", "Following")
	produce(t, c, "events", client.Record{Value: []byte("other")}, client.Record{Value: []byte("A new EVENT 7.")})
	b.see(".records", "A new")
	b.click("Stop")
	b.see(".status", "stopped")
	require.Equal(t, []string{"A new EVENT 7.", "Event 7."}, b.column(5))
}
