package sim

import (
	"iter"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/test/check"
)

// client is a process that knows one partition's leader only as some broker last told it.
type client struct {
	*process
	*cluster
	*stream
	leader      *machine
	leaderEpoch int32
}

func (c *cluster) newClient(s *stream) *client {
	return &client{process: newProcess(new(host)), cluster: c, stream: s, leader: pick(c.world, c.machines...)}
}

func (c *client) refresh() {
	first := c.random.IntN(len(c.machines))
	for i := range c.machines {
		if m := c.machines[(first+i)%len(c.machines)]; m.serving() {
			if state := c.stateIn(m.running.broker.View().Topics); state.Leader.ID != codec.NoBroker {
				c.leader, c.leaderEpoch = c.machines[state.Leader.ID-1], state.LeaderEpoch
			}
			return
		}
	}
}

// request runs serve on the leader, if the message gets there.
func (c *client) request(serve func(at *instance)) {
	if at := c.leader.running; at != nil {
		c.send(c.process, at.process, func() {
			if at.broker != nil {
				serve(at)
			}
		})
	}
}

// call is request for a serve that may block. What it returns runs back on the client.
func (c *client) call(serve func(at *instance) (received func())) {
	c.request(func(at *instance) { c.send(at.process, c.process, serve(at)) })
}

func buildBatch(entries []check.Entry, producerID int64, sequence int32) []byte {
	var builder codec.BatchBuilder
	builder.Reset(nil)
	for _, entry := range entries {
		var value []byte
		if entry.Value != "" {
			value = []byte(entry.Value)
		}
		builder.Add(time.Now().UnixMilli(), []byte(entry.Key), value, nil)
	}
	return builder.Finish(codec.CompressionNone, producerID, 0, sequence)
}

// looseBatch is one record from no producer, which is never sent again.
func looseBatch(value string) []byte {
	return buildBatch([]check.Entry{{Value: value}}, codec.NoProducer, -1)
}

// batches checks each batch of the pieces as it goes.
func (w *world) batches(pieces ...[]byte) iter.Seq[codec.Batch] {
	return func(yield func(codec.Batch) bool) {
		for _, data := range pieces {
			for len(data) > 0 {
				batch, rest, err := codec.NextBatch(data)
				if err == nil {
					err = batch.CheckCRC()
				}
				if w.require(err); err != nil || !yield(batch) {
					return
				}
				data = rest
			}
		}
	}
}

// records has those of a batch from an offset on.
func (w *world) records(batch codec.Batch, from int64) iter.Seq[*codec.Record] {
	return func(yield func(*codec.Record) bool) {
		var reader codec.RecordReader
		var record codec.Record
		if err := reader.Reset(batch, codec.MaxBatchBytes); err != nil {
			w.require(err)
			return
		}
		for reader.Next(&record) {
			if record.Offset >= from && !yield(&record) {
				return
			}
		}
		w.require(reader.Err())
	}
}

// decode returns the records of whole batches from an offset on, and the offset after the last batch.
func (w *world) decode(from int64, pieces ...[]byte) (entries []check.Entry, next int64) {
	next = from
	for batch := range w.batches(pieces...) {
		next = batch.NextOffset()
		for r := range w.records(batch, from) {
			entries = append(entries, check.Entry{Offset: r.Offset, Key: string(r.Key), Value: string(r.Value)})
		}
	}
	return entries, next
}
