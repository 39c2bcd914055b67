package rules

import (
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// state has Kafka's names.
func (h *holder) state() string {
	switch {
	case h.ending != nil && h.ending.marker.Commit:
		return "PrepareCommit"
	case h.ending != nil:
		return "PrepareAbort"
	case h.isOpen():
		return "Ongoing"
	}
	return [...]string{none: "Empty", committed: "CompleteCommit", aborted: "CompleteAbort"}[h.outcome]
}

// oldestStart is that of the transaction which state describes.
func (h *holder) oldestStart() time.Time {
	if h.ending != nil {
		return h.ending.startedAt
	}
	return h.startedAt
}

func (h *holder) summary() codec.TransactionDescription {
	return codec.TransactionDescription{
		TransactionRef: codec.TransactionRef{TransactionalID: h.name, Producer: h.producer},
		State:          h.state(), TimeoutMillis: int32(h.timeout.Milliseconds()), StartMillis: millisOf(h.oldestStart()),
	}
}

// Describe returns an id, and the participants that have yet to get its next marker.
func (s *Shard) Describe(name string) (codec.TransactionDescription, []codec.Participant, error) {
	switch h := s.ids[name]; {
	case h == nil:
		return codec.TransactionDescription{}, nil, errUnknownID(name)
	case h.ending != nil:
		return h.summary(), slices.Clone(h.ending.to), nil
	default:
		return h.summary(), slices.Clone(h.open), nil
	}
}

// List returns all ids by name, without their participants.
func (s *Shard) List() []codec.TransactionDescription {
	list := make([]codec.TransactionDescription, 0, len(s.ids))
	for _, h := range byName(s.ids) {
		list = append(list, h.summary())
	}
	return list
}

// Usage is what a Shard holds.
type Usage struct {
	// Open also counts the transactions that are ending.
	IDs, Open int
	// OldestStart is zero if none is open.
	OldestStart time.Time
}

// Usage returns what the Shard holds now.
func (s *Shard) Usage() Usage {
	usage := Usage{IDs: len(s.ids)}
	for _, h := range s.busy {
		if !h.isOpen() && h.ending == nil {
			continue
		}
		if usage.Open++; usage.Open == 1 || h.oldestStart().Before(usage.OldestStart) {
			usage.OldestStart = h.oldestStart()
		}
	}
	return usage
}
