package session

import (
	"time"

	"github.com/echolog/echolog/codec"
)

// maxPollPause is the usual wait of a fetch.
const maxPollPause = 500 * time.Millisecond

// Fetch reads committed batches, and waits as the request says for enough of them.
// They are valid until Release, or until the call fetches again. The adapter
// drops the request's frame first, so that the wait holds no memory of producers.
func (c *Call) Fetch(request codec.FetchRequest) (partitions []codec.Fetched, err error) {
	if err := checkCount(len(request.Partitions), "partitions"); err != nil {
		return nil, err
	}
	decidedBy := c.Policy()
	c.fetch(&request, func(found *findings) {
		partitions, c.releaseFetched = c.core.config.Broker.FetchWithin(c.ctx, c.replies, request, c.Session)
		for i := range partitions {
			found.add(&partitions[i])
		}
	})
	if c.Policy() != decidedBy {
		for i := range partitions {
			c.withhold(PartitionRef{PartitionID: partitions[i].Partition}, &partitions[i])
		}
	}
	return partitions, nil
}

// MayRead is part of broker.Reader.
func (s *Session) MayRead(ref PartitionRef) error { return s.authorizeRef(codec.OpRead, ref) }

// withhold takes back what a fetch found after its right was revoked, while it waited.
func (s *Session) withhold(ref PartitionRef, fetched *codec.Fetched) {
	if err := s.MayRead(ref); err != nil {
		*fetched = codec.Fetched{Partition: fetched.Partition, Err: err, StartOffset: codec.NoOffset, HighWatermark: codec.NoOffset, StableOffset: codec.NoOffset}
	}
}

// findings sums up the partitions of a fetch's reply.
type findings struct {
	news      bool
	sizeBytes int
}

func (f *findings) add(partition *codec.Fetched) {
	f.news, f.sizeBytes = f.news || partition.Err != nil || len(partition.Batches) > 0 || partition.ReadFrom != 0, f.sizeBytes+partition.BatchBytes()
}

// fetch lowers how long request may wait and how much it may take, and then calls serve.
func (c *Call) fetch(request *codec.FetchRequest, serve func(*findings)) {
	c.Release()
	// Fetches that may wait take at most three quarters of the memory for decoded
	// requests. Past that the wait moves to the socket, where it holds nothing.
	var pause time.Duration
	mayWait := true
	if c.decodedBytes > 0 && (request.MaxWaitMillis > 0 || c.throttle.rated.Load() != nil) {
		if mayWait = c.core.waitingBytes.Add(c.decodedBytes) <= c.core.config.DecodedBytes*3/4; mayWait {
			defer c.core.waitingBytes.Add(-c.decodedBytes)
		} else {
			c.core.waitingBytes.Add(-c.decodedBytes)
			pause, request.MaxWaitMillis = min(time.Duration(request.MaxWaitMillis)*time.Millisecond, maxPollPause), 0
		}
	}
	var found findings
	c.withinQuota(request, mayWait, func() (sizeBytes int) {
		serve(&found)
		return found.sizeBytes
	})
	if pause > 0 && !found.news {
		c.core.polledFetches.Add(1)
		c.conn.PauseReading()
		time.AfterFunc(pause, c.conn.ResumeReading)
	}
}
