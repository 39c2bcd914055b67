package zkmeta

import (
	"context"
	"math/rand/v2"
	"net"
	"slices"
)

// resolveFunc returns the addresses behind a HOST:PORT.
type resolveFunc func(ctx context.Context, host string) ([]string, error)

func resolveHost(ctx context.Context, host string) ([]string, error) {
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		return nil, err
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, name)
	for i, ip := range addresses {
		addresses[i] = net.JoinHostPort(ip, port)
	}
	return addresses, err
}

// serverRing hands out every address of every host in turn. A dialer alone would not:
// it stops at a name's first address that accepts, which a paused server does too.
// Each name is looked up when its turn comes, since containers come back with new addresses.
type serverRing struct {
	resolve resolveFunc
	hosts   []string

	turn    int      // the index of the next host
	tried   int      // hosts, since the last connection
	pending []string // what is left of the last host's addresses
	last    string
	host    string // the one that last and pending belong to
	several bool   // whether there is another address to go to
}

func (r *serverRing) next(ctx context.Context) (string, error) {
	if len(r.pending) == 0 {
		host := r.hosts[r.turn]
		r.turn, r.tried = (r.turn+1)%len(r.hosts), r.tried+1
		addresses, err := r.resolve(ctx, host)
		if err != nil {
			return "", err
		}
		// Brokers spread over the servers, and the one that has just failed comes last.
		rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
		if i := slices.Index(addresses, r.last); i >= 0 {
			addresses = append(slices.Delete(addresses, i, i+1), r.last)
		}
		r.host, r.pending, r.several = host, addresses, len(r.hosts) > 1 || len(addresses) > 1
	}
	r.last, r.pending = r.pending[0], r.pending[1:]
	return r.last, nil
}

// lapped reports whether every address has just failed once more.
func (r *serverRing) lapped() bool {
	return len(r.pending) == 0 && r.tried > 0 && r.tried%len(r.hosts) == 0
}

// connected forgets the addresses at hand, which may be stale when they are next needed.
func (r *serverRing) connected() { r.tried, r.pending = 0, nil }
