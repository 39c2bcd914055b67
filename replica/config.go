// Package replica is one partition's life on one broker: its writer goroutine,
// its waiting acks and fetches, and the effects of the rules in replica/rules.
//
// A Partition opens no socket. The broker gives it a writer by calling Run, and
// carries its messages through a Network.
//
// This package is not a public Go API.
package replica

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
	"github.com/echolog/echolog/zkmeta/tree"
)

// TickInterval is how often a Partition expects Tick.
const TickInterval = 500 * time.Millisecond

// Network carries a partition's messages. Each call says that one is ready, to
// be taken later and from another goroutine: calls come with the partition
// locked, and must not block. Messages may be lost, delayed and repeated.
type Network interface {
	// ReportReady announces Partition.TakeReport.
	ReportReady(p *Partition)
	// PullReady announces Partition.TakePull.
	PullReady(p *Partition, leader int32)
	// AnswerReady announces Partition.TakeAnswer.
	AnswerReady(p *Partition, follower int32)
}

// Config is what all partitions of one broker have in common.
type Config struct {
	Dir     *storage.Dir
	Network Network
	// CopyNetwork takes the pulls and answers of replicas that a move adds, until those are in sync.
	CopyNetwork Network
	Logger      *slog.Logger
	// Now is time.Now, but in tests that move the clock themselves.
	Now func() time.Time
	// Leased reports whether the broker's ZooKeeper session is known to be alive.
	Leased func() bool
	// Replacing reports whether a leader, or codec.NoMember, is about to be replaced in an election. It must not block.
	Replacing func(leader codec.Member) bool
	// LessFit reports whether another broker would make a worse leader than this one. It must not block.
	LessFit func(broker int32) bool
	// MendReady asks for a call of Partition.Mend, from another goroutine. It must not block.
	MendReady func(p *Partition)
	// ReadReady asks for a call of Partition.ReadWhole, from another goroutine. It must not block.
	ReadReady func(p *Partition)
	// MoveRate is for a move that names no rate, in bytes per second. Unless it is above 0, such a move is unpaced.
	MoveRate int64
	// Copies counts the copies that share a rate with one from this broker to follower, that one included. It must not block.
	Copies func(follower int32) int
	// MaxLag is how long a follower may trail and stay in the ISR, and how long a call to the disk may take.
	MaxLag time.Duration
	// Alone is the single broker, whose synced position is its checkpoint.
	Alone bool
	// TailBytes bounds the tail caches of all partitions together, and what is read ahead.
	TailBytes int64
	// MaxSyncs and MaxReads bound how many partitions at once write to disk, and read from it.
	MaxSyncs, MaxReads int
	// OnSync and OnCommit feed metrics. A commit is timed for its oldest waiting ack.
	OnSync   func(took time.Duration, batches int)
	OnCommit func(took time.Duration)
}

// Host is a broker as its partitions see it.
type Host struct {
	config                    Config
	holesFound, offsetsMended atomic.Int64
	tailBytes, aheadBytes     atomic.Int64
	writes, reads             *vfs.Slots
	wholeReadPace             readPace
	// spareAppends has emptied queues for the writers, of which only so many work at once.
	// One for each partition would hold megabytes after a burst across thousands.
	spareAppends chan []pendingAppend
	hang         atomic.Pointer[diskHang]
	// journalFailed is for Tick alone.
	journalFailed bool
}

// NewHost returns a Host with no partitions.
func NewHost(config Config) *Host {
	config.Dir.ObserveSyncs(config.OnSync)
	return &Host{
		config: config, writes: vfs.NewSlots(config.MaxSyncs), reads: vfs.NewSlots(config.MaxReads),
		spareAppends: make(chan []pendingAppend, config.MaxSyncs),
	}
}

// TailBytes is what all tail caches and reads ahead hold.
func (h *Host) TailBytes() int64 { return h.tailBytes.Load() }

// Assignment is what the cluster's view says of one partition.
type Assignment struct {
	Topic string
	// Partitions is the topic's count.
	Partitions int32
	Settings   settings.Values
	State      tree.PartitionState
	// Self is this broker's registration.
	Self codec.Member
}

func (a *Assignment) leads() bool { return a.State.Leader == a.Self }

func (a *Assignment) inISR() bool { return slices.Contains(a.State.ISR, a.Self) }

func (a *Assignment) follows() bool {
	return a.State.Leader.ID != codec.NoBroker && a.State.Leader.ID != a.Self.ID
}

func (a *Assignment) sameTerm(other *Assignment) bool {
	return a.Self == other.Self && a.State.Leader == other.State.Leader && a.State.LeaderEpoch == other.State.LeaderEpoch
}

func (a *Assignment) identity(id codec.PartitionID) storage.Identity {
	replicas := a.State.Replicas
	if move := a.State.Move; move != nil && slices.Contains(move.From, a.Self.ID) {
		replicas = move.From // The placement file has the steps of a move, which spares the writer their syncs.
	}
	return storage.Identity{Partition: id, Topic: a.Topic, Partitions: a.Partitions, Replicas: replicas, Settings: a.Settings}
}
