package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

const (
	groupsInterval = 200 * time.Millisecond
	// repeatInterval is how often unchanged offsets are sent again, which shows that a group has moved.
	repeatInterval = 2 * time.Second
)

// group is one that has offsets in a topic which is copied.
type group struct {
	state string
	// round is the last in which the source told of the group.
	round int64
	// sent is what the target took at sentAt.
	sent   []codec.GroupOffset
	sentAt time.Time
	// onBoth says that it has run on the target, and has members on the source.
	onBoth bool
	// refusal is why its offsets cannot be copied.
	refusal error
}

func (m *Mirror) keepCopyingGroups(ctx context.Context) {
	for !m.config.Groups.isEmpty() {
		began := time.Now()
		_ = m.copyGroups(ctx) // It has told of any trouble, and the next round tries again.
		if !await(ctx, nil, groupsInterval+min(time.Since(began), repeatInterval)) {
			return
		}
	}
}

// copyGroupsOnce follows the last records, so that few offsets are ahead of them.
func (m *Mirror) copyGroupsOnce(ctx context.Context) error {
	for began := time.Now(); !m.config.Groups.isEmpty(); {
		err := m.copyGroups(ctx)
		if err == nil {
			break
		}
		if isRefusal(err) || m.config.Timeout > 0 && time.Since(began) > m.config.Timeout || !await(ctx, nil, groupsInterval) {
			return fmt.Errorf("the records are copied, but not all groups' offsets: %w", cmp.Or(ctx.Err(), err))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var refusals []error
	for _, name := range slices.Sorted(maps.Keys(m.groups)) {
		refusals = append(refusals, m.groups[name].refusal)
	}
	return errors.Join(refusals...)
}

// copyGroups is one round. It reads the groups' states before their offsets: those of
// a group that had no members by then are its last.
func (m *Mirror) copyGroups(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	active, err := m.source.groups(ctx, m.config.Groups.has)
	failure := onSource(err)
	var committing errgroup.Group
	committing.SetLimit(maxTasks)
	for _, stopped := range []bool{true, false} {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(active)), func(name string) bool { return active[name] == stopped })
		for chunk := range slices.Chunk(names, maxItemsPerRequest) {
			answers, err := m.source.committed(ctx, chunk, stopped)
			failure = cmp.Or(failure, onSource(err))
			for i := range answers {
				committing.Go(func() error { return m.copyGroup(ctx, &answers[i], stopped) })
			}
		}
	}
	failure = cmp.Or(failure, committing.Wait())

	m.mu.Lock()
	defer m.mu.Unlock()
	for name, g := range m.groups {
		switch {
		case g.round == m.round:
		case failure == nil:
			delete(m.groups, name)
		case g.state == codec.GroupReady:
			g.state = codec.GroupBehind // It may have run again.
		}
	}
	m.round++
	m.groupsTrouble.note(failure)
	return failure
}

func (m *Mirror) copyGroup(ctx context.Context, answer *kmsg.OffsetFetchResponseGroup, stopped bool) error {
	err := kerr.ErrorForCode(answer.ErrorCode)
	// A group that we may list but not describe has no offsets for us, and nor has a share group.
	if errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.GroupAuthorizationFailed) && m.config.Groups.all {
		return nil
	} else if err != nil {
		return onSource(fmt.Errorf("group %q: %w", answer.Group, err))
	}
	m.mu.Lock()
	offsets, whole := m.offsetsOf(answer)
	if len(offsets) == 0 && whole {
		m.mu.Unlock()
		return nil
	}
	g := m.groups[answer.Group]
	if g == nil {
		g = &group{state: codec.GroupActive}
		m.groups[answer.Group] = g
	}
	g.round = m.round
	// While a group is refused, its commits on the source are no reason to ask sooner.
	refused := g.state == codec.GroupMoved || g.refusal != nil
	due := len(offsets) > 0 && (time.Since(g.sentAt) > repeatInterval || !refused && !slices.Equal(offsets, g.sent))
	m.mu.Unlock()
	if !due && refused {
		return nil
	}
	for chunk := range slices.Chunk(offsets, maxItemsPerRequest) {
		if due && err == nil {
			err = m.target.Commit(ctx, codec.MirrorOffsetsRequest{Group: answer.Group, Offsets: chunk})
		}
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if due {
		g.sent, g.sentAt = offsets, time.Now()
	}
	return m.settle(answer.Group, g, stopped, whole, err)
}

// offsetsOf returns none that is ahead of the copied records, and whether they are all as on the source.
// The source's leader epochs mean nothing on the target.
func (m *Mirror) offsetsOf(answer *kmsg.OffsetFetchResponseGroup) (offsets []codec.GroupOffset, whole bool) {
	whole = true
	for _, committed := range answer.Topics {
		t := m.topics[committed.Topic]
		if t == nil {
			// The next survey may find it.
			whole = whole && (!m.config.Follow || !m.config.Topics.hasTopic(committed.Topic))
			continue
		}
		for _, c := range committed.Partitions {
			switch {
			case c.ErrorCode == 0 && c.Offset < 0:
			case c.ErrorCode != 0 || t.refusal != nil || c.Partition < 0 || int(c.Partition) >= len(t.partitions) || !t.partitions[c.Partition].verified():
				whole = false
			default:
				offset := min(c.Offset, t.partitions[c.Partition].copiedTo)
				whole = whole && offset == c.Offset
				offsets = append(offsets, codec.GroupOffset{
					Topic: t.name, TopicID: t.targetID, Partition: c.Partition, Offset: offset, LeaderEpoch: codec.NoEpoch, Metadata: orEmpty(c.Metadata),
				})
			}
		}
	}
	slices.SortFunc(offsets, func(a, b codec.GroupOffset) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return offsets, whole
}

// settle gives a group its state, after a commit that ended in err. It returns what is worth another try.
func (m *Mirror) settle(name string, g *group, stopped, whole bool, err error) error {
	state, noted := codec.GroupBehind, g.refusal != nil
	switch g.refusal = nil; {
	case errors.Is(err, errcode.GroupMoved):
		state, err = codec.GroupMoved, nil
	case !stopped:
		state = codec.GroupActive
	case whole && err == nil:
		state = codec.GroupReady
	}
	if err = onTarget(err); isRefusal(err) {
		if g.refusal, err = fmt.Errorf("group %q is refused: %w", name, err), nil; m.config.Follow && !noted {
			m.config.Note(g.refusal.Error())
		}
	} else if err != nil {
		g.sent = nil
	}
	if m.config.Follow && state != g.state && groupNews[state] != "" {
		m.config.Note(fmt.Sprintf("group %s %s", name, groupNews[state]))
	}
	onBoth := state == codec.GroupMoved && !stopped
	if onBoth && !g.onBoth {
		m.config.Note(fmt.Sprintf(`warning: group %s has members on the source, though it has run on the target, so it may handle records twice. `+
			`Stop it on the source, or else stop it on the target and run "echolog group delete" there`, name))
	}
	g.state, g.onBoth = state, onBoth
	return err
}

var groupNews = map[string]string{
	codec.GroupReady:  "has stopped on the source and its offsets are copied: it is ready to start on the target",
	codec.GroupActive: "runs on the source again",
	codec.GroupMoved:  "has moved to the target, so its offsets are no longer copied",
}
