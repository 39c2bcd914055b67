package rules

import "time"

// Limits of one Shard, and of what is in it.
const (
	MaxGroups     = 5_000
	MaxShardBytes = 16 << 20

	// maxMembers also counts ids that were handed out and not yet used.
	maxMembers = 1_000
	// maxMemberBytes bounds the subscriptions and assignments of all a group's members.
	maxMemberBytes = 4 << 20
	maxProtocols   = 16
	// maxNameBytes bounds an instance id, a protocol type and a protocol name, and a consumer's member id and rack.
	maxNameBytes = 255

	// maxSubscriptions bounds the sum of the topics that each consumer reads, and so an assignor's work.
	maxSubscriptions = 200_000
	// maxRegexes bounds the different regular expressions of one group.
	maxRegexes = 32

	// maxOffsets also bounds the partitions that a consumerGroup reads.
	maxOffsets             = 20_000
	MaxOffsetMetadataBytes = 4096
	// maxCommitMetadataBytes keeps the largest commit within one batch.
	maxCommitMetadataBytes = 1 << 20
	// maxTransactions bounds those that hold offsets in one group. Together they may hold maxOffsets.
	maxTransactions = 1_000
	// pendingHeadroomBytes lets transactions move the offsets that exist, also in a full Shard.
	pendingHeadroomBytes = 4 << 20
	// An ending is kept for once to twice endingTime, unless a Shard has more than maxEndings.
	endingTime = 5 * time.Minute
	maxEndings = 20_000

	minSessionTimeout = 500 * time.Millisecond
	maxSessionTimeout = 30 * time.Minute
	// minRebalanceTime keeps a wait for a static member, which repeats, from spinning.
	minRebalanceTime = 500 * time.Millisecond
	// A group that reads more than largeGroupPartitions gets new targets at most once in
	// retargetPause, so that a wave of joins does not keep the Shard's other groups waiting.
	largeGroupPartitions = 1_000
	retargetPause        = time.Second
	// emptyGroupTime is how long a group with neither members nor offsets is kept.
	emptyGroupTime = 10 * time.Minute
)

// What each thing is taken to cost in memory, beside the texts that are counted.
const (
	memberOverheadBytes   = 256
	protocolOverheadBytes = 48
	offsetOverheadBytes   = 192
	consumerOverheadBytes = 512
	topicOverheadBytes    = 16
	// slotBytes is for a partition in a target, and for its holding.
	slotBytes                = 96
	invitationBytes          = 384
	transactionOverheadBytes = 384
)
