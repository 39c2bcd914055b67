package harness

import (
	"context"
	"net"
	"strings"
	"sync"
)

// Proxy forwards loopback TCP connections to one target, until it is cut. Given the
// servers of an ensemble, with commas between, it has a port for each and cuts them together.
type Proxy struct {
	target    string
	listeners []net.Listener
	tasks     sync.WaitGroup

	mu sync.Mutex
	// era ends at each Heal, and the connections accepted in it with it.
	era    context.Context
	endEra context.CancelFunc
	cut    bool
	closed bool
}

// startProxy starts a proxy to target, which need not be listening yet.
func startProxy(target string) (*Proxy, error) {
	p := &Proxy{target: target}
	p.era, p.endEra = context.WithCancel(context.Background())
	for addr := range strings.SplitSeq(target, ",") {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			p.Close()
			return nil, err
		}
		p.listeners = append(p.listeners, listener)
		p.tasks.Go(func() { p.accept(listener, addr) })
	}
	return p, nil
}

// Addr returns the HOST:PORT,... to dial in place of the target.
func (p *Proxy) Addr() string {
	addrs := make([]string, len(p.listeners))
	for i, listener := range p.listeners {
		addrs[i] = listener.Addr().String()
	}
	return strings.Join(addrs, ",")
}

// Cut drops every byte in both directions and tells neither end, not even of the
// other's close, as a broken network does. New connections are accepted into the same silence.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
}

// Heal ends a cut. The connections that lived through it may have lost bytes, so they are closed.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut {
		p.cut = false
		p.nextEra()
	}
}

// Close stops the proxy and waits for its goroutines.
func (p *Proxy) Close() {
	for _, listener := range p.listeners {
		listener.Close()
	}
	p.mu.Lock()
	p.closed = true
	p.endEra()
	p.mu.Unlock()
	p.tasks.Wait()
}

func (p *Proxy) nextEra() {
	p.endEra()
	if !p.closed {
		p.era, p.endEra = context.WithCancel(context.Background())
	}
}

func (p *Proxy) passes(era context.Context) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.cut && era.Err() == nil
}

func (p *Proxy) accept(listener net.Listener, target string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		era := p.era
		p.mu.Unlock()
		p.tasks.Go(func() { p.serve(era, near, target) })
	}
}

func (p *Proxy) serve(era context.Context, near net.Conn, target string) {
	defer near.Close()
	if !p.passes(era) {
		<-era.Done()
		return
	}
	far, err := new(net.Dialer).DialContext(era, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()

	ended := make(chan struct{}, 2)
	p.tasks.Go(func() { p.forward(era, far, near); ended <- struct{}{} })
	p.tasks.Go(func() { p.forward(era, near, far); ended <- struct{}{} })
	select {
	case <-ended:
		if !p.passes(era) {
			<-era.Done()
		}
	case <-era.Done():
	}
}

func (p *Proxy) forward(era context.Context, to, from net.Conn) {
	chunk := make([]byte, 64<<10)
	for {
		n, err := from.Read(chunk)
		if n > 0 && p.passes(era) {
			_, err = to.Write(chunk[:n])
		}
		if err != nil {
			return
		}
	}
}
