package sim

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// startConsumer reads on from wherever it is, and now and then goes back to the
// start, so that old segments are read too.
func (c *cluster) startConsumer(s *stream) {
	reader, offset, pass := c.newClient(s), int64(0), 0
	c.every(reader.process, 70*time.Millisecond, func() {
		if s.quiet() {
			return
		}
		if reader.refresh(); c.chance(0.01) {
			offset, pass = 0, pass+1
		}
		from, fromPass, maxBytes := offset, pass, pick[int32](c.world, 1, 1000, math.MaxInt32)
		request := codec.FetchRequest{MaxWaitMillis: pick[int32](c.world, 0, 0, 100), MinBytes: 1, MaxBytes: maxBytes, Partitions: []codec.FetchPartition{
			{Partition: s.id, LeaderEpoch: pick(c.world, reader.leaderEpoch, codec.NoEpoch), Offset: from, MaxBytes: maxBytes},
		}}
		reader.call(func(at *instance) func() {
			partitions, release := at.broker.Fetch(at.life, request)
			defer release()
			fetched := partitions[0]
			entries, next := c.decode(from, fetched.Batches...)
			return func() {
				if offset != from || pass != fromPass {
					return
				}
				if errors.Is(fetched.Err, errcode.OffsetOutOfRange) && from < fetched.StartOffset {
					offset = fetched.StartOffset
				}
				name := fmt.Sprint("pass-", pass)
				for _, entry := range entries {
					s.read(name, entry)
				}
				offset = max(offset, next)
			}
		})
	})
}

func (c *cluster) startTrimmer(s *stream) {
	trimmer := c.newClient(s)
	c.every(trimmer.process, 3*time.Second, func() {
		if trimmer.refresh(); !c.producing || s.quiet() {
			return
		}
		request := codec.TrimRequest{PartitionID: s.id, BeforeOffset: max(s.committedOffset-c.random.Int64N(50), 0)}
		trimmer.call(func(at *instance) func() {
			reply, err := at.broker.Trim(at.life, request)
			return func() {
				if err == nil {
					c.count("trims")
					s.cleaned.Trimmed(reply.StartOffset)
				}
			}
		})
	})
}
