package rules

import (
	"time"

	"github.com/echolog/echolog/codec"
)

// Ticket pairs a reply with its request. The driver picks it; 0 is no request.
type Ticket uint64

// Event is a *Catalog, or one of the types below.
type Event interface{ apply(*Shard, Ticket) }

type (
	// Join carries in Unique a text that no other Join has had, for a new member's id.
	Join struct {
		codec.JoinGroupRequest
		Unique string
	}
	// Sync asks for a member's share, and from the leader brings all shares.
	Sync codec.SyncGroupRequest
	// Heartbeat keeps a member's session alive.
	Heartbeat codec.GroupMember
	// Leave removes a member. A static one may be named by its instance id alone.
	Leave codec.GroupMember
	// ConsumerHeartbeat is the one request of a member in the consumer protocol.
	ConsumerHeartbeat struct {
		codec.ConsumerHeartbeatRequest
		// Unwritable, if set, is why a write would fail now. It refuses a heartbeat that may need one.
		Unwritable error
	}
	// Commit has offsets whose partitions exist, each with its TopicID set.
	Commit codec.CommitOffsetsRequest
	// CommitInTransaction is a Commit that waits for the producer's transaction of this Number.
	CommitInTransaction struct {
		Commit
		Producer codec.Producer
		Number   int64
	}
	// EndOffsets promotes or drops the offsets that a transaction holds in a group.
	EndOffsets struct {
		Group string
		codec.Marker
	}
	// Delete removes a group that has no members, with its offsets.
	Delete codec.GroupRequest
	// DeleteOffsets removes the offsets that it names, but not in topics that a member reads.
	DeleteOffsets codec.DeleteOffsetsRequest
	// ExpireOffsets removes the offsets that have been out of use for this long.
	ExpireOffsets time.Duration
	// DropTopics removes all offsets in topics that were deleted.
	DropTopics []codec.TopicID
	// Resume follows the last Restore, and starts every timeout afresh.
	Resume struct{}
	// Tick lets time pass. It is due at WakeAt.
	Tick struct{}
)

// Effects are what the driver must do after a step.
type Effects struct {
	Writes  []Write
	Replies []Reply
	Notices []Notice
}

// Write is a run of records that must be stored all or not at all.
type Write []Record

// Reply answers one request. Of the fields after Err, the one for its event is set.
type Reply struct {
	Ticket Ticket
	// Prompt replies promise nothing durable, and need not wait for writes.
	Prompt   bool
	Err      error
	Join     codec.JoinGroupReply
	Sync     codec.SyncGroupReply
	Consumer codec.ConsumerHeartbeatReply
	Deleted  codec.DeleteOffsetsReply
	Expired  []Expiry
}
