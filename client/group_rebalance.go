package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// keepShare takes part in one rebalance after another.
func (g *GroupConsumer) keepShare() {
	var pause backoff
	// A coordinator that cannot store a join forgets it, and so expels the member
	// again and again. No single request then lasts long enough to time out.
	var expulsions patience
	for g.ctx.Err() == nil {
		err := g.rebalance()
		if !expelled(err) {
			expulsions = patience{}
		}
		switch {
		case err == nil:
			pause = backoff{}
			continue
		case errors.Is(err, errcode.RebalanceInProgress):
		case errors.Is(err, ErrTimeout):
			g.reportSlowJoin(err)
		case !expelled(err) || errors.Is(err, errcode.FencedInstance):
			g.fail(err)
			return
		default:
			expulsions.cause = cmp.Or(g.coordinator.takeTrouble(), expulsions.cause, err)
			if err := expulsions.check(g.client.config.Timeout, time.Now()); err != nil {
				g.report("joining", err)
				expulsions = patience{}
			}
		}
		_ = pause.wait(g.ctx)
	}
}

// reportSlowJoin takes into account that a coordinator answers only once all
// members have joined, which may take longer than the client's timeout. A member
// that reads its partitions meanwhile does not lack progress.
func (g *GroupConsumer) reportSlowJoin(err error) {
	switch {
	case !errors.Is(err, errNoAnswer):
		g.report("joining", err)
	case len(g.consumer.Assignment()) == 0:
		g.report("joining", fmt.Errorf("%w; if the broker is up, the group waits for a member that is slow or dead: allow a longer timeout", err))
	}
}

// fail ends the membership for good.
func (g *GroupConsumer) fail(err error) {
	if g.ctx.Err() != nil {
		return
	}
	member := g.identity()
	g.mu.Lock()
	g.loseAll(err)
	g.news.fatal = fmt.Errorf("group %q: %w", g.config.Group, err)
	g.member = g.config.newcomer()
	g.mu.Unlock()
	// If this fails too, the session's end does the same.
	_ = g.leave(g.ctx, member)
}

// rebalance goes through one generation, and returns nil when the next is due.
func (g *GroupConsumer) rebalance() error {
	g.mu.Lock()
	g.stable, g.news.arrival = false, nil
	fatal := g.news.fatal
	g.mu.Unlock()
	if fatal != nil {
		<-g.ctx.Done()
		return nil
	}
	if g.config.Assignor != CooperativeSticky {
		g.giveUp(nil)
	}
	share, err := g.negotiate()
	if err != nil {
		return err
	}
	signal(g.rebalanced)
	if g.giveUp(share.partitions) {
		// What was given up reaches its next owner in another round.
		return nil
	}
	g.hold(share)
	return nil
}

// negotiate joins the next generation, and returns this member's share of it.
func (g *GroupConsumer) negotiate() (s share, err error) {
	g.mu.Lock()
	g.joining = true
	before, owned := g.member, sortedPartitions(g.owned)
	g.mu.Unlock()
	select {
	case <-g.rejoin:
	default:
	}
	var shapes topicShapes
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.joining, g.assignedFor = false, shapes; expelled(err) {
			g.loseAll(err)
		}
	}()

	if shapes, err = g.client.shapes(g.ctx, g.config.Topics); err != nil {
		return s, err
	}
	joined, err := g.join(before, owned)
	if err != nil {
		return s, err
	}
	request := codec.SyncGroupRequest{GroupMember: g.identity()}
	if joined.LeaderID == joined.MemberID {
		members := subscribersOf(joined.Members)
		if shapes, err = g.client.shapes(g.ctx, topicsOf(members)); err != nil {
			return s, err
		}
		if !joined.SkipAssignment {
			request.Assignments = Assignor(joined.Protocol).assign(members, shapes)
		}
	}
	synced, err := askCoordinator[codec.SyncGroupReply](g.ctx, g.coordinator, codec.TypeSyncGroup, request)
	if err != nil {
		return s, err
	}
	if s, err = parseShare(synced.Assignment); err != nil {
		return s, fmt.Errorf("the assignment by member %q: %w", joined.LeaderID, err)
	}
	if g.config.InstanceID != "" && before.MemberID == "" {
		return s, g.checkInherited(s, shapes)
	}
	return s, nil
}

func (g *GroupConsumer) join(before codec.GroupMember, owned []TopicPartition) (codec.JoinGroupReply, error) {
	request := codec.JoinGroupRequest{
		GroupMember: before, ClientID: g.client.config.ClientID, RequireMemberID: true,
		SessionTimeoutMillis:   int32(g.config.SessionTimeout.Milliseconds()),
		RebalanceTimeoutMillis: int32(g.config.RebalanceTimeout.Milliseconds()),
		ProtocolType:           consumerProtocol,
	}
	for _, assignor := range g.config.Assignor.offered() {
		request.Protocols = append(request.Protocols, codec.GroupProtocol{Name: string(assignor), Metadata: appendSubscription(g.config.Topics, owned, before.Generation)})
	}
	for {
		joined, err := askCoordinator[codec.JoinGroupReply](g.ctx, g.coordinator, codec.TypeJoinGroup, request)
		if err != nil {
			return joined, err
		}
		g.mu.Lock()
		// A static member stays in generations that it missed, and in those
		// others may have read and committed its partitions.
		if g.config.InstanceID != "" && joined.Generation > before.Generation+1 {
			g.dropPartitions()
		}
		g.member.MemberID, g.member.Generation = joined.MemberID, joined.Generation
		g.mu.Unlock()
		if !joined.JoinAgain {
			return joined, nil
		}
		request.MemberID = joined.MemberID
	}
}

// checkInherited starts a rebalance if the assignment to which a static member
// returns does not fit its topics, as after a change of them while it was away.
func (g *GroupConsumer) checkInherited(s share, shapes topicShapes) error {
	description, err := g.coordinator.describe(g.ctx)
	if err != nil {
		return err
	}
	assigned := map[string]int32{}
	for _, member := range description.Members {
		theirs, _ := parseShare(member.Assignment)
		for _, partition := range theirs.partitions {
			assigned[partition.Topic]++
		}
	}
	uncovered := func(topic string) bool { return assigned[topic] != shapes[topic].partitions }
	unwanted := func(p TopicPartition) bool { return !slices.Contains(g.config.Topics, p.Topic) }
	if slices.ContainsFunc(g.config.Topics, uncovered) || slices.ContainsFunc(s.partitions, unwanted) {
		return errcode.RebalanceInProgress
	}
	return nil
}

// giveUp has the program let go of all but the partitions to keep, and commits
// them. It reports whether there were any.
func (g *GroupConsumer) giveUp(keep []TopicPartition) bool {
	g.mu.Lock()
	revoked := &revocation{done: make(chan struct{})}
	for _, partition := range sortedPartitions(g.owned) {
		if _, kept := slices.BinarySearchFunc(keep, partition, comparePartitions); !kept {
			revoked.partitions = append(revoked.partitions, partition)
		}
	}
	if len(revoked.partitions) == 0 {
		g.mu.Unlock()
		return false
	}
	g.news.revocation = revoked
	g.interrupt()
	g.mu.Unlock()

	select {
	case <-revoked.done:
	case <-time.After(g.config.RebalanceTimeout):
		g.standAside()
	case <-g.ctx.Done():
		return true
	}
	if err := g.commitFinished(g.ctx); err != nil && !errors.Is(err, ErrPartitionsLost) {
		g.report("committing partitions that go to another member", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, partition := range revoked.partitions {
		delete(g.owned, partition)
	}
	return true
}

// standAside leaves the group until the program polls again, so that one that
// is stuck does not hold up the others.
func (g *GroupConsumer) standAside() {
	// What this fails to commit is delivered again, and the session's end does for a failed leave.
	_ = g.commitFinished(g.ctx)
	select {
	case <-g.polling:
	default:
	}
	g.mu.Lock()
	member := g.member
	g.loseAll(errcode.UnknownMember)
	g.mu.Unlock()
	_ = g.leave(g.ctx, member)
	select {
	case <-g.polling:
	case <-g.ctx.Done():
	}
}

func (g *GroupConsumer) leave(ctx context.Context, member codec.GroupMember) error {
	if member.MemberID == "" {
		return nil
	}
	if _, err := askCoordinator[codec.Empty](ctx, g.coordinator, codec.TypeLeaveGroup, member); !expelled(err) {
		return err
	}
	return nil
}

// hold hands the new partitions of a share to Poll, and returns when a rebalance is due.
func (g *GroupConsumer) hold(s share) {
	// An offline partition must not keep the member out of the next rebalance.
	ctx, cancel := context.WithCancel(g.ctx)
	located := make(chan struct{})
	go func() {
		defer close(located)
		g.deliverShare(ctx, s)
	}()
	defer func() {
		cancel()
		<-located
	}()
	patience := time.After(g.config.RebalanceTimeout)
	for {
		select {
		case <-g.rejoin:
			return
		case <-g.ctx.Done():
			return
		case <-patience:
			if g.hasUntakenPartitions() {
				g.standAside()
			}
		}
	}
}

func (g *GroupConsumer) hasUntakenPartitions() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.news.arrival != nil && len(g.news.arrival.places) > 0
}

func (g *GroupConsumer) deliverShare(ctx context.Context, s share) {
	member := g.identity()
	for member.Generation != codec.NoGeneration {
		a, err := g.locate(ctx, s)
		if err == nil {
			g.tell(func(n *groupNews) {
				if g.member == member {
					n.arrival = a
				}
			})
			return
		}
		if ctx.Err() == nil {
			g.report("finding where to read", err)
		}
		select {
		case <-time.After(failureInterval):
		case <-ctx.Done():
			return
		}
	}
}

// locate finds where the group stands in those partitions of s that are new here.
func (g *GroupConsumer) locate(ctx context.Context, s share) (*arrival, error) {
	g.mu.Lock()
	shapes := g.assignedFor
	added := slices.DeleteFunc(slices.Clone(s.partitions), func(p TopicPartition) bool { return g.owned[p] != nil })
	g.mu.Unlock()
	a := &arrival{final: !s.provisional}
	if len(added) == 0 {
		return a, nil
	}
	var err error
	if a.committed, err = g.coordinator.stableOffsets(ctx, g.config.Topics, added); err != nil {
		return nil, err
	}
	positions := make(map[TopicPartition]Position, len(added))
	for _, partition := range added {
		original := g.original[partition.Topic]
		switch at, committed := a.committed[partition]; {
		case committed:
			positions[partition] = committedAt(at.topicID, at.offset)
		case shapes[partition.Topic].id == original.id && partition.Partition < original.partitions:
			positions[partition] = g.config.view(g.config.Start)
		default:
			positions[partition] = Start()
		}
	}
	a.places, err = g.client.resolve(ctx, positions)
	return a, err
}

// loseAll follows the coordinator's word that the group went on without this
// member. The caller holds mu.
func (g *GroupConsumer) loseAll(cause error) {
	g.dropPartitions()
	if errors.Is(cause, errcode.IllegalGeneration) {
		g.member.Generation = codec.NoGeneration
	} else {
		g.member = g.config.newcomer()
	}
	// Joining again would fence the newer process in turn.
	if errors.Is(cause, errcode.FencedInstance) {
		g.news.fatal = fmt.Errorf("group %q: %w", g.config.Group, cause)
	}
	signal(g.rejoin)
}

// dropPartitions stops reading and committing at once. The caller holds mu.
func (g *GroupConsumer) dropPartitions() {
	lost := sortedPartitions(g.consumer.Assignment())
	g.consumer.Unassign(lost...)
	clear(g.owned)
	if g.news.revocation != nil {
		close(g.news.revocation.done)
	}
	g.stable, g.news.revocation, g.news.arrival = false, nil, nil
	g.news.lost = append(g.news.lost, lost...)
	g.interrupt()
}
