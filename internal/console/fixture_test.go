package console

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// fixture is a console on a real socket, in front of an embedded broker.
type fixture struct {
	*testing.T
	broker  *server.Server
	client  *client.Client
	browser *http.Client
	url     string
}

func startBroker(t *testing.T, config server.Config) *server.Server {
	config.DataDir, config.Listen, config.MetricsListen = t.TempDir(), []string{"127.0.0.1:0"}, "127.0.0.1:0"
	config.Logger = slog.New(slog.DiscardHandler)
	broker, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Stop(context.Background())) })
	return broker
}

func dial(t *testing.T, broker *server.Server, config client.Config) *client.Client {
	config.Brokers = []string{broker.Addr()}
	c, err := client.Dial(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func start(t *testing.T, config Config) *fixture {
	t.Parallel()
	broker := startBroker(t, server.Config{})
	config.Client = dial(t, broker, client.Config{})
	return serve(t, broker, config)
}

func serve(t *testing.T, broker *server.Server, config Config) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- Serve(t.Context(), listener, config) }()
	browser := &http.Client{Transport: new(http.Transport), Timeout: time.Minute}
	t.Cleanup(func() {
		browser.CloseIdleConnections()
		require.NoError(t, <-served)
	})
	return &fixture{t, broker, config.Client, browser, "http://" + listener.Addr().String()}
}

// request is as the page makes it: a GET, or with a body a POST.
func (f *fixture) request(path, body string) *http.Request {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(f.Context(), method, f.url+path, bytes.NewBufferString(body))
	require.NoError(f, err)
	request.Header = http.Header{pageHeader: {"1"}, "Origin": {f.url}, "Sec-Fetch-Site": {"same-origin"}}
	return request
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (f *fixture) do(request *http.Request) reply {
	response, err := f.browser.Do(request)
	require.NoError(f, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(f, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func (f *fixture) succeed(path, body string) string {
	f.Helper()
	got := f.do(f.request(path, body))
	require.Equal(f, http.StatusOK, got.status, got.body)
	return got.body
}

func (f *fixture) requireRefusal(path, body string, status int, message string) {
	f.Helper()
	got := f.do(f.request(path, body))
	require.Equal(f, status, got.status, got.body)
	require.Contains(f, decode[problem](f, got.body).Message, message)
}

func decode[Reply any](f *fixture, text string) (reply Reply) {
	f.Helper()
	require.NoError(f, json.Unmarshal([]byte(text), &reply))
	return reply
}

func (f *fixture) createTopic(name string, partitions int32) {
	_, err := f.client.CreateTopic(f.Context(), client.TopicSpec{Name: name, Partitions: partitions})
	require.NoError(f, err)
	_, err = f.client.TopicOffsets(f.Context(), name, client.End())
	require.NoError(f, err)
}

// produce sends each record to its Partition.
func (f *fixture) produce(topic string, records ...client.Record) {
	producer, err := f.client.NewProducer(f.Context(), topic, client.ProducerConfig{BatchBytes: 2 << 10, Compression: client.CompressionLZ4})
	require.NoError(f, err)
	defer producer.Close()
	for i := range records {
		require.NoError(f, producer.SendTo(f.Context(), records[i].Partition, &records[i], nil))
	}
	require.NoError(f, producer.Flush(f.Context()))
}

// stream opens a stream of records, and returns its next event at each call.
func (f *fixture) stream(query recordQuery) (next func() event, cancel func()) {
	body, err := json.Marshal(query)
	require.NoError(f, err)
	response, err := f.browser.Do(f.request("/api/records", string(body))) //nolint:bodyclose // cancel closes it.
	require.NoError(f, err)
	require.Equal(f, http.StatusOK, response.StatusCode)
	lines := json.NewDecoder(response.Body)
	return func() (e event) {
		require.NoError(f, lines.Decode(&e))
		require.Nil(f, e.Error)
		return e
	}, func() { _ = response.Body.Close() }
}

// page returns the last event of a stream.
func (f *fixture) page(query recordQuery) event {
	next, cancel := f.stream(query)
	defer cancel()
	for {
		if e := next(); e.End != "" {
			return e
		}
	}
}

func (f *fixture) await(condition func() bool) {
	f.Helper()
	for began := time.Now(); !condition(); time.Sleep(50 * time.Millisecond) {
		require.Less(f, time.Since(began), time.Minute)
	}
}
