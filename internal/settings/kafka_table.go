package settings

import (
	"math"

	"github.com/echolog/echolog/codec"
)

// Config is one of Kafka's topic configs. docs/topic-configs.md has the same table, which a test checks.
type Config struct {
	Name string
	// Setting is the one that puts the config in force. Without one, the config is only reported back.
	Setting string
	// BrokerName is the broker config that holds the default in Kafka, if there is one.
	BrokerName string
	// Note says what the config does here, or why it does nothing.
	Note string
	// Refusal says which values could harm somebody if they were ignored, and why.
	Refusal string
	// Unlisted configs are described only once they are set. Kafka 4 has dropped them, or hides them.
	Unlisted bool

	syntax syntax
	// fallback is the default of a config that has no Setting.
	fallback string
	refuses  func(value string) bool
}

// Type returns the type of the config's values.
func (c *Config) Type() Type { return c.syntax.valueType }

const (
	timestampBefore     = "message.timestamp.before.max.ms"
	timestampAfter      = "message.timestamp.after.max.ms"
	timestampDifference = "message.timestamp.difference.max.ms"

	notCompressed = "Batches keep the compression that their producer chose."
	alwaysSynced  = "Every write is synced before it is acknowledged."
	ownIndex      = "The broker sizes its indexes by itself."
	notTiered     = "Kafka too ignores it without remote storage."
	notThrottled  = "A broker's throttle rate applies to every move, whichever replicas are listed."
)

func isTrue(value string) bool { return value == "true" }

// Configs has every topic config of Kafka 2.8 to 4.4, in order of name. Where their ranges differ, it has the widest.
var Configs = []Config{
	{Name: "cleanup.policy", Setting: Cleanup, BrokerName: "log.cleanup.policy", syntax: policyList,
		Note: "Retention, compaction, both, or with an empty list neither."},
	{Name: "compression.gzip.level", BrokerName: "compression.gzip.level", syntax: gzipLevel, fallback: "-1", Note: notCompressed},
	{Name: "compression.lz4.level", BrokerName: "compression.lz4.level", syntax: integer(Int, 1, 17), fallback: "9", Note: notCompressed},
	{Name: "compression.type", BrokerName: "compression.type", syntax: oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"),
		fallback: "producer", Note: notCompressed},
	{Name: "compression.zstd.level", BrokerName: "compression.zstd.level", syntax: integer(Int, -131072, 22), fallback: "3", Note: notCompressed},
	{Name: "delete.retention.ms", Setting: TombstoneTime, BrokerName: "log.cleaner.delete.retention.ms", syntax: longFrom(0),
		Note: "How long a tombstone stays after compaction has removed its values."},
	{Name: "errors.deadletterqueue.group.enable", syntax: boolean, fallback: "false", Note: "It concerns share groups, and there are none."},
	{Name: "file.delete.delay.ms", BrokerName: "log.segment.delete.delay.ms", syntax: longFrom(0), fallback: "60000",
		Note: "No read depends on how long a removed file stays."},
	{Name: "flush.messages", BrokerName: "log.flush.interval.messages", syntax: longFrom(1), fallback: largestLong, Note: alwaysSynced},
	{Name: "flush.ms", BrokerName: "log.flush.interval.ms", syntax: longFrom(0), fallback: largestLong, Note: alwaysSynced},
	{Name: "follower.replication.throttled.replicas", syntax: replicaList, Note: notThrottled},
	{Name: "index.interval.bytes", BrokerName: "log.index.interval.bytes", syntax: intFrom(0), fallback: "4096", Note: ownIndex},
	{Name: "internal.segment.bytes", Unlisted: true, syntax: intFrom(math.MinInt32), Note: "It is for Kafka's own tests."},
	{Name: "leader.replication.throttled.replicas", syntax: replicaList, Note: notThrottled},
	{Name: "local.retention.bytes", BrokerName: "log.local.retention.bytes", syntax: longFrom(-2), fallback: "-2", Note: notTiered},
	{Name: "local.retention.ms", BrokerName: "log.local.retention.ms", syntax: longFrom(-2), fallback: "-2", Note: notTiered},
	{Name: "max.compaction.lag.ms", Setting: MaxCompactionLag, BrokerName: "log.cleaner.max.compaction.lag.ms", syntax: longFrom(1),
		Note: "The age of a record at which its segment is closed and compacted."},
	{Name: "max.decompressed.message.bytes", BrokerName: "max.decompressed.message.bytes", syntax: integer(Int, 1, 2147483639), fallback: "2147483639",
		Note:    "No batch may inflate to more than 64 MiB anyway.",
		Refusal: "Below 64 MiB, consumers would get larger records than they were promised.",
		refuses: func(value string) bool { return countFromKafka(value) < codec.MaxBatchBytes }},
	{Name: "max.message.bytes", Setting: MaxBatchBytes, BrokerName: "message.max.bytes", syntax: intFrom(0),
		Note: "The largest batch, as sent. More than 64 MiB acts as 64 MiB."},
	{Name: "message.downconversion.enable", Unlisted: true, syntax: boolean, Note: "No client that needs an older format is served."},
	{Name: "message.format.version", Unlisted: true, syntax: formatVersion,
		Note:    "Batches have the format of Kafka 0.11 and later.",
		Refusal: "Below 0.11, the topic is meant for clients that could not read it.", refuses: oldFormatPattern.MatchString},
	{Name: timestampAfter, Setting: TimestampMaxAhead, BrokerName: "log.message.timestamp.after.max.ms", syntax: longFrom(0),
		Note: "How far a timestamp may be ahead of the leader's clock."},
	{Name: timestampBefore, Setting: TimestampMaxBehind, BrokerName: "log.message.timestamp.before.max.ms", syntax: longFrom(0),
		Note: "How far a timestamp may be behind the leader's clock."},
	{Name: timestampDifference, Unlisted: true, syntax: longFrom(0), Note: "Bounds timestamps on each side that has no bound of its own."},
	{Name: "message.timestamp.type", Setting: TimestampType, BrokerName: "log.message.timestamp.type", syntax: oneOf("CreateTime", "LogAppendTime"),
		Note: "Whether records have the producer's time or the leader's."},
	{Name: "min.cleanable.dirty.ratio", BrokerName: "log.cleaner.min.cleanable.ratio", syntax: ratio, fallback: "0.5",
		Note: "Compaction runs once a third of the log is new, or sooner by age."},
	{Name: "min.compaction.lag.ms", Setting: MinCompactionLag, BrokerName: "log.cleaner.min.compaction.lag.ms", syntax: longFrom(0),
		Note: "How long compaction leaves a record alone."},
	{Name: "min.insync.replicas", Setting: MinISR, BrokerName: "min.insync.replicas", syntax: intFrom(1),
		Note: "The replicas that must be in sync to write. More than there are acts as all."},
	{Name: "preallocate", BrokerName: "log.preallocate", syntax: boolean, fallback: "false", Note: "The broker allocates its files by itself."},
	{Name: "remote.copy.lag.bytes", BrokerName: "log.remote.copy.lag.bytes", syntax: longFrom(-1), fallback: "-1", Note: notTiered},
	{Name: "remote.copy.lag.ms", BrokerName: "log.remote.copy.lag.ms", syntax: longFrom(-1), fallback: "0", Note: notTiered},
	{Name: "remote.log.copy.disable", syntax: boolean, fallback: "false", Note: notTiered},
	{Name: "remote.log.delete.on.disable", syntax: boolean, fallback: "false", Note: notTiered},
	{Name: "remote.storage.enable", syntax: boolean, fallback: "false", Note: "All records are on the brokers' disks.",
		Refusal: "With true, a retention that was meant for remote storage would fill the disks.", refuses: isTrue},
	{Name: "retention.bytes", Setting: RetentionBytes, BrokerName: "log.retention.bytes", syntax: longFrom(math.MinInt64),
		Note: "The size to which retention cuts each partition."},
	{Name: "retention.ms", Setting: RetentionTime, BrokerName: "log.retention.ms", syntax: longFrom(-1),
		Note: "How long retention keeps a record, by the broker's clock."},
	{Name: "segment.bytes", Setting: SegmentBytes, BrokerName: "log.segment.bytes", syntax: intFrom(14),
		Note: "The size at which a segment is closed. It acts as 1 KiB at least and 1 GiB at most."},
	{Name: "segment.index.bytes", BrokerName: "log.index.size.max.bytes", syntax: intFrom(4), fallback: "10485760", Note: ownIndex},
	{Name: "segment.jitter.ms", BrokerName: "log.roll.jitter.ms", syntax: longFrom(0), fallback: "0", Note: "Closing a segment is cheap, so it is not spread out."},
	{Name: "segment.ms", Setting: SegmentTime, BrokerName: "log.roll.ms", syntax: longFrom(1), Note: "The age at which a segment is closed."},
	{Name: "unclean.leader.election.enable", BrokerName: "unclean.leader.election.enable", syntax: boolean, fallback: "false",
		Note:    "No election loses committed records.",
		Refusal: "With true, a partition that is expected to come back by itself would wait for echolog topic recover.", refuses: isTrue},
}
