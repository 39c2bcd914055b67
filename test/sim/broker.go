package sim

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/broker"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/transaction"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/zkmeta"
)

const (
	dataDir      = "/data"
	maxLag       = 2500 * time.Millisecond
	handOverTime = 10 * time.Second
)

// machine is a broker's host and disk, with a supervisor that starts it again.
type machine struct {
	host
	cluster *cluster
	id      int32
	disk    *disk
	// running is nil between a crash and the next start.
	running *instance
	// starts counts the starts that were planned, so that only the last happens.
	starts int
}

// instance is one process of a broker: the product's broker and coordinators,
// with all their goroutines. It lacks only the client port.
type instance struct {
	*process
	store *store
	// broker and the coordinators are nil until the broker serves.
	broker       *broker.Broker
	groups       *group.Coordinator
	transactions *transaction.Coordinator
	// terminate asks for a clean stop.
	terminate context.CancelFunc
}

func (m *machine) address() string { return fmt.Sprint("broker-", m.id) }

func (m *machine) serving() bool { return m.running != nil && m.running.broker != nil }

func (m *machine) start() {
	c := m.cluster
	in := &instance{process: newProcess(&m.host)}
	in.store = &store{zooKeeper: c.zooKeeper, process: in.process, local: c.alone()}
	var terminated context.Context
	terminated, in.terminate = context.WithCancel(in.life)
	m.running = in
	go func() {
		err := m.serve(terminated, in)
		if !in.killed {
			c.logger.Info("the process ends", "broker", m.id, "error", err)
			pick(c.world, m.kill, m.losePower)()
		}
	}()
}

// serve is what package server does around the broker. A killed process runs to
// the end of it too, but can touch nothing.
func (m *machine) serve(terminated context.Context, in *instance) error {
	c := m.cluster
	crash := func() { pick(c.world, m.kill, m.losePower, m.losePower)() }
	dir, err := storage.OpenDir(&mount{world: c.world, disk: m.disk, process: in.process, crash: crash}, dataDir, m.id)
	if err != nil {
		return err
	}
	defer dir.Close()
	dir.LimitJournal(pick[int64](c.world, 512<<10, 2<<20))
	config := m.configure(in, dir)
	b, err := broker.Start(terminated, config)
	if err != nil {
		return err
	}
	defer b.Close()
	in.broker, in.groups = b, group.Start(b, group.Config{Logger: config.Logger})
	defer in.groups.Close()
	in.transactions = transaction.Start(echo{b, c}, groupEcho{in.groups, c}, transaction.Config{
		OrphanInterval: pick(c.world, 300*time.Millisecond, 2*time.Second), Logger: config.Logger,
	})
	defer in.transactions.Close()
	defer func() { in.broker = nil }()

	select {
	case err = <-b.Failed():
	case <-terminated.Done():
	}
	handingOver, cancel := context.WithTimeout(in.life, handOverTime)
	defer cancel()
	b.HandOver(handingOver)
	return err
}

func (m *machine) configure(in *instance, dir *storage.Dir) broker.Config {
	c := m.cluster
	config := broker.Config{
		Dir: dir, Store: in.store, Rebuild: c.zooKeeper.rebuilt,
		Self:        zkmeta.Broker{Member: codec.Member{ID: m.id}, Addresses: []string{m.address()}, PeerAddress: m.address()},
		JoinTimeout: 2*sessionTimeout + 15*time.Second, MaxLag: maxLag,
		ScrubRate: pick[int64](c.world, 2<<20, 64<<20), MoveRate: pick[int64](c.world, 64<<10, 32<<20),
		Memory: broker.Memory{
			TailBytes: pick[int64](c.world, 0, 4<<10, 1<<20), FetchBytes: 1 << 20,
			ReplicationBytes: pick[int64](c.world, 2<<10, 1<<20), CompactionBytes: pick[int64](c.world, 4<<10, 64<<10),
		},
		Logger: c.newLogger(lastWords{c.story, in.process}).With("broker", m.id),
		OnSync: func(time.Duration, int) {}, OnCommit: func(time.Duration) {},
		DialPeer: func(ctx context.Context, _, address string) (net.Conn, error) {
			return c.dial(ctx, in.process, &c.machineAt(address).host)
		},
	}
	if !c.alone() {
		config.PeerListener = listen(in.process)
	}
	return config
}

// lastWords keeps what a killed process logs out of the story.
type lastWords struct {
	story   io.Writer
	process *process
}

func (l lastWords) Write(line []byte) (int, error) {
	if l.process.killed {
		return len(line), nil
	}
	return l.story.Write(line)
}

// kill is kill -9: the peers' connections close, and what was not synced stays visible.
func (m *machine) kill() {
	m.end(m.downtime())
	m.disk.Kill()
}

// losePower silences the host until it is back, and loses some of what was not synced.
func (m *machine) losePower() {
	downtime := m.downtime()
	m.offUntil = time.Now().Add(downtime)
	m.end(downtime)
	m.disk.PowerLoss()
}

func (m *machine) downtime() time.Duration {
	w := m.cluster.world
	return max(time.Until(m.offUntil), w.upTo(pick(w, 100*time.Millisecond, 3*time.Second, 12*time.Second)))
}

func (m *machine) end(downtime time.Duration) {
	if in := m.running; in != nil {
		m.running = nil
		in.kill()
		in.hangUp()
		if s := in.store.latest; s != nil && s.local {
			s.zooKeeper.expire(s)
		}
	}
	m.starts++
	planned := m.starts
	m.cluster.nature.after(downtime, func() {
		if m.starts == planned {
			m.start()
		}
	})
}
