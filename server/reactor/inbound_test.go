package reactor

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestFramesSurviveAnySplitAndAnyBudget(t *testing.T) {
	for _, budgetBytes := range []int64{8 << 10, 64 << 20} {
		r := start(t, Config{BudgetBytes: budgetBytes}, echo)
		rapid.Check(t, func(draw *rapid.T) {
			size := rapid.OneOf(rapid.IntRange(1, 20), rapid.IntRange(peekBytes-8, peekBytes+8), rapid.IntRange(1, 200<<10))
			sizes := rapid.SliceOfN(size, 1, 8).Draw(draw, "frames")
			cuts := rapid.SliceOfN(size, 0, 8).Draw(draw, "writes")
			var all []byte
			for n, size := range sizes {
				all = append(all, frame(numbered(n+1, size))...)
			}
			p := dial(t, r)
			defer p.Close()
			go func() {
				for _, cut := range append(cuts, len(all)) {
					cut = min(cut, len(all))
					_, _ = p.Write(all[:cut])
					all = all[cut:]
				}
			}()
			for n, size := range sizes {
				require.True(draw, bytes.Equal(numbered(n+1, size), p.next()))
			}
		})
	}
}

func TestImpossibleLengthsGetLastWords(t *testing.T) {
	r := start(t, Config{MaxFrameBytes: 1 << 20}, echo)
	bystander := dial(t, r)
	for name, input := range map[string]string{
		"zero":     "\x00\x00\x00\x00abcdefghijk",
		"one over": "\x00\x10\x00\x01abcdefghijk",
		"negative": "\xff\xff\xff\xffabcdefghijk",
		"HTTP":     "GET / HTTP/1.1\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			p := dial(t, r)
			// The sender is still writing when it is refused.
			p.write(append(append(frame([]byte("first")), input...), make([]byte, 8<<20)...))
			p.expect([]byte("first"))
			require.Contains(t, string(p.next()), input[:refusedPrefixBytes]+"a frame claims")
			p.expectEnd()
		})
	}
	bystander.ping()
}

func TestAClaimedLengthCostsLittle(t *testing.T) {
	r := start(t, Config{}, echo)
	dial(t, r).write(append(binary.BigEndian.AppendUint32(nil, 100<<20), "a few bytes"...))
	await(t, r, func(s Stats) bool { return s.BudgetUsedBytes > 0 })
	require.LessOrEqual(t, r.Stats().BudgetUsedBytes, int64(4<<10))
}

func TestStalledAndTrickledFramesTimeOut(t *testing.T) {
	r := start(t, Config{StallTimeout: 200 * time.Millisecond}, echo)
	half, trickle := dial(t, r), dial(t, r)
	half.write([]byte{0, 0})
	trickle.write(binary.BigEndian.AppendUint32(nil, 1<<20))
	require.Eventually(t, func() bool {
		_, err := trickle.Write([]byte{1})
		return err != nil
	}, patience, 10*time.Millisecond)
	half.expectEnd()
	require.EqualValues(t, 2, r.Stats().Stalls)
}

func TestAFloodIsParkedWhileOthersStillHaveRoom(t *testing.T) {
	const budgetBytes = 1 << 20
	for name, load := range map[string]struct{ count, sizeBytes int }{"tiny": {20_000, 4}, "large": {300, 50 << 10}} {
		t.Run(name, func(t *testing.T) {
			g := &gate{then: echo}
			r := start(t, Config{BudgetBytes: budgetBytes}, g.handle)
			flood := dial(t, r)
			sent := flood.stream(load.count, load.sizeBytes)
			await(t, r, func(s Stats) bool { return s.ParkedConnections == 1 })
			require.Less(t, r.Stats().BudgetUsedBytes, int64(budgetBytes*3/4))
			require.Less(t, r.Stats().RequestsInFlight, int64(budgetBytes*3/4/requestOverheadBytes))
			dial(t, r).ping()

			g.open()
			for n := range load.count {
				flood.expect(numbered(n, load.sizeBytes))
			}
			require.NoError(t, <-sent)
			flood.ping()
		})
	}
}

func TestWhatAHandlerChargesParksAFlood(t *testing.T) {
	const budgetBytes, builtBytes, count = 1 << 20, 64 << 10, 2000
	g := &gate{then: echo}
	r := start(t, Config{BudgetBytes: budgetBytes}, func(r *Request) {
		r.Charge(builtBytes)
		g.handle(r)
	})
	flood := dial(t, r)
	sent := flood.stream(count, 4)
	await(t, r, func(s Stats) bool { return s.ParkedConnections == 1 })
	inFlight := r.Stats().RequestsInFlight

	g.open()
	for n := range count {
		flood.expect(numbered(n, 4))
	}
	require.NoError(t, <-sent)
	require.Less(t, inFlight, int64(budgetBytes/builtBytes))
}

func TestParkedAndWaitingConnectionsOutlastTheTimeouts(t *testing.T) {
	g := &gate{then: echo}
	r := start(t, Config{BudgetBytes: 64 << 10, StallTimeout: time.Second, IdleTimeout: 1200 * time.Millisecond}, g.handle)
	parked, waiting := dial(t, r), dial(t, r)
	parked.stream(100, 1000)
	waiting.write(frame([]byte("long poll")))
	await(t, r, func(s Stats) bool { return s.ParkedConnections == 1 })
	dial(t, r).expectEnd()

	g.open()
	waiting.expect([]byte("long poll"))
	for n := range 100 {
		parked.expect(numbered(n, 1000))
	}
}

func TestFramesLargerThanTheBudgetFinishOneAtATime(t *testing.T) {
	const budgetBytes, frameBytes, senders = 256 << 10, 1 << 20, 8
	var intact atomic.Int64
	g := &gate{then: func(r *Request) {
		if bytes.Equal(r.Frame.B, numbered(int(r.Frame.B[3]), frameBytes)) {
			intact.Add(1)
		}
		r.Finish()
	}}
	r := start(t, Config{BudgetBytes: budgetBytes}, g.handle)
	for range senders {
		dial(t, r).stream(3, frameBytes)
	}
	await(t, r, func(s Stats) bool { return s.ParkedConnections == senders })
	require.EqualValues(t, 1, r.Stats().RequestsInFlight)
	require.Less(t, r.Stats().BudgetUsedBytes, int64(budgetBytes+frameBytes+senders*(floorBytes+scratchBytes)))
	dial(t, r).ping()

	g.open()
	await(t, r, func(Stats) bool { return intact.Load() == 3*senders })
}

func TestAnOverdraftEndsWithItsConnection(t *testing.T) {
	r := start(t, Config{BudgetBytes: 64 << 10}, echo)
	quitter, next := dial(t, r), dial(t, r)
	quitter.write(frame(make([]byte, 1<<20))[:512<<10])
	await(t, r, func(s Stats) bool { return s.BudgetUsedBytes > 256<<10 })
	next.stream(1, 1<<20)
	await(t, r, func(s Stats) bool { return s.ParkedConnections == 1 })
	require.NoError(t, quitter.Close())
	next.expect(numbered(0, 1<<20))
}

func TestASenderThatLeavesLosesNoFrame(t *testing.T) {
	const count = 200
	for name, leave := range map[string]func(peer) error{
		"close":      func(p peer) error { return p.Close() },
		"half-close": func(p peer) error { return p.CloseWrite() },
	} {
		for _, budgetBytes := range []int64{16 << 10, 64 << 20} {
			t.Run(name, func(t *testing.T) {
				var handled atomic.Int64
				// Replying to a closed peer draws a reset, and makes writes fail.
				g := &gate{then: func(r *Request) {
					handled.Add(1)
					echo(r)
				}}
				r := start(t, Config{BudgetBytes: budgetBytes}, g.handle)
				p := dial(t, r)
				require.NoError(t, <-p.stream(count, 100))
				require.NoError(t, leave(p))
				await(t, r, func(s Stats) bool { return s.ParkedConnections == 1 || s.RequestsInFlight == count })

				g.open()
				if name == "half-close" {
					for n := range count {
						p.expect(numbered(n, 100))
					}
					p.expectEnd()
				}
				await(t, r, func(s Stats) bool { return s.Connections == 0 })
				require.EqualValues(t, count, handled.Load())
			})
		}
	}
}

func TestAnEndlessFloodDoesNotStarveItsLoop(t *testing.T) {
	r := start(t, Config{BudgetBytes: 64 << 10}, func(r *Request) {
		if string(r.Frame.B) == "ping" {
			echo(r)
		} else {
			r.Finish()
		}
	})
	flood := dial(t, r)
	go func() {
		burst := bytes.Repeat(frame([]byte("x")), 10_000)
		for err := error(nil); err == nil; {
			_, err = flood.Write(burst)
		}
	}()
	await(t, r, func(s Stats) bool { return s.ParkedConnections == 1 })
	for range 2 * len(r.loops) {
		dial(t, r).ping()
	}
}
