package replica

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/replica/rules"
	"github.com/echolog/echolog/storage"
)

// Partition is one replica of one partition. Its methods are for any goroutine.
type Partition struct {
	id     codec.PartitionID
	name   string
	host   *Host
	wake   chan struct{}
	writer writer
	// mending is held, as a lock, by Mend and Recover.
	mending chan struct{}
	// compactAgainAt belongs to the caller of Compact.
	compactAgainAt time.Time

	// mu is never held across I/O, so event loops may take it.
	mu         sync.Mutex
	assignment Assignment
	inbox      inbox
	// log is nil until the writer has opened it.
	log *storage.Log
	// At most one role is set. Any goroutine may end a role; only the writer
	// begins one, so each begins on a synced log that nobody is writing.
	leader   *rules.Leader
	follower *rules.Follower
	// suspended is the follower of this term whose log has failed.
	suspended *rules.Follower
	// rolePending is open while the writer has yet to act on the assignment.
	rolePending chan struct{}
	// earlyPulls are from followers that learned of an epoch, or of a move, before its leader.
	earlyPulls []codec.Pull
	// heldProbes wait for a later view, or for what a move needs done first.
	heldProbes []pendingProbe
	// heldAppends wait for the outcome of an election or a handover. They follow those of the inbox.
	heldAppends []pendingAppend
	// pullWithheld says that a Pull was due while the broker had no lease.
	pullWithheld bool

	awaitingSync   ackQueue
	awaitingCommit ackQueue
	awaitingTrim   []trimWaiter
	watchers       map[Watcher]struct{}
	tail           tail
	readsAhead     []*readAhead
	lastReadAt     time.Time
	slowestReaders slowestReaders
	followerReads  followerReads

	// failure is why the log cannot be used. It ends if the log is opened, or reopened.
	failure error
	// vanished says that the last probe found a single broker's log gone.
	vanished   bool
	fullAt     time.Time
	busyTicks  int
	restsUntil time.Time
	dozes      bool
	hang       hangState
	repair     repairState
	copies     copies
	placement  placementFile
	wholeRead  wholeRead
	departure  departure
	closed     bool
	traffic    Traffic
}

// NewPartition returns a replica whose log is opened once Run is called.
func (h *Host) NewPartition(id codec.PartitionID, assignment Assignment) *Partition {
	p := &Partition{
		id:         id,
		name:       fmt.Sprintf("%s/%d", assignment.Topic, id.Index),
		host:       h,
		wake:       make(chan struct{}, 1),
		mending:    make(chan struct{}, 1),
		assignment: assignment,
		tail:       tail{host: h},
		hang:       hangState{reads: newReadGate()},
	}
	p.expectRole()
	return p
}

// ID names the partition.
func (p *Partition) ID() codec.PartitionID { return p.id }

func (p *Partition) logger() *slog.Logger { return p.host.config.Logger.With("partition", p.name) }

// Assign applies a new view. A role of an earlier term ends before it returns.
func (p *Partition) Assign(assignment Assignment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.assignment
	p.assignment = assignment
	switch {
	case !assignment.sameTerm(&before):
		p.endRole()
		p.expectRole()
	case assignment.Settings != before.Settings || assignment.Partitions != before.Partitions || assignment.State.Generation != before.State.Generation:
		p.post(reconfigure)
	}
	p.step(rules.Reassigned{State: assignment.State, MinISR: assignment.Settings.MinISR, Now: p.host.config.Now()})
	if p.leader != nil {
		p.takeEarlyPulls()
	}
	p.releaseProbes()
	p.releaseHeldAppends()
}

func (p *Partition) expectRole() {
	if p.rolePending == nil && !p.closed {
		p.rolePending = make(chan struct{})
	}
	p.post(reconfigure | beginRole)
}

func (p *Partition) announceRole() {
	if p.rolePending != nil {
		close(p.rolePending)
		p.rolePending = nil
	}
}

// RolePending returns nil, or a channel that closes once the latest assignment is in force.
func (p *Partition) RolePending() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rolePending
}

// takeRole begins the role that the assignment gives, on the writer's synced log.
func (p *Partition) takeRole() {
	config, assignment := &p.host.config, &p.assignment
	defer p.announceRole()
	if p.leader != nil || p.follower != nil {
		return
	}
	switch {
	case assignment.leads():
		p.becomeLeader()
	case p.suspended != nil && p.failure == nil:
		p.follower, p.suspended = p.suspended, nil
		p.follower.Resume(p.currentLog().End())
		p.apply(rules.SendPull)
	case assignment.follows() && p.failure == nil:
		p.follower = rules.NewFollower(p.id, assignment.Self, assignment.State.LeaderEpoch, p.currentLog().End(), config.MaxLag)
		p.apply(rules.SendPull)
	}
}

func (p *Partition) becomeLeader() {
	config, state := &p.host.config, &p.assignment.State
	if p.fault() != nil || !p.holds(p.currentLog(), state.Elected) || p.doubt(state.Elected) != nil || p.hasHoleAfter(state.Elected) {
		// With no role, this broker's reports ask for another election.
		config.Network.ReportReady(p)
		return
	}
	term := rules.Term{Partition: p.id, State: *state, MinISR: p.assignment.Settings.MinISR, MaxLag: config.MaxLag, Alone: config.Alone}
	p.leader, p.vanished = rules.NewLeader(term, p.currentLog(), config.Now()), false
	if p.departure == declined {
		p.departure = lastResort
	}
	p.step(rules.Tick{Now: config.Now()})
	p.apply(rules.Commit)
	p.takeEarlyPulls()
}

func (p *Partition) takeEarlyPulls() {
	early := p.earlyPulls
	p.earlyPulls = nil
	for _, pull := range early {
		p.takePull(pull)
	}
}

// unfitToLead reports whether this broker was elected but could not take the role.
func (p *Partition) unfitToLead() bool {
	return p.assignment.leads() && p.leader == nil && p.rolePending == nil && !p.closed
}

func (p *Partition) endRole() {
	p.leader, p.follower, p.suspended, p.copies.paced, p.dozes = nil, nil, nil, nil, false
	p.tail.dropBefore(maxOffset)
	p.dropReadsAhead(p.host.config.Now())
	p.notifyWatchers()
	if p.awaitingSync.len()+p.awaitingCommit.len()+len(p.awaitingTrim) == 0 {
		return
	}
	err := errcode.Errorf(errcode.NotLeader, "%s changed its leader epoch before the outcome was known; send it again", p.name)
	p.awaitingSync.failAll(err)
	p.awaitingCommit.failAll(err)
	p.finishTrims(err)
}

// currentLog is the log as the rules see it.
func (p *Partition) currentLog() rules.Log {
	log := rules.Log{StartOffset: p.log.StartOffset(), EndOffset: p.log.EndOffset(), Epochs: p.log.Epochs(), Doubts: p.log.Doubts()}
	for _, hole := range p.log.Holes() {
		log.Holes = append(log.Holes, codec.OffsetRange{From: hole.Offset, Until: hole.Until})
	}
	return log
}

// fault is why this replica's log cannot be used, or nil. A hole is no fault.
func (p *Partition) fault() error {
	if p.failure != nil {
		return p.failure
	}
	if damage := p.log.LostManifest(); damage != nil {
		return damage
	}
	return nil
}

// step gives an event to the role in force, and carries out the effects.
func (p *Partition) step(event rules.Event) {
	switch {
	case p.leader != nil:
		p.apply(p.leader.Step(event))
	case p.follower != nil:
		p.apply(p.follower.Step(event))
		p.wakeFollowerReaders()
	}
}

func (p *Partition) apply(effects rules.Effects) {
	p.dozes = false
	if effects.Has(rules.SendAnswers) {
		for _, broker := range p.assignment.State.Replicas {
			p.announceAnswer(broker)
		}
	}
	if effects.Has(rules.SendPull) {
		p.network(p.assignment.State.Copying(p.assignment.Self.ID)).PullReady(p, p.assignment.State.Leader.ID)
	}
	if effects.Has(rules.SendReport) {
		if _, unconfirmed := p.leader.Report(); unconfirmed {
			p.host.config.Network.ReportReady(p)
		}
	}
	if effects.Has(rules.Commit) {
		p.onCommit()
	}
	if effects.Has(rules.ChangeISR) && !p.leader.HasMinISR() {
		p.awaitingCommit.failAll(p.tooFewReplicas(errcode.NotEnoughReplicasAfterAppend))
	}
}

func (p *Partition) onCommit() {
	committed := p.leader.Committed()
	p.notifyWatchers() // First, so that a fetch session has a record by the time that it is acknowledged.
	if since, answered := p.awaitingCommit.acknowledgeUpTo(committed.Offset); answered {
		p.host.config.OnCommit(p.host.config.Now().Sub(since))
	}
	if !p.hasReaders() {
		p.tail.dropBefore(committed.Offset)
	}
	if committed.StartOffset > p.log.StartOffset() {
		p.post(trimLog)
	}
}

// checkLeader says why a request for leaderEpoch cannot be served here, or nil.
func (p *Partition) checkLeader(leaderEpoch int32) error {
	state := &p.assignment.State
	switch {
	case leaderEpoch != codec.NoEpoch && leaderEpoch < state.LeaderEpoch:
		return errcode.Errorf(errcode.StaleLeaderEpoch, "%s is in leader epoch %d, not %d; refresh the metadata", p.name, state.LeaderEpoch, leaderEpoch)
	case leaderEpoch > state.LeaderEpoch:
		return errcode.Errorf(errcode.UnknownLeaderEpoch, "%s is in leader epoch %d, not yet %d; try again", p.name, state.LeaderEpoch, leaderEpoch)
	case p.leader == nil && state.Offline != "":
		return errcode.Errorf(errcode.PartitionOffline, "%s has no leader: %s", p.name, state.Offline)
	case p.leader == nil:
		return errcode.Errorf(errcode.NotLeader, "broker %d does not lead %s; refresh the metadata", p.assignment.Self.ID, p.name)
	case !p.host.config.Leased():
		return p.leaseLapsed()
	}
	return nil
}

func (p *Partition) leaseLapsed() error {
	return errcode.Errorf(errcode.NotLeader, "broker %d has lost touch with ZooKeeper, and does not serve %s until it is back", p.assignment.Self.ID, p.name)
}

func (p *Partition) tooFewReplicas(code errcode.Code) error {
	return errcode.Errorf(code, "%s has %d of %d replicas in sync and min-isr is %d; bring a broker back, or lower min-isr",
		p.name, p.leader.ISRSize(), len(p.assignment.State.Replicas), p.assignment.Settings.MinISR)
}
