package reactor

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRepliesLeaveAsTheyFinishOrInOrder(t *testing.T) {
	const count = 3000 // Past the 1,024 at which gnet reorders its tasks.
	for _, inOrder := range []bool{false, true} {
		arrived := make(chan *Request, count)
		r := start(t, Config{}, func(r *Request) {
			if inOrder {
				r.Conn.ReplyInOrder()
			}
			arrived <- r
		})
		p := dial(t, r)
		p.stream(count, 4)
		var held []*Request
		for range count {
			held = append(held, <-arrived)
		}
		for n, request := range slices.Backward(held) {
			if n%3 == 0 {
				request.Finish()
			} else {
				echo(request)
			}
		}
		for i := range count {
			n := count - 1 - i
			if inOrder {
				n = i
			}
			if n%3 != 0 {
				p.expect(numbered(n, 4))
			}
		}
	}
}

func TestPayloadsOfManyPiecesReachSlowReaders(t *testing.T) {
	var pieces [][]byte
	for n := range 3 * maxWritePieces {
		pieces = append(pieces, numbered(n, []int{0, 10, 1000, 10_000}[n%4]))
	}
	whole := bytes.Join(pieces, nil)
	var sent atomic.Int64
	// The budget is so large that the waiting replies do not crowd it.
	r := start(t, Config{BudgetBytes: 1 << 30}, func(r *Request) {
		r.Reply = append(binary.BigEndian.AppendUint32(r.Reply, uint32(len(whole)+len(r.Frame.B))), r.Frame.B...)
		r.Payload, r.OnSent = pieces, func() { sent.Add(1) }
		r.Finish()
	})
	readers := []peer{dial(t, r), dial(t, r), dial(t, r)}
	for _, p := range readers {
		require.NoError(t, <-p.stream(3, 4))
	}
	for _, p := range readers {
		for n := range 3 {
			p.expect(append(numbered(n, 4), whole...))
		}
	}
	await(t, r, func(Stats) bool { return sent.Load() == 9 })
	require.True(t, bytes.Equal(whole, bytes.Join(pieces, nil)), "the handler's slices were changed")
}

func TestAReaderThatDoesNotReadIsBoundedAndTimesOut(t *testing.T) {
	const budgetBytes = 1 << 20
	var handled, sent atomic.Int64
	r := start(t, Config{BudgetBytes: budgetBytes, StallTimeout: time.Second}, func(r *Request) {
		handled.Add(1)
		r.OnSent = func() { sent.Add(1) }
		echo(r)
	})
	written := dial(t, r).stream(4000, 10<<10)
	await(t, r, func(s Stats) bool {
		if s.BudgetUsedBytes > budgetBytes*3/4 {
			t.Errorf("unsent replies hold %d bytes", s.BudgetUsedBytes)
		}
		return s.Stalls == 1
	})
	require.Error(t, <-written)
	await(t, r, func(Stats) bool { return sent.Load() == handled.Load() })
}

func TestNoReplyReachesALaterConnection(t *testing.T) {
	var sent atomic.Int64
	g := &gate{then: func(r *Request) {
		r.OnSent = func() { sent.Add(1) }
		echo(r)
	}}
	r := start(t, Config{}, func(r *Request) {
		if string(r.Frame.B) == "secret" {
			defer r.Conn.Close()
		}
		g.handle(r)
	})
	const count = 20
	for range count {
		p := dial(t, r)
		p.write(frame([]byte("secret")))
		p.expectEnd()
		require.NoError(t, p.Close())
	}
	await(t, r, func(s Stats) bool { return s.Connections == 0 })
	var heirs []peer
	for range count {
		heirs = append(heirs, dial(t, r))
	}
	await(t, r, func(s Stats) bool { return s.Connections == count })

	g.open()
	await(t, r, func(Stats) bool { return sent.Load() == count })
	for _, p := range heirs {
		p.ping()
	}
}

func TestCloseSendsFinishedRepliesAndHandlesNoMore(t *testing.T) {
	large := frame(numbered(7, 16<<20))
	var handled atomic.Int64
	r := start(t, Config{}, func(r *Request) {
		handled.Add(1)
		c := r.Conn
		r.Payload = append(r.Payload, large)
		r.Finish()
		c.Close()
	})
	p := dial(t, r)
	p.stream(1000, 100)
	p.expect(large[lengthBytes:])
	p.expectEnd()
	require.EqualValues(t, 1, handled.Load())
}

func TestARequestAllocatesNothing(t *testing.T) {
	const burst = 100
	p := dial(t, start(t, Config{}, echo))
	requests := bytes.Repeat(frame(make([]byte, 100)), burst)
	replies := make([]byte, len(requests))
	reader := io.Reader(p) // The conversion allocates.
	allocations := testing.AllocsPerRun(50, func() {
		_, _ = p.Write(requests)
		_, _ = io.ReadFull(reader, replies)
	})
	require.Equal(t, requests, replies)
	require.LessOrEqual(t, allocations, float64(burst*poolMissAllocations))
}

func BenchmarkPipelinedFrames(b *testing.B) {
	for name, sizeBytes := range map[string]int{"1KiB": 1 << 10, "64KiB": 64 << 10, "1MiB": 1 << 20} {
		b.Run(name, func(b *testing.B) {
			p := dial(b, start(b, Config{}, func(r *Request) {
				r.Reply = append(r.Reply, 0)
				r.Finish()
			}))
			burst := bytes.Repeat(frame(make([]byte, sizeBytes)), 16)
			acks := make([]byte, 16)
			b.SetBytes(int64(len(burst)))
			b.ReportAllocs()
			for b.Loop() {
				_, _ = p.Write(burst)
				if _, err := io.ReadFull(p, acks); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
