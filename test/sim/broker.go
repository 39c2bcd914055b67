package sim

import (
	"context"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/test/faultfs"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	dataDir = "/data"
	maxLag  = 2500 * time.Millisecond
)

// broker runs the product's partitions and storage on a disk that can fail.
type broker struct {
	process
	*cluster
	id   int32
	disk *faultfs.FS
	// slowUntil makes each step of a writer take long, and hungUntil holds them all up.
	slowUntil, hungUntil time.Time
	memory
}

// memory is all that a broker loses when it is killed.
type memory struct {
	running    bool
	dir        *storage.Dir
	host       *replica.Host
	partitions map[codec.PartitionID]*replica.Partition
	// inOrder has the partitions too, since a map's order would spoil the replay.
	inOrder []*replica.Partition
	working map[*replica.Partition]bool
	ready   map[readyMessage]bool

	inventory   []tree.StoredPartition
	session     *session
	registered  codec.Member
	leaseUntil  time.Time
	view        *view
	office      *office
	coordinator *coordinator
}

func (b *broker) boot() {
	dir, inventory, err := b.openDir()
	if err != nil {
		b.logger.Info("cannot start", "broker", b.id, "error", err)
		b.crash(b.disk.Kill)
		return
	}
	b.memory = memory{
		running: true, dir: dir, inventory: inventory,
		partitions: make(map[codec.PartitionID]*replica.Partition),
		working:    make(map[*replica.Partition]bool),
		ready:      make(map[readyMessage]bool),
	}
	b.host = replica.NewHost(replica.Config{
		Dir: dir, Network: b, Logger: b.logger.With("broker", b.id), Now: b.clock, Leased: b.leased,
		MaxLag: maxLag, Alone: len(b.brokers) == 1, TailBytes: pick[int64](&b.world, 0, 4<<10, 1<<20),
		MaxSyncs: 1, MaxReads: 1, MaxInflations: 1,
		OnSync: func(time.Duration, int) {}, OnCommit: func(time.Duration) {},
	})
	b.beginSession()
	b.every(&b.process, pingInterval, b.ping)
	b.every(&b.process, 100*time.Millisecond, b.coordinate)
	b.every(&b.process, time.Second, b.removeDeletedTopics)
	b.every(&b.process, replica.TickInterval, func() { b.eachPartition((*replica.Partition).Tick) })
	b.every(&b.process, time.Second, func() {
		b.eachPartition(func(p *replica.Partition) {
			_ = p.Compact(context.Background(), pick(&b.world, 1<<10, 1<<16)) // A broker only logs its failure.
		})
	})
}

// openDir also lists the logs once ZooKeeper has been lost, as --rebuild-metadata does.
func (b *broker) openDir() (dir *storage.Dir, inventory []tree.StoredPartition, err error) {
	if dir, err = storage.OpenDir(b.disk, dataDir, b.id); err != nil || !b.zooKeeper.rebuilt {
		return dir, nil, err
	}
	identities, err := dir.Identities()
	for _, identity := range identities {
		inventory = append(inventory, tree.StoredPartition(identity))
	}
	return dir, inventory, err
}

// crash ends the process, does to the disk what the crash does, and starts again later.
func (b *broker) crash(harmDisk func()) {
	b.life++
	b.memory, b.pausedUntil = memory{}, time.Time{}
	harmDisk()
	b.after(&b.process, b.upTo(pick(&b.world, 100*time.Millisecond, 3*time.Second, 12*time.Second)), b.boot)
}

func (b *broker) powerLost() bool { return b.disk.Crashed() }

func (b *broker) assign(id codec.PartitionID, assignment replica.Assignment) {
	if p := b.partitions[id]; p != nil {
		p.Assign(assignment)
	} else {
		b.partitions[id] = b.host.NewPartition(id, assignment)
		b.inOrder = append(b.inOrder, b.partitions[id])
	}
}

func (b *broker) closeAllBut(kept map[codec.PartitionID]bool) {
	b.inOrder = slices.DeleteFunc(b.inOrder, func(p *replica.Partition) bool {
		if kept[p.ID()] {
			return false
		}
		delete(b.partitions, p.ID())
		_ = p.Close() // A broker only logs its failure.
		return true
	})
}

func (b *broker) eachPartition(work func(*replica.Partition)) {
	for _, p := range b.inOrder {
		work(p)
	}
	b.wakeWriters()
}

// wakeWriters follows whatever may have given a writer work, or used the disk.
func (b *broker) wakeWriters() {
	if b.running && b.powerLost() {
		b.crash(pick(&b.world, b.disk.PowerLoss, b.disk.PowerLoss, b.disk.Kill))
	}
	for _, p := range b.inOrder {
		if b.working[p] || !p.Busy() {
			continue
		}
		delay := b.upTo(3 * time.Millisecond)
		if b.now.Before(b.slowUntil) {
			delay = b.upTo(1500 * time.Millisecond)
		}
		b.working[p] = true
		b.after(&b.process, max(delay, b.hungUntil.Sub(b.now)), func() {
			if delete(b.working, p); b.partitions[p.ID()] != p {
				return
			}
			// Writes go on while a sync is under way, so either may come next.
			if b.chance(0.7) {
				p.Sync()
			}
			if !b.powerLost() {
				p.Work()
			}
			b.wakeWriters()
		})
	}
}
