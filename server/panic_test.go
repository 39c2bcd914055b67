package server_test

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/test/harness"
)

// trap panics once each time that it is set.
type trap struct{ set atomic.Bool }

func (t *trap) spring() {
	if t.set.Swap(false) {
		panic("planted")
	}
}

// hookedDisk is the real one, with a hook before each read and each directory that it makes.
type hookedDisk struct {
	vfs.FS
	beforeRead, beforeMkdir func()
}

type hookedFile struct {
	vfs.File
	beforeRead func()
}

func (d hookedDisk) Open(path string) (vfs.File, error) { return d.hook(d.FS.Open(path)) }

func (d hookedDisk) OpenWritable(path string) (vfs.File, error) {
	return d.hook(d.FS.OpenWritable(path))
}

func (d hookedDisk) hook(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return hookedFile{file, d.beforeRead}, nil
}

func (d hookedDisk) MkdirAll(path string) error {
	d.beforeMkdir()
	return d.FS.MkdirAll(path)
}

func (f hookedFile) ReadAt(dst []byte, position int64) (int, error) {
	f.beforeRead()
	return f.File.ReadAt(dst, position)
}

type keptLog struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (l *keptLog) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

func (l *keptLog) take() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return string(l.text.Next(l.text.Len()))
}

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	var inDisk, inObserver trap
	var log keptLog
	parts := server.StartParts(t, hookedDisk{vfs.OS, inDisk.spring, func() {}}, slog.New(slog.NewTextHandler(&log, nil)),
		func(string, errcode.Code, time.Duration) { inObserver.spring() })
	address := parts.Reactor.Addrs()[0]
	bystander := greet(t, address)
	stored, sink := bystander.createTopic("stored", 1, nil), bystander.createTopic("sink", 1, nil)
	bystander.produce(stored, "a")

	// The large ones are charged to the memory for decoded requests.
	fetch, batch := fetchOf(0, 1<<20, slices.Repeat([]codec.PartitionID{stored}, 1000)...), batchOf(codec.CompressionNone, "a")
	byTime := codec.ListOffsetsRequest{Partitions: []codec.OffsetQuery{{PartitionID: stored, LeaderEpoch: codec.NoEpoch, TimeMillis: 1}}}
	native := func(kind codec.Type, body []byte) func(wire) { return func(w wire) { w.send(kind, body) } }
	kafka := func(request kmsg.Request) func(wire) { return func(w wire) { w.sendKafka(request) } }
	for name, test := range map[string]struct {
		trap *trap
		send func(wire)
	}{
		"native, on the loop":     {&inObserver, native(999, nil)},
		"native, a refused batch": {&inObserver, native(codec.TypeProduce, nil)},
		"native, in the writer":   {&inObserver, native(codec.TypeProduce, produceBody(goodProduce(sink, "a")))},
		"native, with a listing":  {&inObserver, native(codec.TypeMetadata, []byte(`{"all_topics":true}`))},
		"native, with batches":    {&inObserver, native(codec.TypeFetch, fetch.Append(nil))},
		"native, in a read":       {&inDisk, native(codec.TypeFetch, fetch.Append(nil))},
		"native, in a search":     {&inDisk, native(codec.TypeListOffsets, codec.AppendJSON(nil, byTime))},
		"kafka, on the loop":      {&inObserver, kafka(&kmsg.ProduceRequest{Version: 10})},
		"kafka, a refused batch":  {&inObserver, kafka(kafkaProduce("missing", 1, batch))},
		"kafka, in the writer":    {&inObserver, kafka(kafkaProduce("sink", 1, batch))},
		"kafka, with a listing":   {&inObserver, kafka(&kmsg.MetadataRequest{Version: 1})},
		"kafka, with batches":     {&inObserver, kafka(kafkaFetch("stored", 0, 1000))},
		"kafka, in a read":        {&inDisk, kafka(kafkaFetch("stored", 0, 1000))},
		"kafka, in a search":      {&inDisk, kafka(kafkaListOffsets("stored", 1, 1))},
	} {
		protocol, _, _ := strings.Cut(name, ",")
		// More rounds than there are slots for reading, so that a lost slot shows.
		for range 10 {
			w := connect(t, address)
			if protocol == "native" {
				ask[codec.HelloReply](w, codec.TypeHello, codec.HelloRequest{MinVersion: 1, MaxVersion: 1, ClientID: "tester"})
			}
			before := parts.Core.Stats().Panics
			// A cached batch would not be read from the disk.
			require.Eventually(t, func() bool { return test.trap != &inDisk || parts.Broker.MemoryUsed().TailBytes == 0 }, patience, time.Millisecond)
			test.trap.set.Store(true)
			test.send(w)
			w.discardUntilClosed()
			require.Eventually(t, func() bool { return parts.Core.Stats().Panics == before+1 }, patience, time.Millisecond, name)
			require.Regexp(t, `client=`+w.LocalAddr().String()+` client_id=tester principal=User:ANONYMOUS protocol=`+protocol+` panic="?planted.*spring`, log.take(), name)
		}
		require.Eventually(t, func() bool {
			stats := parts.Reactor.Stats()
			return stats.RequestsInFlight+stats.BudgetUsedBytes+parts.Core.Stats().DecodedBytes+parts.Broker.MemoryUsed().FetchBytes == 0
		}, patience, time.Millisecond, "%s: memory is still held", name)
		bystander.produce(sink, "b")
		require.NotEmpty(t, bystander.fetch(fetchOf(0, 1000, stored))[0].Batches, name)
	}
}

// discardUntilClosed allows for a reply that was complete before the panic.
func (w wire) discardUntilClosed() {
	_, err := new(bytes.Buffer).ReadFrom(w)
	if err != nil {
		require.NotContains(w.t, err.Error(), "timeout")
	}
}

// panicsAtWarnings is a faulty logger of a program that embeds a broker.
type panicsAtWarnings struct{ slog.Handler }

func (h panicsAtWarnings) WithAttrs([]slog.Attr) slog.Handler { return h }

func (panicsAtWarnings) Enabled(context.Context, slog.Level) bool { return true }

func (panicsAtWarnings) Handle(_ context.Context, record slog.Record) error {
	if strings.Contains(record.Message, "closing a Kafka connection") {
		panic("planted")
	}
	return nil
}

func TestAPanicIsCountedInTheMetrics(t *testing.T) {
	config := configFor(t)
	config.Logger = slog.New(panicsAtWarnings{slog.DiscardHandler})
	s := start(t, config)
	w := connect(t, s.Addr())
	_, err := w.Write(make([]byte, codec.LengthBytes)) // An empty frame.
	require.NoError(t, err)
	w.requireClosed()
	page, err := harness.Get(t.Context(), "http://"+s.MetricsAddr()+"/metrics")
	require.NoError(t, err)
	require.Contains(t, page, "\necholog_request_panics_total 1\n")
}
