package login

import (
	"context"
	"hash/maphash"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// Each failure puts its address in debt for failureDebt, up to maxDebt. Past suspectDebt it
	// is a suspect: after some five failures in a row, and for a minute at most after the last.
	failureDebt = 2 * time.Second
	suspectDebt = 9 * time.Second
	maxDebt     = time.Minute
	// Addresses share this many debts. One that shares a suspect's is slowed too, and never shut out.
	debtBuckets = 4096
)

// Suspects remembers the addresses from which logins have failed of late, in a fixed amount of memory.
type Suspects struct {
	seed  maphash.Seed
	began time.Time

	mutex sync.Mutex
	// paidAt counts from began.
	paidAt [debtBuckets]time.Duration
}

func (s *Suspects) bucket(address net.Addr) *time.Duration {
	var ip netip.Addr
	if tcp, ok := address.(*net.TCPAddr); ok {
		ip = tcp.AddrPort().Addr().Unmap()
	}
	bytes := ip.As16()
	if ip.Is6() { // One machine commonly has a whole /64.
		clear(bytes[8:])
	}
	return &s.paidAt[maphash.Comparable(s.seed, bytes)%debtBuckets]
}

// Blame counts one failure against an address.
func (s *Suspects) Blame(address net.Addr) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now, paidAt := time.Since(s.began), s.bucket(address)
	*paidAt = min(max(*paidAt, now)+failureDebt, now+maxDebt)
}

// Has reports whether an address is a suspect.
func (s *Suspects) Has(address net.Addr) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return *s.bucket(address)-time.Since(s.began) > suspectDebt
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
