package harness

import (
	"context"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
)

// Direction is one or both of the ways that bytes take through a Proxy.
type Direction uint8

const (
	ToTarget Direction = 1 << iota
	FromTarget
	bothWays = ToTarget | FromTarget
)

// Proxy forwards loopback TCP connections to one target, until it is broken. Given the
// servers of an ensemble, with commas between, it has a port for each and breaks them together.
type Proxy struct {
	target string
	ports  portSet // by target; claimed, so that Listen finds them free after Refuse
	tasks  sync.WaitGroup
	hits   atomic.Int64

	mu        sync.Mutex
	listeners []net.Listener
	// era ends at each Heal and Refuse, and the connections accepted in it with it.
	era          context.Context
	endEra       context.CancelFunc
	cut          Direction
	corruptOneIn int // 0: none
	open         int // connections
	closed       bool
}

// startProxy starts a proxy to target, which need not be listening yet.
func startProxy(target string) (p *Proxy, err error) {
	p = &Proxy{target: target}
	p.era, p.endEra = context.WithCancel(context.Background())
	for range strings.SplitSeq(target, ",") {
		if _, err = p.ports.take(0); err != nil {
			break
		}
	}
	if err == nil {
		err = p.Listen()
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Addr returns the HOST:PORT,... to dial in place of the target.
func (p *Proxy) Addr() string {
	addrs := make([]string, len(p.ports))
	for i, port := range p.ports {
		addrs[i] = port.Addr()
	}
	return strings.Join(addrs, ",")
}

// Hits counts the reads that were dropped or changed, and the connections that a cut
// swallowed or Refuse closed. A test knows by its rise that its fault fired.
func (p *Proxy) Hits() int64 { return p.hits.Load() }

// Cut drops every byte in both directions and tells neither end, not even of the
// other's close, as a broken network does. New connections are accepted into the same silence.
func (p *Proxy) Cut() { p.CutOneWay(bothWays) }

// CutOneWay is Cut for one direction. Bytes still pass in the other.
func (p *Proxy) CutOneWay(direction Direction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut |= direction
}

// Corrupt flips one random bit in about one of so many reads, in both directions, until Heal.
func (p *Proxy) Corrupt(oneIn int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.corruptOneIn = oneIn
}

// Heal ends Corrupt and any cut. The connections that lived through a cut may have lost bytes, so they are closed.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.corruptOneIn = 0
	if p.cut != 0 {
		p.cut = 0
		p.nextEra()
	}
}

// Refuse closes every connection and refuses new ones until Listen. That is how the
// target looks without a proxy once its process is gone.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range p.listeners {
		listener.Close()
	}
	p.listeners = nil
	p.hits.Add(int64(p.open))
	p.nextEra()
}

// Listen ends Refuse.
func (p *Proxy) Listen() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	targets := strings.Split(p.target, ",")
	for i := len(p.listeners); i < len(targets); i++ {
		listener, err := net.Listen("tcp", p.ports[i].Addr())
		if err != nil {
			return err
		}
		p.listeners = append(p.listeners, listener)
		p.tasks.Go(func() { p.accept(listener, targets[i]) })
	}
	return nil
}

// Close stops the proxy and waits for its goroutines.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Refuse()
	p.tasks.Wait()
	for _, port := range p.ports {
		port.Release()
	}
}

func (p *Proxy) nextEra() {
	p.endEra()
	if !p.closed {
		p.era, p.endEra = context.WithCancel(context.Background())
	}
}

// passes reports whether bytes get through in any of the given directions.
func (p *Proxy) passes(era context.Context, directions Direction) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return directions&^p.cut != 0 && era.Err() == nil
}

func (p *Proxy) accept(listener net.Listener, target string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		era := p.era
		p.open++
		p.mu.Unlock()
		p.tasks.Go(func() {
			p.serve(era, near, target)
			p.mu.Lock()
			defer p.mu.Unlock()
			p.open--
		})
	}
}

func (p *Proxy) serve(era context.Context, near net.Conn, target string) {
	defer near.Close()
	if !p.passes(era, bothWays) {
		p.hits.Add(1)
		<-era.Done()
		return
	}
	far, err := new(net.Dialer).DialContext(era, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()

	ended := make(chan Direction, 2)
	p.tasks.Go(func() { p.forward(era, ToTarget, far, near); ended <- ToTarget })
	p.tasks.Go(func() { p.forward(era, FromTarget, near, far); ended <- FromTarget })
	select {
	case direction := <-ended:
		if !p.passes(era, direction) {
			<-era.Done()
		}
	case <-era.Done():
	}
}

func (p *Proxy) forward(era context.Context, direction Direction, to, from net.Conn) {
	chunk := make([]byte, 64<<10)
	for {
		n, err := from.Read(chunk)
		switch {
		case n == 0:
		case p.passes(era, direction):
			p.maybeCorrupt(chunk[:n])
			_, err = to.Write(chunk[:n])
		case era.Err() == nil:
			p.hits.Add(1)
		}
		if err != nil {
			return
		}
	}
}

func (p *Proxy) maybeCorrupt(chunk []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.corruptOneIn > 0 && rand.IntN(p.corruptOneIn) == 0 {
		chunk[rand.IntN(len(chunk))] ^= 1 << rand.IntN(8)
		p.hits.Add(1)
	}
}
