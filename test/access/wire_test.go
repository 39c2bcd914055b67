package access

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
)

const (
	patience = time.Minute
	password = "everybody's password"
)

// broker runs in this process, with its log kept.
type broker struct {
	*server.Server
	t      testing.TB
	config server.Config

	mutex  sync.Mutex
	logged bytes.Buffer
}

func securedConfig(t testing.TB) server.Config {
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte(password), 0o600))
	return server.Config{
		DataDir: t.TempDir(), Listen: []string{"127.0.0.1:0"}, MetricsListen: "127.0.0.1:0",
		RequireAuth: true, AdminPasswordFile: file, AutoCreateTopics: true,
	}
}

func start(t testing.TB, config server.Config) *broker {
	t.Helper()
	b := &broker{t: t, config: config}
	config.Logger = slog.New(slog.NewTextHandler(b, nil))
	var err error
	b.Server, err = server.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() {
		b.stop()
		require.NotContains(t, b.log(), "panic")
		require.NotContains(t, b.log(), password)
	})
	return b
}

func (b *broker) stop() { require.NoError(b.t, b.Stop(context.Background())) }

func (b *broker) Write(line []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.logged.Write(line)
}

func (b *broker) log() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.logged.String()
}

func (b *broker) metric(series string) int {
	response, err := (&http.Client{Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true}}).Get("http://" + b.MetricsAddr() + "/metrics")
	require.NoError(b.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	found := regexp.MustCompile(`\n` + regexp.QuoteMeta(series) + ` (\d+)\n`).FindSubmatch(page)
	require.NotNil(b.t, found, series)
	value, _ := strconv.Atoi(string(found[1]))
	return value
}

func (b *broker) dial(user string) *client.Client {
	config := client.Config{Brokers: []string{b.Addr()}, User: user, Timeout: patience}
	if user != "" {
		config.Password = password
	}
	c, err := client.Dial(b.t.Context(), config)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { c.Close() })
	return c
}

func eventually(t testing.TB, condition func() bool, what ...any) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), what...)
	}
}

// wire is a connection of either protocol that sends exactly what it is told to.
type wire struct {
	net.Conn
	t testing.TB
}

func (b *broker) connect() wire {
	conn, err := net.Dial("tcp", b.Addr())
	require.NoError(b.t, err)
	require.NoError(b.t, conn.SetDeadline(time.Now().Add(10*patience)))
	b.t.Cleanup(func() { conn.Close() })
	return wire{conn, b.t}
}

// native greets, and logs in unless user is empty.
func (b *broker) native(user string) wire {
	w := b.connect()
	ask[codec.HelloReply](w, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 1})
	if user != "" {
		require.NoError(b.t, w.logInNatively(user, password))
	}
	return w
}

func (w wire) logInNatively(user, password string) error {
	mechanism := "SCRAM-SHA-256"
	return prove(user, password, func(message string) (string, error) {
		body, err := w.call(codec.TypeLogin, codec.LoginRequest{Mechanism: mechanism, Message: message})
		reply, _ := codec.ParseJSON[codec.LoginReply](body)
		mechanism = ""
		return reply.Message, err
	})
}

func (b *broker) kafka(user string) wire {
	w := b.connect()
	require.Zero(b.t, askKafka[*kmsg.SASLHandshakeResponse](w, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}).ErrorCode)
	require.NoError(b.t, prove(user, password, func(message string) (string, error) {
		return string(askKafka[*kmsg.SASLAuthenticateResponse](w, &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(message)}).SASLAuthBytes), nil
	}))
	return w
}

// provers are kept, because each remembers the key that it derived.
var provers sync.Map

func prove(user, password string, exchange func(message string) (string, error)) error {
	fresh, err := scram.SHA256.NewClient(user, password, "")
	prover, _ := provers.LoadOrStore(user+"/"+password, fresh)
	var message string
	for talk := prover.(*scram.Client).NewConversation(); err == nil; {
		if message, err = talk.Step(message); err != nil || talk.Done() {
			break
		}
		message, err = exchange(message)
	}
	return err
}

// send takes a []byte as it is, and anything else as JSON.
func (w wire) send(kind codec.Type, request any) {
	body, isBinary := request.([]byte)
	if !isBinary {
		body = codec.AppendJSON(nil, request)
	}
	frame := append(codec.BeginFrame(nil, kind, 7), body...)
	codec.EndFrame(frame, 0)
	_, err := w.Write(frame)
	require.NoError(w.t, err)
}

func (w wire) readFrame() []byte {
	var length uint32
	require.NoError(w.t, binary.Read(w, binary.BigEndian, &length))
	frame := make([]byte, length)
	_, err := io.ReadFull(w, frame)
	require.NoError(w.t, err)
	return frame
}

func (w wire) receive() ([]byte, error) { return codec.ParseStatus(w.readFrame()[codec.HeaderBytes:]) }

func (w wire) call(kind codec.Type, request any) ([]byte, error) {
	w.send(kind, request)
	return w.receive()
}

// ask tries again while a coordinator or a leader starts.
func ask[Reply any](w wire, kind codec.Type, request any) Reply {
	w.t.Helper()
	var body []byte
	var err error
	eventually(w.t, func() bool {
		body, err = w.call(kind, request)
		return !errcode.Of(err).Retriable()
	})
	require.NoError(w.t, err)
	reply, err := codec.ParseJSON[Reply](body)
	require.NoError(w.t, err)
	return reply
}

func (w wire) sendKafka(request kmsg.Request) {
	_, err := w.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 7))
	require.NoError(w.t, err)
}

func receiveKafka[Response kmsg.Response](w wire, request kmsg.Request) Response {
	body, response := w.readFrame()[4:], request.ResponseKind()
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:] // The header's tags.
	}
	require.NoError(w.t, response.ReadFrom(body))
	return response.(Response)
}

func askKafka[Response kmsg.Response](w wire, request kmsg.Request) Response {
	w.sendKafka(request)
	return receiveKafka[Response](w, request)
}

func (w wire) requireClosed() {
	w.t.Helper()
	count, err := w.Read(make([]byte, 1))
	require.Zero(w.t, count)
	require.NotErrorIs(w.t, cmp.Or(err, os.ErrDeadlineExceeded), os.ErrDeadlineExceeded)
	w.Close()
}
