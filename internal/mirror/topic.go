package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

// origin tells a source's topic from all others. Before Kafka 2.8 and feature level 2, it has no topic id.
type origin struct {
	cluster string
	topicID [16]byte
}

// String is the target's setting mirror-of.
func (o origin) String() string {
	if o.topicID == [16]byte{} {
		return url.QueryEscape(o.cluster) + "/"
	}
	return url.QueryEscape(o.cluster) + "/" + codec.TopicID(o.topicID).String()
}

// check refuses to add to a copy of another topic. An upgrade of the source may give a topic its id.
func (o origin) check(mirrorOf string) error {
	cluster, topicID, _ := strings.Cut(o.String(), "/")
	switch copiedCluster, copiedID, _ := strings.Cut(mirrorOf, "/"); {
	case cluster != copiedCluster:
		return refusef("on the target it mirrors another source, the cluster %s, and this is %s; %s", copiedCluster, cluster, startOver)
	case topicID != copiedID && topicID != "" && copiedID != "":
		return refusef("it was deleted and created again on the source; %s", startOver)
	}
	return nil
}

type topic struct {
	name       string
	origin     origin
	partitions []*partition
	// absent says that the source does not list the topic now.
	absent bool
	// wanted is nil until the source's configs are known, and applied until the target has them.
	wanted, applied *keptConfigs
	describedAt     time.Time

	// The target's topic has this id and mirror-of, and the first openPartitions of partitions.
	targetID       codec.TopicID
	mirrorOf       string
	openPartitions int

	busy    bool
	retry   trouble
	refusal error
}

func (t *topic) needsOpening() bool {
	return t.wanted != nil && (t.applied == nil || t.openPartitions < len(t.partitions) || !maps.Equal(t.wanted.values, t.applied.values))
}

func (t *topic) done() bool {
	return t.applied != nil && t.openPartitions == len(t.partitions) && !slices.ContainsFunc(t.partitions, func(p *partition) bool { return !p.done() })
}

// fail notes the failure of some work on a topic. The caller holds m.mu.
func (m *Mirror) fail(t *topic, work *trouble, err error) {
	if isRefusal(err) || !m.config.Follow && errors.Is(err, errcode.InvalidReplicas) {
		m.refuse(t, err)
	} else {
		work.note(err)
	}
	signal(m.changed)
}

func (m *Mirror) refuse(t *topic, err error) {
	if t.refusal != nil {
		return
	}
	t.refusal = fmt.Errorf("topic %s is refused: %w", t.name, err)
	for _, p := range t.partitions {
		p.suspend()
	}
	if m.config.Follow && !m.done() {
		m.config.Note(t.refusal.Error())
	}
	signal(m.changed)
}

func (m *Mirror) refusals() error {
	var all []error
	for _, name := range slices.Sorted(maps.Keys(m.topics)) {
		all = append(all, m.topics[name].refusal)
	}
	return errors.Join(all...)
}

// opening returns the task that gives the target a topic, with the source's partitions and settings.
func (m *Mirror) opening(t *topic) func(context.Context) {
	was := *t
	return func(ctx context.Context) {
		opened, err := m.open(ctx, &was)
		if err == nil {
			err = onTarget(m.target.Watch(ctx, t.name))
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if err != nil {
			m.fail(t, &t.retry, err)
			return
		}
		for _, note := range was.wanted.notes {
			if t.targetID != opened.ID || t.applied != nil && !slices.Contains(t.applied.notes, note) {
				m.config.Note(fmt.Sprintf("topic %s: %s", t.name, note))
			}
		}
		if t.targetID != opened.ID {
			m.progressedAt = time.Now()
			if len(opened.Partitions) > len(was.partitions) {
				m.config.Note(fmt.Sprintf("topic %s has %d partitions on the target and %d on the source, so producers that move will send keys elsewhere", t.name, len(opened.Partitions), len(was.partitions)))
			}
		}
		t.targetID, t.mirrorOf, t.openPartitions, t.applied = opened.ID, opened.Settings[settings.MirrorOf], len(was.partitions), was.wanted
		t.retry.note(nil)
	}
}

var errGoneFromTarget = refusef("it was deleted on the target; start the mirror again to copy it anew")

// open takes a copy of a topic, whose partitions it only counts.
func (m *Mirror) open(ctx context.Context, t *topic) (codec.TopicMetadata, error) {
	reply, err := m.target.Metadata(ctx, t.name)
	if err != nil || len(reply.Topics) != 1 {
		return codec.TopicMetadata{}, fmt.Errorf("the target does not describe the topic: %w", err)
	}
	found, count := reply.Topics[0], int32(len(t.partitions))
	set := map[string]string{settings.MirrorOf: t.origin.String()}
	maps.Copy(set, m.config.Settings)
	unknown := errors.Is(found.Err.Err(), errcode.UnknownTopic)
	switch {
	case found.Err != nil && !unknown:
		return found, onTarget(found.Err)
	case t.targetID != codec.TopicID{} && t.targetID != found.ID:
		return found, errGoneFromTarget
	case unknown:
		found, err = m.target.Create(ctx, codec.CreateTopicRequest{
			Name: t.name, ID: codec.NewTopicID(), Partitions: count, Replicas: m.config.Replicas, Settings: set, Configs: t.wanted.changesFrom(nil),
		})
		return found, onTarget(err)
	}
	mirrorOf := found.Settings[settings.MirrorOf]
	if mirrorOf != "" {
		if err := t.origin.check(mirrorOf); err != nil {
			return found, err
		}
		set[settings.MirrorOf] = mirrorOf
	}
	// One partition without a leader need not hold up the others of a topic that is ours.
	if err := m.checkUnwritten(ctx, &found); isRefusal(err) || err != nil && mirrorOf == "" {
		return found, err
	}
	found, err = m.target.Alter(ctx, codec.AlterTopicRequest{
		Name: t.name, Partitions: max(count, int32(len(found.Partitions))), Settings: set, Configs: t.wanted.changesFrom(t.applied),
	})
	return found, onTarget(err)
}

// checkUnwritten spares the settings of somebody else's topic. What guards its records is each append's own check.
func (m *Mirror) checkUnwritten(ctx context.Context, found *codec.TopicMetadata) error {
	if err := m.target.Watch(ctx, found.Name); err != nil {
		return onTarget(err)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2)
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(maxTasks)
	failures := make([]error, len(found.Partitions))
	for i := range failures {
		asking.Go(func() error {
			_, failures[i] = m.copiedEnd(ctx, found.Name, codec.PartitionID{Topic: found.ID, Index: int32(i)})
			return failures[i]
		})
	}
	err := asking.Wait()
	if i := slices.IndexFunc(failures, isRefusal); i >= 0 {
		return failures[i]
	}
	return err
}
