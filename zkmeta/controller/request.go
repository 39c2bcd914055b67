package controller

import (
	"cmp"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	maxClusterPartitions = 20_000
	maxReplicas          = 16
	producerIDBlock      = 1000
)

func (e Requested) applyTo(c *Controller) {
	if !c.admit(e.ID) {
		return
	}
	answer := Answer{ID: e.ID}
	c.moves.due = true // A request may change the level, a min-isr or a topic that moves.
	switch r := e.Request; {
	case r.CreateTopic != nil:
		answer.Reply.Topic, answer.Err = c.createTopic(*r.CreateTopic)
	case r.AlterTopic != nil:
		answer.Reply.Topic, answer.Err = c.alterTopic(*r.AlterTopic)
	case r.DeleteTopic != nil:
		answer.Err = c.deleteTopic(*r.DeleteTopic)
	case r.Recover != nil:
		if answer.Err = c.startRecovery(e.ID, *r.Recover); answer.Err == nil {
			return
		}
	case r.Move != nil:
		answer.Err = c.requestMoves(*r.Move)
	case r.Directive != nil:
		answer.Reply.Forget, answer.Err = c.changeDirectives(*r.Directive)
	case r.Removed != nil:
		c.noteRemoved(*r.Removed)
	case r.Upgrade:
		answer.Reply.Upgrade, answer.Err = c.upgrade()
	case r.ProducerIDs:
		answer.Reply.FirstProducerID, answer.Reply.ProducerIDCount = c.takeProducerIDs(), producerIDBlock
	default:
		answer.Err = errcode.Errorf(errcode.InvalidRequest, "the controller knows no such request: upgrade its broker")
	}
	c.answer(answer)
}

// takeProducerIDs starts no lower than the time in microseconds, so that ids
// stay new when the store is lost or restored from a backup.
func (c *Controller) takeProducerIDs() int64 {
	first := max(c.nextProducerID, c.now.UnixMicro())
	c.nextProducerID = first + producerIDBlock
	c.writes.producerIDs = true
	return first
}

func (c *Controller) findTopic(name string) (*topic, error) {
	if err := naming.CheckTopic(name); err != nil {
		return nil, err
	}
	t := c.names[name]
	if t == nil {
		return nil, errcode.Errorf(errcode.UnknownTopic, `there is no topic %q: "echolog topic list" shows those that exist`, name)
	}
	return t, nil
}

func (c *Controller) createTopic(r codec.CreateTopicRequest) (codec.TopicMetadata, error) {
	if t := c.names[r.Name]; t != nil && t.record.ID == r.ID {
		return t.snapshot().Metadata(), nil
	}
	partitions, replicas := cmp.Or(r.Partitions, 1), cmp.Or(r.Replicas, c.defaultReplicas)
	if r.Replicas == 0 && naming.IsInternal(r.Name) {
		replicas = c.internalReplicas()
	}
	if len(r.Assignment) > 0 {
		partitions, replicas = int32(len(r.Assignment)), int32(len(r.Assignment[0]))
	}
	if err := cmp.Or(c.checkIdentity(r), c.checkPartitions(r.Name, 0, partitions), c.checkAssignment(r.Assignment, partitions, replicas), c.checkReplicas(replicas)); err != nil {
		return codec.TopicMetadata{}, err
	}
	values, err := c.changeSettings(settings.Defaults(replicas), replicas, r.Settings, nil, r.Configs)
	if err != nil {
		return codec.TopicMetadata{}, err
	}
	created := &tree.Topic{Name: r.Name, ID: r.ID, Settings: values, Partitions: c.newStates(nil, partitions, replicas, 0, r.Assignment)}
	if !r.ValidateOnly {
		t := c.addTopic(tree.TopicRecord{ID: r.ID, Name: r.Name, Settings: values})
		for _, state := range created.Partitions {
			c.growTopic(t, state)
		}
	}
	return created.Metadata(), nil
}

func (c *Controller) changeSettings(current settings.Values, replicas int32, set map[string]string, reset []string, configs []codec.ConfigChange) (settings.Values, error) {
	values, err := settings.Apply(current, replicas, set, reset)
	if err == nil {
		values, err = settings.ApplyConfigs(values, replicas, configs)
	}
	// A rebuild may have found settings of level 2 a moment before it raises the level.
	if err == nil {
		values, err = values.At(max(c.level(), current.Level()))
	}
	return values, err
}

func (c *Controller) checkIdentity(r codec.CreateTopicRequest) error {
	switch {
	case c.names[r.Name] != nil:
		return errcode.Errorf(errcode.TopicExists, "there is already a topic %q: use it, choose another name, or delete it first", r.Name)
	case c.topics[r.ID] != nil || r.ID == codec.TopicID{}:
		return errcode.Errorf(errcode.InvalidRequest, "the topic id %s is not free: create the topic with a new id", r.ID)
	}
	return naming.CheckTopic(r.Name)
}

func (c *Controller) checkPartitions(name string, current, wanted int32) error {
	switch {
	case wanted < 1 || wanted > tree.MaxTopicPartitions:
		return errcode.Errorf(errcode.InvalidPartitions, "a topic has 1 to %d partitions, not %d", tree.MaxTopicPartitions, wanted)
	case wanted < current:
		return errcode.Errorf(errcode.InvalidPartitions, "topic %q has %d partitions and cannot go down to %d: copy it to a new topic with fewer", name, current, wanted)
	// Groups and transactions must work in a full cluster too.
	case c.partitionCount+int(wanted-current) > maxClusterPartitions && !naming.IsInternal(name):
		return errcode.Errorf(errcode.InvalidPartitions, "the cluster has %d partitions, and %d more would pass its limit of %d: ask for fewer, or delete a topic",
			c.partitionCount, wanted-current, maxClusterPartitions)
	}
	return nil
}

func (c *Controller) checkReplicas(replicas int32) error {
	switch {
	case replicas < 1 || replicas > maxReplicas:
		return errcode.Errorf(errcode.InvalidReplicas, "a partition has 1 to %d replicas, not %d", maxReplicas, replicas)
	case int(replicas) > len(c.live):
		return errcode.Errorf(errcode.InvalidReplicas, "%d replicas need %d brokers, and the cluster has %d running: start more brokers, or ask for fewer replicas",
			replicas, replicas, len(c.live))
	case int(replicas) > len(c.openBrokers()):
		return errcode.Errorf(errcode.InvalidReplicas, `%d replicas need %d brokers, and only %d are not drained: start more brokers, ask for fewer replicas, or see "echolog cluster drain --undo"`,
			replicas, replicas, len(c.openBrokers()))
	}
	return nil
}

// newStates places new partitions. They need no election, since every log holds an empty checkpoint.
func (c *Controller) newStates(t *topic, count, replicas, leaderEpoch int32, assignment [][]int32) []tree.PartitionState {
	placer := c.newPlacer(t)
	states := make([]tree.PartitionState, count)
	for i := range states {
		var assigned []int32
		if len(assignment) > 0 {
			assigned = slices.Clone(assignment[i])
		} else {
			assigned = placer.place(replicas)
		}
		isr := c.liveReplicas(assigned)
		states[i] = tree.PartitionState{Replicas: assigned, Leader: isr[0], LeaderEpoch: leaderEpoch, ISR: isr, Elected: emptyLog}
	}
	return states
}

func (c *Controller) alterTopic(r codec.AlterTopicRequest) (codec.TopicMetadata, error) {
	t, err := c.findTopic(r.Name)
	if err != nil {
		return codec.TopicMetadata{}, err
	}
	altered, replicas, current := t.snapshot(), t.replicaCount(), t.record.Partitions
	if altered.Settings, err = c.changeSettings(t.record.Settings, max(replicas, t.record.Settings.MinISR), r.Settings, r.Reset, r.Configs); err != nil {
		return codec.TopicMetadata{}, err
	}
	wanted := cmp.Or(r.Partitions, current)
	// A move to fewer replicas lowers min-isr only when it is done, and a repeat of the present value is no change.
	if altered.Settings.MinISR != t.record.Settings.MinISR || wanted != current {
		if err := t.checkMinISR(altered.Settings.MinISR); err != nil {
			return codec.TopicMetadata{}, err
		}
	}
	sameCleanup := altered.Settings.Compact == t.record.Settings.Compact && altered.Settings.Deletes() == t.record.Settings.Deletes()
	if naming.IsInternalAt(c.level(), r.Name) && (wanted != current || !sameCleanup || len(r.Configs) > 0) {
		return codec.TopicMetadata{}, errcode.Errorf(errcode.InvalidTopic, "coordinators would lose their state if the partition count or cleanup of %s changed", r.Name)
	}
	if wanted != current {
		leaderEpoch, err := t.firstEpoch()
		if err := cmp.Or(c.checkPartitions(r.Name, current, wanted), err, c.checkAssignment(r.Assignment, wanted-current, replicas), c.checkReplicas(replicas)); err != nil {
			return codec.TopicMetadata{}, err
		}
		altered.Partitions = append(altered.Partitions, c.newStates(t, wanted-current, replicas, leaderEpoch, r.Assignment)...)
	}
	if r.ValidateOnly {
		return altered.Metadata(), nil
	}
	if altered.Settings != t.record.Settings {
		t.record.Settings = altered.Settings
		c.writes.touchTopic(t)
	}
	for _, state := range altered.Partitions[current:] {
		c.growTopic(t, state)
	}
	return altered.Metadata(), nil
}

// deleteTopic keeps the id until every broker that had a replica has removed
// its files. That record is the only thing on which a broker deletes a log.
func (c *Controller) deleteTopic(r codec.DeleteTopicRequest) error {
	t, err := c.findTopic(r.Name)
	switch {
	case r.ID != codec.TopicID{} && (t == nil || t.record.ID != r.ID):
		return nil
	case err != nil:
		return err
	case r.Name == naming.OffsetsTopic:
		return errcode.Errorf(errcode.InvalidTopic, `%s holds every group's offsets and cannot be deleted: use "echolog group delete"`, r.Name)
	case naming.IsInternalAt(c.level(), r.Name):
		return errcode.Errorf(errcode.InvalidTopic, `%s holds every transaction's outcome and cannot be deleted: use "echolog transaction abort"`, r.Name)
	}
	var brokers []int32
	if len(t.record.Reassigned) > 0 || slices.ContainsFunc(t.partitions, func(p *partition) bool { return p.state.Generation > 0 }) {
		// After a rebuild, nobody knows all former replicas, which may still have files.
		for _, member := range c.live {
			brokers = append(brokers, member.ID)
		}
	}
	for _, p := range t.partitions {
		brokers = append(brokers, p.state.Replicas...)
		for _, former := range p.state.Former {
			brokers = append(brokers, former.ID)
		}
		p.election = nil
		c.abandonRecovery(p, errcode.Errorf(errcode.UnknownTopic, "topic %q was deleted meanwhile", r.Name))
	}
	for _, page := range t.pages {
		c.writes.garbage = append(c.writes.garbage, page.statesPath, page.checkpointsPath)
	}
	slices.Sort(brokers)
	c.partitionCount -= len(t.partitions)
	t.record.RemoveFrom, t.partitions, t.pages = slices.Clone(slices.Compact(brokers)), nil, nil
	delete(c.names, r.Name)
	c.updateDeleted(t)
	return nil
}

func (c *Controller) noteRemoved(r codec.RemovedTopics) {
	for _, id := range r.Topics {
		if t := c.topics[id]; t != nil && slices.Contains(t.record.RemoveFrom, r.Broker) {
			t.record.RemoveFrom = slices.DeleteFunc(t.record.RemoveFrom, func(broker int32) bool { return broker == r.Broker })
			c.updateDeleted(t)
		}
	}
}

func (c *Controller) updateDeleted(t *topic) {
	if len(t.record.RemoveFrom) == 0 {
		delete(c.topics, t.record.ID)
	}
	c.writes.touchTopic(t)
}

func (t *topic) snapshot() *tree.Topic {
	states := make([]tree.PartitionState, len(t.partitions))
	for i, p := range t.partitions {
		states[i] = p.state
	}
	return &tree.Topic{Name: t.record.Name, ID: t.record.ID, Settings: t.record.Settings, Partitions: states}
}

// replicaCount looks at all partitions, since a rebuild may know the replicas of only some.
func (t *topic) replicaCount() int32 {
	count := 0
	for _, p := range t.partitions {
		count = max(count, len(p.state.Wanted()))
	}
	return int32(count)
}
