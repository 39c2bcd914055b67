package cli_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/test/harness"
)

func TestServeFromAConfigFileAndStopOnSIGTERM(t *testing.T) {
	t.Parallel()
	sh, address := shell{t: t}, harness.NewAddr(t)
	config := sh.file("broker.yaml", fmt.Sprintf("\uFEFFData-Dir: %s\r\nlisten: %s\r\nmetrics-listen: ''\r\nbroker-id: 5\r\nlog-format: json\r\n", t.TempDir(), address))
	broker := sh.start("serve --broker-id 7 --config", config)

	status := parseJSON[struct {
		Controller int
		Brokers    []map[string]any
	}](t, sh.ok("cluster status --wait-healthy --json --timeout 2m --brokers", address))
	require.Equal(t, 7, status.Controller)
	require.Equal(t, []map[string]any{{"id": 7.0, "address": address}}, status.Brokers)

	broker.signal(syscall.SIGTERM)
	for line := range strings.Lines(broker.requireExit(0)) {
		require.Contains(t, parseJSON[map[string]any](t, line), "level")
	}
}

func TestServeNamesWhatIsInItsWay(t *testing.T) {
	first := newShell(t).broker
	sh := shell{t: t}
	serve := func(dir, listen string) string {
		return fmt.Sprintf("serve --metrics-listen= --data-dir %s --listen %s", dir, listen)
	}
	require.Contains(t, sh.refused(1, "in use", "", serve(t.TempDir(), first.Addr())), first.Addr())
	sh.refused(1, first.DataDir(), "", serve(first.DataDir(), harness.NewAddr(t)))
	sh.refused(1, "advertise", "", serve(t.TempDir(), harness.NewAddr(t)), "--advertise", "0.0.0.0:9092")
	sh.refused(2, `line 1: unknown key "lisen"`, "", serve(t.TempDir(), harness.NewAddr(t)), "--config", sh.file("broker.yaml", "lisen: x"))
}

// rawConn speaks the native protocol by hand, as a faulty client would.
type rawConn struct {
	t *testing.T
	net.Conn
}

func dialRaw(t *testing.T, address string) rawConn {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	raw := rawConn{t, conn}
	require.NoError(t, raw.call(codec.TypeHello, codec.AppendJSON(nil, codec.HelloRequest{MinVersion: codec.Version, MaxVersion: codec.Version})))
	return raw
}

func (c rawConn) call(kind codec.Type, body []byte) error {
	frame := append(codec.BeginFrame(nil, kind, 1), body...)
	codec.EndFrame(frame, 0)
	return c.exchange(frame)
}

// exchange returns the status of the reply to frame.
func (c rawConn) exchange(frame []byte) error {
	_, err := c.Write(frame)
	require.NoError(c.t, err)
	var length uint32
	require.NoError(c.t, binary.Read(c, binary.BigEndian, &length))
	reply := make([]byte, length)
	_, err = io.ReadFull(c, reply)
	require.NoError(c.t, err)
	_, status := codec.ParseStatus(reply[codec.HeaderBytes:])
	return status
}

func (s shell) topicID(name string) codec.TopicID {
	return parseJSON[struct{ ID codec.TopicID }](s.t, s.ok("topic describe --json", name)).ID
}

func TestBadFramesStoreNothingAndDisturbNobody(t *testing.T) {
	sh := newShell(t)
	sh.ok("topic create events")
	follower := sh.start("consume events --follow")
	request := codec.ProduceRequest{Partition: codec.PartitionID{Topic: sh.topicID("events")}, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll}
	produce := func(spoil func(codec.Batch)) error {
		var builder codec.BatchBuilder
		builder.Reset(nil)
		builder.Add(time.Now().UnixMilli(), nil, []byte("raw"), nil)
		batch := builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)
		spoil(batch)
		return dialRaw(t, sh.broker.Addr()).call(codec.TypeProduce, append(request.AppendHead(nil), batch...))
	}

	require.ErrorIs(t, produce(func(b codec.Batch) { b[len(b)-2] ^= 1 }), client.ErrCorruptBatch)
	require.ErrorIs(t, produce(func(b codec.Batch) {
		b[codec.BatchHeaderBytes-1] = 9 // The record count, under a CRC that is right.
		b.SetProducer(codec.NoProducer, -1, -1)
	}), client.ErrInvalidRecord)
	require.ErrorIs(t, dialRaw(t, sh.broker.Addr()).call(codec.TypeFetch, []byte("short")), errcode.InvalidRequest)
	huge := codec.BeginFrame(nil, codec.TypeProduce, 1)
	codec.EndFrame(huge, 2_000_000_000)
	require.ErrorIs(t, dialRaw(t, sh.broker.Addr()).exchange(huge), client.ErrTooLarge)

	require.NoError(t, produce(func(codec.Batch) {}))
	require.Equal(t, "raw\n", follower.readLine())
	require.Equal(t, "raw\n", sh.ok("consume events"))
}

// flipByteOf damages the one file under dir that holds text, and returns its path.
func flipByteOf(t *testing.T, dir, text string) (damaged string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		if at := bytes.Index(content, []byte(text)); at >= 0 {
			damaged, content[at] = path, content[at]^1
			return os.WriteFile(path, content, 0o600)
		}
		return err
	}))
	require.NotEmpty(t, damaged)
	return damaged
}

func TestDamageIsFoundAndRecoveredFrom(t *testing.T) {
	sh := newShell(t)
	offline, dir := shell{t: t}, sh.broker.DataDir()
	sh.ok("topic create events")
	for _, line := range []string{"before", "doomed", "after"} {
		sh.feed(line, "produce events")
	}
	sh.refused(1, "echolog:", "", "topic recover events --partition 0")
	require.NoError(t, sh.broker.Terminate(sh.context()))
	offline.ok("log verify", dir)
	require.Contains(t, offline.ok("log dump --records", dir), `key=null value="doomed"`)
	for format, want := range map[string]map[string]any{
		"--json":           {"topic": "events", "base_offset": 0.0, "records": 1.0, "position": 0.0},
		"--json --records": {"topic": "events", "offset": 0.0, "leader_epoch": 0.0, "value": "before"},
	} {
		first, _, _ := strings.Cut(offline.ok("log dump --topic events "+format, dir), "\n")
		require.Subset(t, parseJSON[map[string]any](t, first), want)
	}
	offline.refused(1, "no such log", "", "log dump --topic missing", dir)
	offline.refused(1, "echolog:", "", "log verify", t.TempDir())

	damaged := flipByteOf(t, dir, "doomed")
	verified := offline.run("", "log verify", dir)
	require.Equal(t, 1, verified.ExitCode)
	require.Contains(t, verified.Stderr, damaged+" is damaged at position")

	require.NoError(t, sh.broker.Start(sh.context()))
	read := sh.run("", "consume events --timeout 1s")
	require.Equal(t, 1, read.ExitCode)
	require.NotContains(t, read.Stdout, "oomed")
	require.Regexp(t, `would lose offsets +1-1\n`, sh.ok("topic recover events --partition 0"))
	require.Regexp(t, `lost offsets +1-1\n`, sh.ok("topic recover events --partition 0 --accept-data-loss"))
	sh.feed("later", "produce events")
	require.Equal(t, "before\nafter\nlater\n", sh.ok("consume events"))
}
