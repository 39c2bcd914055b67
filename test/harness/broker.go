package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// BrokerOptions configures one broker. The zero value is a single broker.
type BrokerOptions struct {
	ID          int32    // 1 if 0
	ZooKeeper   string   // HOST:PORT,...[/PATH] of the cluster to join
	Flags       []string // added to echolog serve
	Environment []string // KEY=VALUE, added to this process's own
	Dir         string   // kept after Close; a temporary directory if empty
	Port        int      // for clients; any free one if 0
	MetricsPort int      // any free one if 0
	// Proxied puts a Proxy before the peer port and another on the way to ZooKeeper.
	Proxied bool
	// Race runs a build with the race detector, whose findings Crashes reports.
	Race bool
	// Binary, unless empty, is run in place of this checkout's build.
	Binary string
}

// Broker is an echolog serve process. It keeps its addresses and data across restarts.
type Broker struct {
	process
	// Flags and Binary begin as in BrokerOptions, and may be changed between starts.
	Flags  []string
	Binary string
	// PeerProxy carries what other brokers dial to this one, and ZooKeeperProxy its
	// session. Both are nil unless the broker is Proxied.
	PeerProxy, ZooKeeperProxy *Proxy

	options                     BrokerOptions
	dir                         workDir
	ports                       portSet
	addr, metricsAddr, peerAddr string
}

// StartBroker starts a broker and returns once it is ready.
func StartBroker(ctx context.Context, options BrokerOptions) (*Broker, error) {
	b, err := PrepareBroker(options)
	if err != nil {
		return nil, err
	}
	if err := b.Start(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// PrepareBroker gives a broker its directory and addresses, and does not start it.
func PrepareBroker(options BrokerOptions) (*Broker, error) {
	options.ID = cmp.Or(options.ID, 1)
	dir, err := newWorkDir(options.Dir)
	if err != nil {
		return nil, err
	}
	b := &Broker{Flags: slices.Clone(options.Flags), Binary: options.Binary, options: options, dir: dir}
	b.name, b.logPath = fmt.Sprintf("broker %d", options.ID), dir.join(fmt.Sprintf("broker-%d.log", options.ID))
	if err := b.takeAddresses(options.Port, options.MetricsPort); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) takeAddresses(port, metricsPort int) (err error) {
	if b.addr, err = b.ports.take(port); err != nil {
		return err
	}
	if b.metricsAddr, err = b.ports.take(metricsPort); err != nil {
		return err
	}
	if b.peerAddr, err = b.ports.take(0); err != nil || !b.options.Proxied {
		return err
	}
	b.closeProxies()
	if b.PeerProxy, err = startProxy(b.peerAddr); err != nil {
		return err
	}
	hosts, _, _ := strings.Cut(b.options.ZooKeeper, "/")
	b.ZooKeeperProxy, err = startProxy(hosts)
	return err
}

// ID returns the broker id.
func (b *Broker) ID() int32 { return b.options.ID }

// Addr returns the HOST:PORT for clients.
func (b *Broker) Addr() string { return b.addr }

// MetricsAddr returns the HOST:PORT of /metrics, /healthz and /readyz.
func (b *Broker) MetricsAddr() string { return b.metricsAddr }

// DataDir returns the broker's data directory.
func (b *Broker) DataDir() string { return b.dir.join(fmt.Sprintf("broker-%d", b.options.ID)) }

// Start starts a stopped broker and returns once it is ready. If it exits
// instead, the error holds the end of its log.
func (b *Broker) Start(ctx context.Context) error {
	if err := b.Launch(); err != nil {
		return err
	}
	return b.AwaitReady(ctx)
}

// Launch starts a stopped broker without waiting for it.
func (b *Broker) Launch() error {
	if b.Binary != "" {
		return b.launch(b.Binary, b.arguments(), b.options.Environment)
	}
	binary := plainBinary
	if b.options.Race {
		binary = raceBinary
	}
	program, err := binary()
	if err != nil {
		return err
	}
	return b.launch(program, b.arguments(), b.options.Environment)
}

func (b *Broker) arguments() []string {
	args := []string{
		"serve", "--data-dir", b.DataDir(), "--broker-id", strconv.Itoa(int(b.options.ID)),
		"--listen", b.addr, "--metrics-listen", b.metricsAddr,
	}
	if b.options.ZooKeeper != "" {
		zooKeeper, peerAdvertise := b.options.ZooKeeper, b.peerAddr
		if b.options.Proxied {
			zooKeeper = b.ZooKeeperProxy.Addr() + strings.TrimPrefix(zooKeeper, b.ZooKeeperProxy.target)
			peerAdvertise = b.PeerProxy.Addr()
		}
		args = append(args, "--zookeeper", zooKeeper, "--peer-listen", b.peerAddr, "--peer-advertise", peerAdvertise)
	}
	return append(args, b.Flags...)
}

// AwaitReady waits until /readyz answers 200.
func (b *Broker) AwaitReady(ctx context.Context) error {
	return b.await(ctx, func(ctx context.Context) error {
		_, err := Get(ctx, "http://"+b.metricsAddr+"/readyz")
		return err
	})
}

// Metrics returns the text of /metrics.
func (b *Broker) Metrics(ctx context.Context) (string, error) {
	return Get(ctx, "http://"+b.metricsAddr+"/metrics")
}

// Restart kills the broker and starts it again.
func (b *Broker) Restart(ctx context.Context) error {
	b.Kill()
	return b.Start(ctx)
}

// Wipe kills the broker and deletes its data directory.
func (b *Broker) Wipe() error {
	b.Kill()
	return os.RemoveAll(b.DataDir())
}

// Move kills the broker and gives it new addresses for its next start.
func (b *Broker) Move() error {
	b.Kill()
	return b.takeAddresses(0, 0) // the old ports stay claimed, so nothing else answers there
}

// Crashes returns an error if any run panicked or the race detector spoke.
func (b *Broker) Crashes() error {
	const excerptBytes = 8 << 10
	log := b.Log()
	for _, mark := range []string{"\nWARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if at := strings.Index(log, mark); at >= 0 {
			return fmt.Errorf("%s:%s", b.name, log[at:min(len(log), at+excerptBytes)])
		}
	}
	return nil
}

// Close kills the broker and removes its directory, if that was temporary.
func (b *Broker) Close() error {
	b.Kill()
	b.closeProxies()
	b.ports.release()
	return b.dir.remove()
}

func (b *Broker) closeProxies() {
	for _, proxy := range []*Proxy{b.PeerProxy, b.ZooKeeperProxy} {
		if proxy != nil {
			proxy.Close()
		}
	}
}

// Get returns the body at url. Any status but 200 is an error.
func Get(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return GetPatiently(ctx, url)
}

// GetPatiently is Get with no time limit of its own.
func GetPatiently(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
