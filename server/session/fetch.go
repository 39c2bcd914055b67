package session

import (
	"slices"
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
	c.fetch(request.MaxWaitMillis, func(waitMillis int32) (news bool) {
		request.MaxWaitMillis = waitMillis
		partitions, c.releaseFetched = c.core.config.Broker.FetchWithin(c.ctx, c.replies, request, c.Session)
		return slices.ContainsFunc(partitions, hasNews)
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

func hasNews(partition codec.Fetched) bool { return partition.Err != nil || len(partition.Batches) > 0 }

// fetch tells serve how much of waitMillis it may wait.
func (c *Call) fetch(waitMillis int32, serve func(waitMillis int32) (news bool)) {
	c.Release()
	// Fetches that may wait take at most three quarters of the memory for decoded
	// requests. Past that the wait moves to the socket, where it holds nothing.
	var pause time.Duration
	if waitMillis > 0 && c.decodedBytes > 0 {
		if c.core.waitingBytes.Add(c.decodedBytes) <= c.core.config.DecodedBytes*3/4 {
			defer c.core.waitingBytes.Add(-c.decodedBytes)
		} else {
			c.core.waitingBytes.Add(-c.decodedBytes)
			pause, waitMillis = min(time.Duration(waitMillis)*time.Millisecond, maxPollPause), 0
		}
	}
	if news := serve(waitMillis); pause > 0 && !news {
		c.core.polledFetches.Add(1)
		c.conn.PauseReading()
		time.AfterFunc(pause, c.conn.ResumeReading)
	}
}
