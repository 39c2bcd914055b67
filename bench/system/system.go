// Package system starts each system under test as real processes on loopback,
// and drives it through its own Go client.
//
// This package is not a public Go API.
package system

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

// System is a server at particular settings, and the way that a client uses it.
type System struct {
	Name string
	// Durability says what has happened to a record when it is acknowledged.
	Durability string
	// Syncs is whether that includes a sync to disk.
	Syncs bool
	// Peer is whether it is another project's.
	Peer     bool
	Replicas int
	// InMemory is whether its files are on tmpfs.
	InMemory bool
	// NeedsWarmup is whether it runs slowly until a JVM has compiled it.
	NeedsWarmup bool

	// variantOf names the system from which this one differs only in topicConfigs.
	variantOf    string
	topicConfigs map[string]string

	start func(ctx context.Context, server *Server, options Options) error
	// driver is nil for the ceilings, which take raw frames only.
	driver driver
}

// Processes names what Start starts. Systems with the same Processes can share a Server.
func (s System) Processes() string { return cmp.Or(s.variantOf, s.Name) }

// Options are what a system needs to know to start.
type Options struct {
	// BinDir holds the ceiling and nats-server programs.
	BinDir string
	// Dir is empty, and the server's to fill.
	Dir        string
	Partitions int
	// Quick shortens a cluster's session timeout, and leaves JVMs cold.
	Quick bool
}

// Topic is a topic, or what a peer has in its place.
type Topic struct {
	Name       string
	Partitions int
	BatchBytes int
}

// driver is a system's client library. What it opens lasts until the server's Close.
type driver interface {
	create(ctx context.Context, server *Server, topic Topic) error
	sender(ctx context.Context, server *Server, topic Topic) (perf.Sender, error)
	receiver(ctx context.Context, server *Server, topic Topic) (perf.Receiver, error)
}

// Server is a running system. One goroutine uses it.
type Server struct {
	System
	Dir     string
	Addrs   []string
	Version string
	// Brokers are EchoLog's, and Cluster and Bare are set if there are several.
	Brokers []*harness.Broker
	Cluster *harness.Cluster
	Bare    *BareWriter

	// Baseline is set for EchoLogPaired.
	Baseline *Server

	// tls is what clients connect with, or nil.
	tls      *tls.Config
	kafka    *harness.Kafka
	programs []*harness.Program
	cleanups []func()
}

// Start returns once the system serves.
func (s System) Start(ctx context.Context, options Options) (*Server, error) {
	server := &Server{System: s, Dir: options.Dir}
	if err := s.start(ctx, server, options); err != nil {
		server.Close()
		return nil, fmt.Errorf("start %s: %w", s.Name, err)
	}
	return server, nil
}

// Create makes a topic with the system's number of replicas.
func (s *Server) Create(ctx context.Context, topic Topic) error {
	return s.driver.create(ctx, s, topic)
}

// NewSender opens a client of its own that writes to the topic.
func (s *Server) NewSender(ctx context.Context, topic Topic) (perf.Sender, error) {
	return s.driver.sender(ctx, s, topic)
}

// NewReceiver opens a client of its own that reads the topic from its start.
func (s *Server) NewReceiver(ctx context.Context, topic Topic) (perf.Receiver, error) {
	return s.driver.receiver(ctx, s, topic)
}

// OnClose adds a step to Close, which takes them last first.
func (s *Server) OnClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// Close closes the clients and kills the processes.
func (s *Server) Close() { s.closeFrom(0) }

// Lend makes the server stand for a system with the same Processes. The function
// that it returns closes the clients that were opened meanwhile.
func (s *Server) Lend(to System) (takeBack func()) {
	s.System = to
	first := len(s.cleanups)
	return func() { s.closeFrom(first) }
}

func (s *Server) closeFrom(first int) {
	for _, cleanup := range slices.Backward(s.cleanups[first:]) {
		cleanup()
	}
	s.cleanups = s.cleanups[:first]
}

// LogTails returns the end of each process's output.
func (s *Server) LogTails() string {
	var tails string
	for _, broker := range s.Brokers {
		tails += broker.LogTail()
	}
	for _, program := range s.programs {
		tails += program.LogTail()
	}
	return tails
}

// PIDs returns all of the system's living processes, ZooKeeper included.
func (s *Server) PIDs() []int {
	var pids []int
	for _, broker := range s.Brokers {
		if broker.Running() {
			pids = append(pids, broker.PID())
		}
	}
	if s.Cluster != nil {
		pids = append(pids, s.Cluster.ZooKeeper.PID())
	}
	for _, program := range s.programs {
		pids = append(pids, program.PID())
	}
	return pids
}

// launch runs a program until Close, and returns once it listens on addr.
func (s *Server) launch(ctx context.Context, addr string, command []string, environment ...string) error {
	logPath := filepath.Join(s.Dir, fmt.Sprintf("program-%d.log", len(s.programs)))
	program, err := harness.StartProgram(ctx, logPath, command, environment, func(ctx context.Context) error {
		probe, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return probe.Close()
	})
	if err != nil {
		return err
	}
	s.programs = append(s.programs, program)
	s.OnClose(program.Kill)
	return nil
}

// reserve returns free loopback addresses.
func (s *Server) reserve(count int) ([]string, error) {
	addrs := make([]string, count)
	for i := range addrs {
		port, err := harness.ReservePort()
		if err != nil {
			return nil, err
		}
		s.OnClose(port.Release)
		addrs[i] = port.Addr()
	}
	return addrs, nil
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr) // The harness made it.
	return port
}

func (s *Server) writeFile(name, text string) (path string, err error) {
	path = filepath.Join(s.Dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}
