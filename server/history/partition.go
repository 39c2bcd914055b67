package history

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

// electing begins the reason of a partition that is only between leaders.
const electing = "electing a leader, since "

// change is one partition in two views.
type change struct {
	former, topic *zkmeta.Topic
	index         int
}

func (c change) id() codec.PartitionID {
	return codec.PartitionID{Topic: c.topic.ID, Index: int32(c.index)}
}

func (c change) states() (before, after *tree.PartitionState) {
	return &c.former.Partitions[c.index], &c.topic.Partitions[c.index]
}

// vacancy is why a partition has no leader.
type vacancy struct {
	formerLeader int32
	cause        string
	// offline says that the election has failed at least once.
	offline bool
}

func (h *History) notePartition(c change) {
	h.noteLeader(c)
	h.noteISR(c)
	h.noteMove(c)
}

func (h *History) noteLeader(c change) {
	before, after := c.states()
	if after.Leader == before.Leader && after.LeaderEpoch == before.LeaderEpoch && after.Offline == before.Offline {
		return
	}
	v, vacant := h.leaderless[c.id()]
	if !vacant {
		v = vacancy{formerLeader: before.Leader.ID, cause: h.causeOfElection(before, after), offline: isStuck(before)}
	}
	if after.Leader.ID == codec.NoBroker {
		if isStuck(after) && !v.offline {
			v.offline = true
			h.digest.add(c, leadership, event{level: slog.LevelError, message: "partitions are offline; see: echolog cluster status", detail: after.Offline})
		}
		h.leaderless[c.id()] = v
		return
	}
	delete(h.leaderless, c.id())
	if v.offline || v.formerLeader == codec.NoBroker {
		h.digest.add(c, leadership, event{message: "partitions are online", facts: facts{{"leader", after.Leader.ID}}})
		return
	}
	h.digest.add(c, leadership, event{message: "leaders elected", facts: facts{{"leader", after.Leader.ID}, {"was", v.formerLeader}}, cause: v.cause})
}

func isStuck(state *tree.PartitionState) bool {
	return state.Leader.ID == codec.NoBroker && !strings.HasPrefix(state.Offline, electing)
}

// causeOfElection has the controller's word, unless the view that had it was skipped.
func (h *History) causeOfElection(before, after *tree.PartitionState) string {
	for _, state := range []*tree.PartitionState{before, after} {
		if cause, stated := strings.CutPrefix(state.Offline, electing); stated {
			return cause
		}
	}
	if h.view.Brokers[before.Leader.ID].Member != before.Leader {
		return fmt.Sprintf("broker %d left", before.Leader.ID)
	}
	return fmt.Sprintf("broker %d gave way", before.Leader.ID)
}

func (h *History) noteISR(c change) {
	before, after := c.states()
	for _, member := range before.ISR {
		if after.InSync(member.ID) || !slices.Contains(after.Replicas, member.ID) {
			continue
		}
		cause := "it trails its leader, or is stopping"
		if h.view.Brokers[member.ID].Member != member {
			cause = "its broker left"
		}
		h.digest.add(c, aspect(member.ID), event{level: slog.LevelWarn, message: "a replica left the ISR", facts: facts{{"replica", member.ID}}, cause: cause})
	}
	for _, member := range after.ISR {
		if !before.InSync(member.ID) {
			h.digest.add(c, aspect(member.ID), event{message: "a replica joined the ISR", facts: facts{{"replica", member.ID}}})
		}
	}
	// A lone replica that is down makes its partition offline, which says more.
	switch was, is := refusesWrites(c.former, before), refusesWrites(c.topic, after); {
	case is && !was:
		h.digest.add(c, writability, event{level: slog.LevelError, message: "partitions refuse writes, since fewer replicas are in sync than min-isr; see: echolog cluster status"})
	case was && !is:
		h.digest.add(c, writability, event{message: "partitions have min-isr replicas in sync again"})
	}
}

func refusesWrites(topic *zkmeta.Topic, state *tree.PartitionState) bool {
	return topic.Settings.MinISR > 1 && len(state.ISR) < int(topic.Settings.MinISR)
}

func (h *History) noteMove(c change) {
	before, after := c.states()
	note := func(message string, from, to []int32) {
		h.digest.add(c, placement, event{message: message, detail: fmt.Sprintf("from brokers %v to %v", from, to)})
	}
	switch was, is := before.Move, after.Move; {
	case was == nil && is == nil:
		// A short move may lie between two views.
		if len(before.Replicas) > 0 && !slices.Equal(before.Replicas, after.Replicas) {
			note("moves finished", before.Replicas, after.Replicas)
		}
	case is == nil && slices.Equal(after.Replicas, was.From):
		note("moves cancelled", was.From, after.Replicas)
	case is == nil:
		note("moves finished", was.From, after.Replicas)
	case slices.Equal(is.From, is.To): // Cancelled, which is logged when it is over.
	case was == nil || !slices.Equal(was.To, is.To):
		note("moves started", is.From, is.To)
	}
}
