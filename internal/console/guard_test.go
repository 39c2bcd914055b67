package console

import (
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

func TestOnlyItsOwnPageUnderItsOwnNameIsServed(t *testing.T) {
	f := start(t, Config{Hosts: []string{"Proxy.test", ""}})
	for name, change := range map[string]func(*http.Request){
		"a form or an image": func(r *http.Request) { r.Header.Del(pageHeader) },
		"another site":       func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") },
		"another port":       func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "same-site") },
		"an older browser":   func(r *http.Request) { r.Header = http.Header{pageHeader: {"1"}, "Origin": {"http://other.test"}} },
		"a sandboxed frame":  func(r *http.Request) { r.Header = http.Header{pageHeader: {"1"}, "Origin": {"null"}} },
		"a preflight": func(r *http.Request) {
			r.Method, r.Header = http.MethodOptions, http.Header{"Origin": {"http://other.test"}}
		},
		"a rebound name":       func(r *http.Request) { r.Host = "other.test:8080" },
		"a name that mimics":   func(r *http.Request) { r.Host = "127.0.0.1.other.test" },
		"a port with no name":  func(r *http.Request) { r.Host = ":8080" },
		"a name under its own": func(r *http.Request) { r.Host = "localhost.other.test" },
	} {
		for _, request := range []*http.Request{f.request("/api/topics", ""), f.request("/api/change/create-topic", `{"topic":"t"}`)} {
			change(request)
			got := f.do(request)
			require.Equal(t, http.StatusForbidden, got.status, name)
			require.Empty(t, got.header.Get("Access-Control-Allow-Origin"), name)
		}
	}
	_, err := f.client.Topic(t.Context(), "t")
	require.ErrorIs(t, err, client.ErrUnknownTopic)

	for _, host := range []string{"localhost:9", "[::1]:8080", "127.0.0.2", "proxy.test"} {
		request := f.request("/api/about", "")
		request.Host = host
		require.Equal(t, http.StatusOK, f.do(request).status, host)
	}
	for _, path := range []string{"/", "/main.js", "/api/about", "/missing"} {
		header := f.do(f.request(path, "")).header
		require.Contains(t, header.Get("Content-Security-Policy"), "frame-ancestors 'none'", path)
		require.Equal(t, "nosniff", header.Get("X-Content-Type-Options"), path)
	}
}

func TestThePageMakesNoMarkupFromStringsAndNamesNoOtherSite(t *testing.T) {
	files := 0
	require.NoError(t, fs.WalkDir(embedded, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := embedded.ReadFile(path)
		files++
		text := strings.ReplaceAll(string(content), "http://www.w3.org/2000/svg", "")
		require.NotRegexp(t, `innerHTML|outerHTML|insertAdjacentHTML|document\.write|DOMParser|\beval\(|https?://`, text, path)
		return err
	}))
	require.Greater(t, files, 20)
}

func TestReadOnlyRefusesEveryChange(t *testing.T) {
	f := start(t, Config{ReadOnly: true})
	f.createTopic("t", 1)
	for path, body := range map[string]string{
		"create-topic": `{"topic":"new"}`, "alter-topic": `{"topic":"t","partitions":2}`,
		"send": `{"topic":"t","value":"YQ=="}`, "reset": `{"group":"g","topic":"t","offsets":{"0":"0"}}`,
	} {
		f.requireRefusal("/api/change/"+path, body, http.StatusForbidden, "--read-only")
	}
	f.succeed("/api/preview-reset", `{"group":"g","topic":"t","to":"end"}`)
	require.Empty(t, f.page(recordQuery{Topic: "t"}).Records)
	groups, err := f.client.Groups(t.Context())
	require.NoError(t, err)
	require.Empty(t, groups)
}

func TestStreamsBodiesAndConnectionsAreBounded(t *testing.T) {
	f := start(t, Config{})
	f.createTopic("t", 1)
	var cancels []func()
	for range maxStreams {
		next, cancel := f.stream(recordQuery{Topic: "t", Follow: true})
		require.True(t, next().Following)
		cancels = append(cancels, cancel)
		defer cancel()
	}
	f.requireRefusal("/api/records", `{"topic":"t"}`, http.StatusTooManyRequests, "stop one")
	cancels[0]()
	f.await(func() bool { return f.do(f.request("/api/records", `{"topic":"t"}`)).status == http.StatusOK })

	f.requireRefusal("/api/change/send", `{"value":"`+strings.Repeat("A", maxBodyBytes)+`"}`, http.StatusRequestEntityTooLarge, "echolog produce")

	var last net.Conn
	for range maxConnections + 1 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
		require.NoError(t, err)
		defer conn.Close()
		last = conn
	}
	// The server would also close it once it has been silent for socketTimeout.
	require.NoError(t, last.SetReadDeadline(time.Now().Add(socketTimeout-time.Second)))
	_, err := last.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}
