package cluster

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/harness"
)

// wire is one connection to one broker. Unlike a client it never retries, so it shows each answer.
type wire struct {
	t *testing.T
	net.Conn
}

func greet(t *testing.T, broker *harness.Broker) wire {
	conn, err := net.Dial("tcp", broker.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	w := wire{t, conn}
	ask[codec.HelloReply](w, codec.TypeHello, codec.HelloRequest{MinVersion: codec.Version, MaxVersion: codec.Version})
	return w
}

func (w wire) send(kind codec.Type, body []byte) {
	frame := append(codec.BeginFrame(nil, kind, 1), body...)
	codec.EndFrame(frame, 0)
	_, err := w.Write(frame)
	require.NoError(w.t, err)
}

func (w wire) receive() []byte {
	var length uint32
	require.NoError(w.t, binary.Read(w, binary.BigEndian, &length))
	frame := make([]byte, length)
	_, err := io.ReadFull(w, frame)
	require.NoError(w.t, err)
	return frame[codec.HeaderBytes:]
}

func ask[Reply any](w wire, kind codec.Type, request any) Reply {
	w.send(kind, codec.AppendJSON(nil, request))
	body, err := codec.ParseStatus(w.receive())
	require.NoError(w.t, err)
	reply, err := codec.ParseJSON[Reply](body)
	require.NoError(w.t, err)
	return reply
}

func (w wire) topic(name string) codec.TopicMetadata {
	return ask[codec.MetadataReply](w, codec.TypeMetadata, codec.MetadataRequest{Topics: []string{name}}).Topics[0]
}

// produce sends one record with acks=all, and does not wait for its ack.
func (w wire) produce(id codec.PartitionID, value string) {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	builder.Add(time.Now().UnixMilli(), nil, []byte(value), nil)
	request := codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksAll}
	w.send(codec.TypeProduce, append(request.AppendHead(nil), builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)...))
}

func (w wire) ack() (offset int64, err error) { return codec.ParseProduceReply(w.receive()) }
