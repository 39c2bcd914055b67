package rules

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// The limits of one Shard. docs/limits.md states them.
const (
	MaxIDs = 20_000
	// MaxOpen also counts the transactions that are ending.
	MaxOpen = 2_000
	// maxParticipants counts the partitions and groups of all transactions.
	maxParticipants = 100_000
	maxHeld         = 5_000
)

// The limits of one transactional id.
const (
	MaxPartitions = 4_096
	MaxGroups     = 64
	maxHeldPerID  = 64
	maxOwed       = 4
)

const (
	// IDRetention is how long an unused id is kept.
	IDRetention = 7 * 24 * time.Hour
	// crowdedRetention applies at MaxIDs. Some programs take a new id for each transaction.
	crowdedRetention = time.Hour
	// debtTime is how long a marker waits for an absent topic to come back.
	debtTime = 24 * time.Hour
	// HoldTime is how long a request waits for the markers of the transaction before it.
	HoldTime = 3 * time.Second
	// settleTime is how long the record that says "complete" waits for the next to make it needless.
	settleTime = 200 * time.Millisecond
)

// makeRoomForID forgets the longest unused id, if the Shard is full.
func (s *Shard) makeRoomForID() error {
	if len(s.ids) < MaxIDs {
		return nil
	}
	if h := s.longestIdle(); h != nil && s.now.Sub(h.updatedAt) >= crowdedRetention {
		s.forget(h)
		return nil
	}
	return errcode.Errorf(errcode.TransactionLimit, "this coordinator partition has %d transactional ids that were used in the last hour, which is the limit; reuse ids", MaxIDs)
}

// checkRoom says why h's open transaction cannot have these participants.
func (s *Shard) checkRoom(h *holder, participants []codec.Participant) error {
	groups := countGroups(participants)
	switch {
	case len(participants)-groups > MaxPartitions || groups > MaxGroups:
		return errcode.Errorf(errcode.TransactionLimit, "a transaction may have up to %d partitions and %d groups; split the work", MaxPartitions, MaxGroups)
	case s.busy[h.name] == nil && len(s.busy) >= MaxOpen:
		return errcode.Errorf(errcode.TransactionLimit, "this coordinator partition has %d open transactions, which is the limit; end some", MaxOpen)
	case s.participants+len(participants)-len(h.open) > maxParticipants:
		return errcode.Errorf(errcode.TransactionLimit, "the transactions of this coordinator partition would have more than %d partitions and groups together; end some", maxParticipants)
	}
	return nil
}

func countGroups(participants []codec.Participant) (groups int) {
	for _, p := range participants {
		if p.Group != "" {
			groups++
		}
	}
	return groups
}
