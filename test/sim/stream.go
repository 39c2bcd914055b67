package sim

import (
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/test/check"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	plainTopic     = "plain"
	retainedTopic  = "retained"
	compactedTopic = "compacted"
	offsetsTopic   = naming.OffsetsTopic
	// fragileTopic has min-isr 1, so the loss of one disk can cost it records.
	fragileTopic = "fragile"
)

// stream is one partition, and all that its clients saw of it.
type stream struct {
	topic    string
	id       codec.PartitionID
	history  check.History  // of the plain topic
	salvaged check.Salvaged // of the fragile one
	cleaned  check.Cleaned  // of the others
	// alsoRetained says that retention applies to the compacted topic too.
	alsoRetained bool
	// marked is what the replicas hold in the end, if transactions write here.
	marked []check.MarkedLog
	// acknowledgements counts records, or commits of the group.
	acknowledgements int
	// committedOffset is the end of what clients know to be committed.
	committedOffset int64
	// mayForgetProducers says that a replica's file of producers was damaged. If their batches
	// are gone or damaged too, it refuses them.
	mayForgetProducers bool
	// damaged says that some replica has lost batches, and kept others.
	damaged bool
	// holdersBeforeMove is the size of the ISR when the latest move began.
	holdersBeforeMove int
	// quietUntil is the end of a lull, in which its clients send nothing new.
	quietUntil time.Time
}

func (s *stream) String() string { return fmt.Sprint(s.topic, "/", s.id.Index) }

func (s *stream) quiet() bool { return time.Now().Before(s.quietUntil) }

// dir is where each replica keeps its files.
func (s *stream) dir() string { return fmt.Sprint(dataDir, "/topics/", s.id.Topic, "/", s.id.Index) }

func (s *stream) stateIn(topics map[string]*tree.Topic) tree.PartitionState {
	if topic := topics[s.topic]; topic != nil && topic.ID == s.id.Topic && int(s.id.Index) < len(topic.Partitions) {
		return topic.Partitions[s.id.Index]
	}
	return tree.PartitionState{Leader: codec.NoMember, LeaderEpoch: codec.NoEpoch}
}

func (s *stream) sent(producer string, entry check.Entry) {
	switch s.topic {
	case plainTopic:
		s.history.Sent(producer, entry.Value)
	case fragileTopic:
		s.salvaged.Sent(entry.Value)
	}
}

func (s *stream) acknowledged(entry check.Entry) {
	s.acknowledgements++
	s.committedOffset = max(s.committedOffset, entry.Offset+1)
	switch s.topic {
	case plainTopic:
		s.history.Acknowledged(entry.Value, entry.Offset)
	case fragileTopic:
		s.salvaged.Seen(entry.Value, entry.Offset)
	default:
		s.cleaned.Acknowledged(entry)
	}
}

func (s *stream) read(consumer string, entry check.Entry) {
	switch s.topic {
	case plainTopic:
		s.history.Read(consumer, entry.Value, entry.Offset)
	case fragileTopic:
		s.salvaged.Seen(entry.Value, entry.Offset)
	default:
		s.cleaned.Read(entry)
	}
}

func (s *stream) verify(logs []check.CleanedLog) error {
	switch s.topic {
	case offsetsTopic, naming.TransactionsTopic:
		return nil // Its coordinator's clients have checked what it holds.
	case ledgerPlain, ledgerRetained, ledgerCompacted:
		return nil // They are judged together.
	case retainedTopic:
		return s.cleaned.VerifyRetained(logs...)
	case compactedTopic:
		if s.alsoRetained {
			return s.cleaned.VerifyCompactedAndRetained(logs...)
		}
		return s.cleaned.VerifyCompacted(logs...)
	}
	whole := make([]check.Log, len(logs))
	for i, log := range logs {
		whole[i].Replica = log.Replica
		for _, entry := range log.Entries {
			whole[i].Records = append(whole[i].Records, check.Record{Offset: entry.Offset, Value: entry.Value})
		}
	}
	if s.topic == fragileTopic {
		return s.salvaged.Verify(whole...)
	}
	return s.history.Verify(whole...)
}
