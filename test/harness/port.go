package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// The range lies below the kernel's ephemeral ports, so no outgoing connection
// takes the port of a server that is down, and apart from the compose cluster's.
const (
	firstPort = 20000
	portCount = 9000
)

// Port is a loopback TCP port that no other harness, in any process, hands out
// until Release. The claim is a UDP socket of the same number: it leaves the TCP
// port free, outlasts its server's restarts, and ends with this process.
type Port struct{ claim net.PacketConn }

// ReservePort claims a port on which nothing listens.
func ReservePort() (*Port, error) {
	start := rand.IntN(portCount)
	var err error
	for i := range portCount {
		var port *Port
		if port, err = reserve(firstPort + (start+i)%portCount); err == nil {
			return port, nil
		}
	}
	return nil, fmt.Errorf("no free port in %d-%d: %w", firstPort, firstPort+portCount-1, err)
}

func reserve(number int) (*Port, error) {
	addr := fmt.Sprintf("127.0.0.1:%d", number)
	claim, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	probe, err := net.Listen("tcp", addr)
	if err != nil {
		claim.Close()
		return nil, err
	}
	probe.Close()
	return &Port{claim: claim}, nil
}

// Addr returns HOST:PORT.
func (p *Port) Addr() string { return p.claim.LocalAddr().String() }

// Release gives the port up.
func (p *Port) Release() { p.claim.Close() }

// portSet holds the ports of one server.
type portSet []*Port

// take claims the given port, or any free one for 0.
func (s *portSet) take(number int) (addr string, err error) {
	var port *Port
	if number == 0 {
		port, err = ReservePort()
	} else {
		port, err = reserve(number)
	}
	if err != nil {
		return "", err
	}
	*s = append(*s, port)
	return port.Addr(), nil
}

func (s *portSet) release() {
	for _, port := range *s {
		port.Release()
	}
	*s = nil
}
