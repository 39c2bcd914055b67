package main

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/echolog/echolog/codec"
)

// readAheadBytes takes a small frame in one call, and is so little of a large
// one that nearly all of it is read straight into place.
const readAheadBytes = 4 << 10

// buffers are shared by the connections, so that few are in use and those stay in the cache.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func takeBuffer(sizeBytes int) *[]byte {
	buffer := buffers.Get().(*[]byte)
	*buffer = slices.Grow((*buffer)[:0], sizeBytes)[:sizeBytes]
	return buffer
}

// store says where batches go: nowhere, into the ring, or into their partition's file.
type store struct {
	discard bool
	ring    *ring
	files   []*file
}

type connection struct {
	store
	socket net.Conn

	mutex sync.Mutex
	acks  []byte
}

func (c *connection) serve() {
	defer c.socket.Close()
	in := bufio.NewReaderSize(c.socket, readAheadBytes)
	length := make([]byte, codec.LengthBytes)
	for {
		if _, err := io.ReadFull(in, length); err != nil {
			return
		}
		frame := takeBuffer(int(min(binary.BigEndian.Uint32(length), codec.MaxFrameBytes)))
		if _, err := io.ReadFull(in, *frame); err != nil {
			return
		}
		c.handle(frame)
	}
}

func (c *connection) handle(frame *[]byte) {
	header, body, err := codec.ParseHeader(*frame)
	must(err)
	switch {
	case header.Type == codec.TypeProduce && c.discard:
		c.queueAck(header.CorrelationID, 0)
		c.flushAcks()
	case header.Type == codec.TypeProduce:
		c.produce(header.CorrelationID, body, frame)
		return
	case header.Type == codec.TypeFetch:
		c.fetch(header.CorrelationID, body)
	default:
		reply := codec.AppendJSON(codec.AppendStatus(codec.BeginFrame(nil, header.Type, header.CorrelationID), nil), codec.Empty{})
		codec.EndFrame(reply, 0)
		c.send(reply)
	}
	buffers.Put(frame)
}

// produce passes frame on to the store.
func (c *connection) produce(correlationID uint32, body []byte, frame *[]byte) {
	request, err := codec.ParseProduceRequest(body)
	must(err)
	batch := codec.Batch(request.Batch)
	must(batch.CheckCRC())
	arrived := pending{batch: batch, frame: frame, connection: c, correlationID: correlationID}
	if c.ring != nil {
		c.ring.append(arrived)
		return
	}
	c.files[request.Partition.Index].append(arrived)
}

func (c *connection) fetch(correlationID uint32, body []byte) {
	request, err := codec.ParseFetchRequest(body)
	must(err)
	asked := request.Partitions[0]
	file := c.files[asked.Partition.Index]
	extents, endOffset := file.locate(asked.Offset, int64(asked.MaxBytes))

	head := codec.AppendStatus(codec.BeginFrame(nil, codec.TypeFetch, correlationID), nil)
	head = codec.AppendFetchReplyHead(head, []codec.Fetched{{Partition: asked.Partition, HighWatermark: endOffset}})
	// The head ends with the size of the batches, which follow in pieces as they are read.
	batchBytes := spanBytes(extents)
	binary.BigEndian.PutUint32(head[len(head)-4:], uint32(batchBytes))
	codec.EndFrame(head, batchBytes)
	c.send(head)
	file.read(extents, c.send)
}

func (c *connection) queueAck(correlationID uint32, baseOffset int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	start := len(c.acks)
	c.acks = codec.AppendProduceReply(codec.BeginFrame(c.acks, codec.TypeProduce, correlationID), baseOffset, nil)
	codec.EndFrame(c.acks[start:], 0)
}

func (c *connection) flushAcks() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.acks) > 0 {
		c.send(c.acks)
		c.acks = c.acks[:0]
	}
}

// acknowledge sends each connection its acknowledgements in one call.
func acknowledge(group []pending) {
	for _, p := range group {
		p.connection.queueAck(p.correlationID, p.baseOffset)
	}
	for _, p := range group {
		p.connection.flushAcks()
	}
}

// send leaves a broken connection for serve to notice.
func (c *connection) send(data []byte) { _, _ = c.socket.Write(data) }
