//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/test/harness"
)

const (
	// longestStraggle spans several transactions, so most stragglers meet a later one.
	longestStraggle = time.Second
	stragglerOneIn  = 3
	// stragglerTimeout bounds the wait for a broker that another fault has stopped.
	stragglerTimeout = 5 * time.Second
)

// A straggling is what befalls the requests that are picked.
type straggling int32

const (
	onTime straggling = iota
	// repeated requests arrive at once, and again later.
	repeated
	// delayed requests only arrive later. Their connection breaks, so the client sends them again.
	delayed
)

// stragglers sends copies of a Kafka client's transactional requests late, each over a connection of
// its own, as a network does that has held them up. The client's own pace bounds their number.
type stragglers struct {
	mode     atomic.Int32
	answered atomic.Int64
	sending  sync.WaitGroup
}

func straggle(mode straggling) func(context.Context, victim) (injection, error) {
	return func(_ context.Context, v victim) (injection, error) {
		s := &v.load.stragglers
		defer s.mode.Store(int32(mode))
		return injection{rises(s.answered.Load), surely(func() { s.mode.Store(int32(onTime)) })}, nil
	}
}

// dialer's stragglers outlive their client, and end with ctx.
func (s *stragglers) dialer(ctx context.Context) func(context.Context, string, string) (net.Conn, error) {
	return func(dialing context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: stragglerTimeout}).DialContext(dialing, network, address)
		if err != nil {
			return nil, err
		}
		sendLate := func(request []byte) { s.sending.Go(func() { s.sendLate(ctx, address, request) }) }
		return stragglingConn{conn, s, sendLate}, nil
	}
}

type stragglingConn struct {
	net.Conn
	*stragglers
	sendLate func(request []byte)
}

// Write relies on franz-go, which writes one whole request in each call.
func (c stragglingConn) Write(request []byte) (int, error) {
	mode, key := straggling(c.mode.Load()), kmsg.Key(binary.BigEndian.Uint16(request[4:]))
	if mode == onTime || rand.IntN(stragglerOneIn) > 0 || !slices.Contains([]kmsg.Key{kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn}, key) {
		return c.Conn.Write(request)
	}
	c.sendLate(slices.Clone(request))
	if mode == delayed {
		return len(request), c.Close()
	}
	return c.Conn.Write(request)
}

// sendLate ignores what the broker answers. The history shows whether the request did harm.
func (s *stragglers) sendLate(ctx context.Context, address string, request []byte) {
	if harness.Sleep(ctx, rand.N(longestStraggle)) != nil {
		return
	}
	conn, err := net.DialTimeout("tcp", address, stragglerTimeout)
	if err != nil {
		return
	}
	defer conn.Close()
	deadlineErr := conn.SetDeadline(time.Now().Add(stragglerTimeout))
	_, writeErr := conn.Write(request)
	if _, readErr := io.ReadFull(conn, make([]byte, 4)); errors.Join(deadlineErr, writeErr, readErr) == nil {
		s.answered.Add(1)
	}
}
