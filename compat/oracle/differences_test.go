package oracle

// Patterns that several signs share.
const (
	anything = `.*`
	words    = `".+"`
	item     = `\{.*\}`
	absent   = `absent`
	whole    = ``
	// code is the error of a reply, or of anything in it.
	code    = `(.*/)?ErrorCode`
	message = `(.*/)?ErrorMessage`
	// inPartition begins a field of one partition, and inConfig one of a config.
	inPartition = `(Groups/[^/]+/)?Topics/[^/]+/Partitions/[^/]+/`
	inConfig    = `(Topics|Resources)/[^/]+/Configs/`
	configAPIs  = `CreateTopics | DescribeConfigs`
	inCodec     = `(, in \w+)?`
)

// differences is the one list of what EchoLog does otherwise than Kafka.
var differences = []difference{
	{
		heading: "Writing",
		subject: "Durability",
		kafka:   "acknowledges what is in the page cache",
		here:    "`acks=1` means synced on the leader. `acks=all` means synced on the in-sync replicas and checkpointed",
		reason:  "an acknowledged record survives a power cut",
	},
	{
		subject: "Full disk",
		kafka:   "takes the log directory offline",
		here:    "refuses writes with `KAFKA_STORAGE_ERROR`, which is retriable",
		reason:  "reads and trims go on, and writing resumes once there is room",
	},
	{
		subject: "Quotas",
		kafka:   "also has them by address, on request time and on topic changes. A throttled fetch comes back empty",
		here:    "[on bytes and connections](quotas.md), by user and client id. A throttled fetch waits",
		reason:  "shares of memory and of processor time hold back the rest, with nothing to set",
		signs:   []*sign{shows("AlterClientQuotas", "a share of request time", code, "NONE", "INVALID_REQUEST")},
	},
	{
		subject: "Timeouts in requests",
		kafka:   "ends a produce at its timeout, and answers an admin request with a timeout of 0 at once",
		here:    "a produce has the broker's [own bound](limits.md#requests), and a timeout of 0 waits for the result",
		reason:  "the reply tells what happened",
	},
	{
		subject: "Compressed batches",
		kafka:   "a batch may inflate to 2 GiB",
		here:    "to 16 MiB, or `max.message.bytes` if that is more",
		reason:  "a consumer has to hold it inflated",
		signs:   []*sign{shows("Produce", "a batch that inflates to 17 MiB", code, "NONE", "MESSAGE_TOO_LARGE")},
	},
	{
		subject: "Batches that no client sends",
		kafka:   "takes gaps in a batch's offsets, unassigned attributes, a delete horizon, a producer id below -1 or without an epoch, bytes after the batch, compressed records of the wrong length, and several compressed streams in one batch. It refuses a first offset other than 0",
		here:    "`INVALID_RECORD` for those. The first offset may be anything",
		reason:  "some consumer would fail on them or misread them. The leader overwrites the first offset",
		signs: []*sign{
			shows("Produce", "(a gap in the offsets|a delete horizon|an unassigned attribute|a producer id (of -2|without an epoch))"+inCodec, code, "NONE", "INVALID_RECORD"),
			shows("Produce", `a record (longer than its batch|shorter than its fields), in \w+`, code, "NONE", "INVALID_RECORD"),
			shows("Produce", "bytes after the batch | two streams of .*", code, "NONE", "INVALID_RECORD"),
			shows("Produce", "a first offset of 9"+inCodec, code, "INVALID_RECORD", "NONE"),
		},
	},
	{
		subject: "A producer that the partition does not know, in mid-sequence",
		kafka:   "takes its batch",
		here:    "`NOT_LEADER_OR_FOLLOWER` once, and takes the retry. See [guarantees](guarantees.md#a-forgotten-producer)",
		reason:  "the batch may have overtaken an earlier one. A retry is always the oldest",
		signs: []*sign{
			shows("Produce", "an unknown producer in mid-sequence.* | the next batch, in the new topic", code, "NONE", "NOT_LEADER_FOR_PARTITION"),
		},
	},
	{
		subject: "Duplicate batches",
		kafka:   "knows a producer's last 5. The reply gives the batch's largest timestamp as its append time",
		here:    "knows the last 32. The reply has an append time only on a `LogAppendTime` topic",
		reason:  "the native client has more batches in flight, and a duplicate gets the reply of its original",
		signs: []*sign{
			shows("Produce", "the sixth batch from the end again", code, "OUT_OF_ORDER_SEQUENCE_NUMBER", "NONE"),
			shows("Produce", "the .* again | its retry", inPartition+"LogAppendTime", `t0\+1`, "-1"),
		},
	},
	{
		subject: "Timestamps before 1970",
		kafka:   "gives their batch a largest timestamp of -1",
		here:    "keeps the true one",
		reason:  "the header agrees with its records",
		signs:   []*sign{shows("Fetch", "batches with odd timestamps", inPartition+"RecordBatches/3/MaxTimestamp", "-1", "-5000")},
	},
	{
		subject: "Produce 0 to 2",
		kafka:   "advertises them, and closes the connection",
		here:    "advertises them, and answers `UNSUPPORTED_VERSION`",
		reason:  "librdkafka compresses only if they are advertised, and the error tells the user why",
		signs:   []*sign{shows("Produce", ".* at an old version | a request that names nothing | bytes after the request", whole, "closed", item).at(0, 2)},
	},
	{
		subject: "Produce 13 with an empty topic id",
		kafka:   "`UNKNOWN_TOPIC_ID`",
		here:    "closes the connection",
		reason:  "a Java producer sends that for a while after the feature level is raised. It cannot match a reply to its batch, but retries after a close",
		signs:   []*sign{shows("Produce", "an empty name and id", whole, ".*UNKNOWN_TOPIC_ID.*", "closed").at(13, 13)},
	},
	{
		subject: "`compression.type` of a topic",
		kafka:   "compresses each batch anew",
		here:    "is reported back, and batches stay as their producer sent them",
		reason:  "consumers read either, and the broker need not rewrite batches",
		signs:   []*sign{shows("Fetch", "a plain batch in a gzip topic", inPartition+"RecordBatches/0/Attributes", "1", "0")},
	},

	{
		heading: "Reading",
		subject: "The size of a fetch's reply",
		kafka:   "up to 55 MiB, filled in the order of the request. It may end with part of a batch. Only the first batch may pass a limit",
		here:    "up to 4 MiB of whole batches, starting at a random partition. Each partition's first batch may pass that partition's limit. A wait ends after 30 s",
		reason:  "memory is bounded, and no partition starves",
		signs: []*sign{
			shows("Fetch", "a reply holds over 4 MiB | a full reply always starts with the first partition", whole, "true", "false"),
			shows("Fetch", ".* and a half .*", inPartition+`RecordBatches/\d`, `\{Fault:"cut short".*`, absent),
			shows("Fetch", "[01] bytes of each partition", "Topics/[^/]+/Partitions/1/RecordBatches/0", absent, item),
		},
	},
	{
		subject: "`OFFSET_OUT_OF_RANGE` in a fetch",
		kafka:   "gives -1 for the log's start and end",
		here:    "gives the real ones",
		reason:  "they show how far off the consumer is",
		signs: []*sign{shows(
			"Fetch", "(after a trim to 4, )?from offset .* | an error ends a wait | the last fetched epoch ends earlier | open a session | errors are told again",
			inPartition+"(HighWatermark|LastStableOffset|LogStartOffset)", "-1", `\d+`,
		)},
	},
	{
		subject: "Fetch sessions",
		kafka:   "belong to the broker, and remember the names of topics",
		here:    "belong to their connection. By id, a deleted topic is always `UNKNOWN_TOPIC_ID`",
		reason:  "no client can touch another's session, and none outlives its client",
		signs: []*sign{
			shows("Fetch", "a session on another connection", code, "NONE", "FETCH_SESSION_ID_NOT_FOUND"),
			shows("Fetch", "a session's topic is (deleted|created again)", code, "UNKNOWN_TOPIC_OR_PARTITION|INCONSISTENT_TOPIC_ID", "UNKNOWN_TOPIC_ID").at(13, 99),
		},
	},
	{
		subject: "A fetch's replica id and last fetched epoch",
		kafka:   "treats the client as a follower",
		here:    "are ignored",
		reason:  "followers have a protocol of their own",
		signs: []*sign{
			shows("Fetch", "replica id 7", code, "NOT_LEADER_FOR_PARTITION", "NONE"),
			shows("Fetch", "the last fetched epoch ends earlier", code, "NONE", "OFFSET_OUT_OF_RANGE"),
			shows("Fetch", "the last fetched epoch is unknown", code, "OFFSET_OUT_OF_RANGE", "NONE"),
			shows("Fetch", "a fetch past the end of the former epoch", inPartition+"DivergingEpoch/(Epoch|EndOffset)", "0|2", "-1").onThreeNodes(),
		},
	},
	{
		subject: "Fetching from a follower",
		kafka:   "works from Fetch 11 on",
		here:    "only for a consumer that states the follower's rack. Any other gets `NOT_LEADER_OR_FOLLOWER`",
		reason:  "no other is sent to a follower, so its metadata is out of date",
		signs: []*sign{
			shows("Fetch", "a fetch from a follower", code, "NONE", "NOT_LEADER_FOR_PARTITION").at(11, 99).onThreeNodes(),
			shows("Fetch", "a fetch from a follower", "Brokers/<replica 0>", absent, item).onThreeNodes(),
		},
	},
	{
		subject: "The largest timestamp of a log that is trimmed to its end",
		kafka:   "names a trimmed record",
		here:    "none",
		reason:  "that record cannot be read",
		signs:   []*sign{shows("ListOffsets", "timestamp -3 in a log trimmed to its end", inPartition+"(Timestamp|Offset|LeaderEpoch)", `t0\+9|[01]`, "-1")},
	},

	{
		subject: "What is left of a batch after compaction",
		kafka:   "counts time from its first remaining record, and is sent even if it has none",
		here:    "keeps its first timestamp. Up to Fetch 10 and outside a fetch session, a batch with no records is left out, so a client's position may stay before the end until the next record",
		reason:  "the records read the same. kafka-python 2.0 and kafka-go crash on empty batches",
		signs: []*sign{
			shows("Fetch", "the first batch has no records", whole, "true", "false").at(4, 10),
			shows("Fetch", "a compacted log", inPartition+"RecordBatches/0/FirstTimestamp", `t0\+2`, `t0\+0`),
		},
	},

	{
		heading: "Topics",
		subject: "Creating a topic by using it",
		kafka:   "on by default. The first reply says `UNKNOWN_TOPIC_OR_PARTITION`",
		here:    "only with `echolog serve --auto-create-topics`. The first reply has the topic",
		reason:  "a typo should not make a topic",
		signs: []*sign{
			shows("Metadata", "the request that creates a topic", code, "UNKNOWN_TOPIC_OR_PARTITION", "NONE"),
			shows("DescribeConfigs", "a broker's configs", inConfig+"auto.create.topics.enable/Source", "5", "4"),
		},
	},
	{
		subject: "A reassignment with a partition that is refused",
		kafka:   "moves the others",
		here:    "moves none, and gives the others `INVALID_REPLICA_ASSIGNMENT` with the reason",
		reason:  "half of a plan can leave a cluster worse off than none",
		signs: []*sign{
			shows("AlterPartitionAssignments", "a good move beside a bad one", code, "NONE", "INVALID_REPLICA_ASSIGNMENT"),
		},
	},
	{
		subject: "An empty list of assignments in CreatePartitions",
		kafka:   "`INVALID_REPLICA_ASSIGNMENT`",
		here:    "counts as none",
		reason:  "a client that sends one has chosen no replicas",
		signs: []*sign{
			shows("CreatePartitions", "an empty list of assignments", code, "INVALID_REPLICA_ASSIGNMENT", "NONE"),
		},
	},
	{
		subject: "Defaults of a topic",
		kafka:   "`segment.bytes` 1 GiB, `segment.ms` 7 days, `max.message.bytes` 1 MiB, `message.timestamp.after.max.ms` 1 hour, `min.insync.replicas` 1, and one replica",
		here:    "256 MiB, 1 day, 16 MiB, no bound, the lesser of 2 and the replicas, and up to three replicas",
		reason:  "a topic has the same defaults through both protocols",
		signs: []*sign{
			shows(configAPIs, anything, inConfig+"segment.bytes/Value", `"1073741824"`, `"268435456"`),
			shows(configAPIs, anything, inConfig+"segment.ms/Value", `"604800000"`, `"86400000"`),
			shows(configAPIs, anything, inConfig+"max.message.bytes/Value", `"1048588"`, `"16777216"`),
			shows(configAPIs, anything, inConfig+"message.timestamp.after.max.ms/Value", `"3600000"`, `"9223372036854775807"`),
			shows(configAPIs, anything, inConfig+"min.insync.replicas/Source", "3", "5"),
			shows("CreateTopics", "a topic of three replicas", inConfig+"min.insync.replicas/Value", `"1"`, `"2"`).onThreeNodes(),
			shows("CreateTopics", "the default number of replicas", "Topics/u/ReplicationFactor", "1", "3").onThreeNodes(),
			shows("Produce", "a batch of 2 MiB, by default", code, "MESSAGE_TOO_LARGE", "NONE"),
			shows("Produce", "a day ahead, by default", code, "INVALID_TIMESTAMP", "NONE"),
		},
	},
	{
		subject: "Topic configs that are refused",
		kafka:   "takes `unclean.leader.election.enable=true` and a small `max.decompressed.message.bytes`",
		here:    "`INVALID_CONFIG`, with the reason",
		reason:  "they would have no effect, and their user relies on one",
		signs: []*sign{
			shows("IncrementalAlterConfigs", "unclean.leader.election.enable=true | max.decompressed.message.bytes=(1|1048576)", code, "NONE", "INVALID_CONFIG"),
		},
	},
	{
		subject: "Topic configs of Kafka 2 and 3",
		kafka:   "refuses `message.format.version`, `message.downconversion.enable`, `message.timestamp.difference.max.ms`, and `segment.bytes` under 1 MiB",
		here:    "takes them",
		reason:  "a topic exported from those releases applies as it is",
		signs: []*sign{shows(
			"IncrementalAlterConfigs", "message.(format.version=3.0-IV1|downconversion.enable=true|timestamp.difference.max.ms=\\d+) | segment.bytes=1024",
			code, "INVALID_CONFIG", "NONE",
		)},
	},
	{
		subject: "Retention by time",
		kafka:   "goes by the records' timestamps",
		here:    "goes by the broker's clock",
		reason:  "a producer's wrong clock neither deletes records nor keeps them",
	},
	{
		subject: "DeleteRecords on a compacted topic",
		kafka:   "`POLICY_VIOLATION`",
		here:    "trims it",
		reason:  "`echolog topic trim` does too",
		signs:   []*sign{shows("DeleteRecords", "a compacted topic", code, "POLICY_VIOLATION", "NONE")},
	},
	{
		subject: "Configs of brokers and groups",
		kafka:   "has hundreds, and many can be changed",
		here:    "a few, which are read-only",
		reason:  "they are the flags of `echolog serve`",
		signs: []*sign{
			shows("DescribeConfigs", "a broker's configs | a group's configs", inConfig+"[^/]+/ReadOnly", "false", "true"),
			shows("DescribeConfigs", "the defaults of all brokers", inConfig+"min.insync.replicas", item, absent),
			shows("IncrementalAlterConfigs | AlterConfigs", "a (broker|group)'s config", code, "NONE", "INVALID_REQUEST"),
		},
	},

	{
		heading: "Brokers that are down",
		subject: "A stopped broker",
		kafka:   "stays registered as fenced, and gets replicas of new topics. Metadata 0 hides it, with `REPLICA_NOT_AVAILABLE`",
		here:    "is not listed, and a new topic has at most as many replicas as brokers run. It stays in lists of replicas",
		reason:  "a broker's registration ends with its ZooKeeper session",
		signs: []*sign{
			shows("DescribeCluster", "stopped brokers too", "Brokers/<replica 0>", item, absent).onThreeNodes(),
			shows("CreateTopics", "three replicas on two running nodes", code, "NONE", "INVALID_REPLICATION_FACTOR").onThreeNodes(),
			shows("Metadata", "a replica is offline", code, "REPLICA_NOT_AVAILABLE", "NONE").at(0, 0).onThreeNodes(),
			shows("Metadata", "an offline partition", inPartition+"Replicas", "null", `\[<replica 0>\]`).at(0, 0).onThreeNodes(),
		},
	},
	{
		subject: "A partition without a leader",
		kafka:   "gets a new leader epoch, and lists its eligible leaders",
		here:    "keeps its epoch, and lists none",
		reason:  "an epoch begins with its leader, and only the controller needs to know who may be next",
		signs: []*sign{
			shows("DescribeTopicPartitions", "an offline partition", inPartition+"(EligibleLeaderReplicas|LastKnownELR)", `\[<replica 0>\]`, `\[\]`).onThreeNodes(),
			shows("Metadata | DescribeTopicPartitions", "an offline partition", inPartition+"LeaderEpoch", "1", "0").onThreeNodes(),
			shows("Metadata", "the partition is back", inPartition+"LeaderEpoch", "2", "1").onThreeNodes(),
			shows("Produce | Fetch", "a .* an offline partition", inPartition+"CurrentLeader/LeaderEpoch", "1", "-1").onThreeNodes(),
		},
	},
	{
		subject: "Elections",
		kafka:   "elects the preferred leader every 5 minutes or on request, and an unclean one on request",
		here:    "leadership returns within seconds, and ElectLeaders waits for that. An unclean election is refused",
		reason:  "`echolog topic recover` holds one, and first shows what would be lost",
	},

	{
		heading: "Groups",
		subject: "Expiry of committed offsets",
		kafka:   "after 7 days",
		here:    "[likewise](groups.md#expiry-of-offsets), but by default never in a cluster from the first release",
		reason:  "an upgrade must not make a group lose its place",
	},
	{
		subject: "A group's name",
		kafka:   "may be anything, and even empty in a commit",
		here:    "`INVALID_GROUP_ID` unless it has 1 to 255 bytes of printable UTF-8, with no space at either end",
		reason:  "names go into logs, metrics and terminals",
		signs: []*sign{
			shows("JoinGroup", "a group name (with a space at its end|with a line break|of 300 bytes)", code, "NONE|MEMBER_ID_REQUIRED", "INVALID_GROUP_ID"),
			shows("FindCoordinator", "an empty name | a name of 300 bytes", code, "NONE", "INVALID_GROUP_ID"),
			shows("DescribeGroups", "a blank name", code, "NONE|GROUP_ID_NOT_FOUND", "INVALID_GROUP_ID"),
			shows("OffsetCommit | OffsetFetch", "a commit without a group | the offsets of no group", code, "NONE", "INVALID_GROUP_ID"),
		},
	},
	{
		subject: "Timing of groups",
		kafka:   "a classic session lasts 6 s at least, and a new group waits 3 s for more members",
		here:    "500 ms at least, and no wait",
		reason:  "a group starts and fails over as fast as its members ask",
	},
	{
		subject: "A negative committed offset",
		kafka:   "reads back as it is",
		here:    "removes the commit, and reads back as -1",
		reason:  "clients take any negative offset for none",
		signs:   []*sign{shows("OffsetFetch", "after offset -7", inPartition+"Offset", "-7", "-1")},
	},
	{
		subject: "A committed leader epoch that the partition never had",
		kafka:   "reads back as it is",
		here:    "reads back as -1",
		reason:  "it is from a deleted topic of the same name, and would stall a Java consumer",
		signs:   []*sign{shows("OffsetFetch", "after leader epoch 9", inPartition+"LeaderEpoch", "9", "-1")},
	},
	{
		subject: "An empty instance id",
		kafka:   "makes a static member",
		here:    "counts as none",
		reason:  "it does in the native protocol, which shares the groups",
		signs:   []*sign{shows("JoinGroup", "an empty instance id", code, "NONE", "MEMBER_ID_REQUIRED")},
	},
	{
		subject: "A static consumer that repeats its join",
		kafka:   "`UNRELEASED_INSTANCE_ID`",
		here:    "is let in, if its member id is the same",
		reason:  "a lost reply should not be fatal",
		signs:   []*sign{shows("ConsumerGroupHeartbeat", "the same static join again", code, "UNRELEASED_INSTANCE_ID", "NONE")},
	},
	{
		subject: "A subscription by pattern",
		kafka:   "is resolved in the background, in an epoch of its own",
		here:    "is resolved within the heartbeat",
		reason:  "the member gets its partitions one heartbeat sooner",
		signs:   []*sign{shows("ConsumerGroupDescribe", "a subscription by pattern", "Groups/g/(Assignment|Members/chosen-a/Member)?Epoch", "3", "2")},
	},
	{
		subject: "A classic group whose assignments have user data",
		kafka:   "cannot move to the `consumer` protocol while it has members",
		here:    "can, if its assignor is a standard one",
		reason:  "librdkafka's and EchoLog's own clients send such data",
		signs:   []*sign{shows("ConsumerGroupHeartbeat", "a consumer joins classic members with user data", code, "GROUP_ID_NOT_FOUND", "NONE")},
	},
	{
		subject: "`__consumer_offsets`",
		kafka:   "is a topic of 50 partitions that an admin may create, change and delete",
		here:    "has 6 partitions and a record format of its own, and belongs to the brokers",
		reason:  "the groups depend on it",
		signs:   []*sign{shows("CreateTopics", "the offsets topic", code, "TOPIC_ALREADY_EXISTS", "INVALID_TOPIC_EXCEPTION")},
	},

	{
		heading: "Transactions",
		subject: "A request that meets the end of the last transaction",
		kafka:   "gets `CONCURRENT_TRANSACTIONS`, and the client tries again",
		here:    "waits for the markers, and gets that error only after 3 s",
		reason:  "a client's pause is longer than the wait",
		signs:   []*sign{shows("InitProducerID", "a successor meets an open transaction", code, "CONCURRENT_TRANSACTIONS", "NONE")},
	},
	{
		subject: "Markers",
		kafka:   "have a key and a value",
		here:    "also have a header, `txn`, which clients pass over",
		reason:  "it numbers the transaction, so that a late marker cannot end the next one",
		signs:   []*sign{shows("Fetch", anything, inPartition+`RecordBatches/\d+/Records/0/Headers/0`, absent, `\{Key:"txn" .*`)},
	},
	{
		subject: "The transactional id in Produce",
		kafka:   "must be that of the batch's producer id",
		here:    "must be there. The batch is verified by its producer id and epoch",
		reason:  "a producer id leads to its coordinator, and to one transactional id",
		signs:   []*sign{shows("Produce", "another producer id | an unknown transactional id", code, "INVALID_PRODUCER_ID_MAPPING", "INVALID_PRODUCER_EPOCH | INVALID_TXN_STATE | TRANSACTION_ABORTABLE")},
	},
	{
		subject: "Names in a transaction",
		kafka:   "takes a transactional id of any length, and adds a group with an empty name",
		here:    "holds both to the rule for group names: 1 to 255 printable bytes, with no space at either end",
		reason:  "memory is bounded, and names show in logs and commands",
		signs: []*sign{
			shows("InitProducerID", "a transactional id of 300 bytes", code, "NONE", "INVALID_REQUEST"),
			shows("AddOffsetsToTxn", "a group with an empty name", code, "NONE", "INVALID_GROUP_ID"),
		},
	},
	{
		subject: "Too many transactions, ids or partitions",
		kafka:   "has no limit",
		here:    "`POLICY_VIOLATION` past the [limits](limits.md)",
		reason:  "the coordinator's memory is bounded",
	},
	{
		subject: "A transaction's groups",
		kafka:   "show in DescribeTransactions as partitions of `__consumer_offsets`",
		here:    "show only in `echolog transaction describe`",
		reason:  "a [group itself](groups.md#offsets-in-a-transaction) takes part, and that topic has no markers",
		signs:   []*sign{shows("DescribeTransactions", "a transaction with offsets", "TransactionStates/x/Topics/__consumer_offsets", item, absent)},
	},
	{
		subject: "A producer's last timestamp",
		kafka:   "is that of its last record",
		here:    "is the broker's time of its last write",
		reason:  "a producer's clock says nothing of how long its transaction has hung",
		signs:   []*sign{shows("DescribeProducers", anything, inPartition+"ActiveProducers/[^/]+/LastTimestamp", `t0\+\d`, "<now>")},
	},
	{
		subject: "WriteTxnMarkers, as from `kafka-transactions abort`",
		kafka:   "writes any marker",
		here:    "only aborts, and only a transaction that its coordinator does not know. For a live one, use `echolog transaction abort`",
		reason:  "a marker in one partition would tear a live transaction",
		signs: []*sign{
			shows("WriteTxnMarkers", "a partition without the transaction | abort a live transaction", code, "NONE", "INVALID_TXN_STATE"),
			shows("WriteTxnMarkers", "commit a live transaction", code, "NONE", "INVALID_REQUEST"),
		},
	},
	{
		subject: "AddPartitionsToTxn 4 and 5",
		kafka:   "has them, for its brokers among themselves",
		here:    "ends at version 3, the last that clients send",
		reason:  "brokers verify writes over the [peer protocol](peer-protocol.md)",
		signs:   []*sign{shows("ApiVersions", anything, "ApiKeys/24/MaxVersion", "5", "3")},
	},

	{
		heading: "The protocol",
		subject: "APIs and features",
		kafka:   "has more",
		here:    "those [above](#apis). The only features are `group.version` and `transaction.version`",
		reason:  "see [what is missing](#what-is-missing)",
		signs: []*sign{
			shows("ApiVersions", anything, `ApiKeys/\d+`, item, absent),
			shows("ApiVersions", anything, `(Supported|Finalized)Features/(metadata|kraft|share|streams|eligible.leader.replicas).version`, item, absent),
			shows("ApiVersions", anything, `FinalizedFeaturesEpoch`, `\d+`, `\d+`),
		},
	},
	{
		subject: "Versions that Kafka 4 dropped",
		kafka:   "closes the connection. Kafka 3.9 served them, but OffsetCommit 0 and OffsetFetch 0 only from ZooKeeper, and in DescribeConfigs 0 it marks nothing as a default",
		here:    "serves those that are advertised, with the same offsets and configs as later versions",
		reason:  "sarama and other clients still send them",
		signs: []*sign{
			shows("ApiVersions", anything, `ApiKeys/(8|9|19|20|32|35)/MinVersion`, "[12]", "0"),
			shows("DescribeConfigs", anything, inConfig+"[^/]+/IsDefault", "false", "true").at(0, 0),
			shows("DescribeConfigs", "all configs | an empty list of names", inConfig+"message.(format.version|downconversion.enable|timestamp.difference.max.ms)", item, absent).at(0, 0),
			shows("DescribeConfigs", "all configs | an empty list of names", inConfig+"(errors.deadletterqueue.group.enable|max.decompressed.message.bytes|remote.copy.lag.(ms|bytes))", absent, item).at(0, 0),
			shows("DescribeConfigs", "a group's configs", code, "INVALID_REQUEST", "NONE").at(0, 0),
		},
	},
	{
		subject: "SASL",
		kafka:   "`ILLEGAL_SASL_STATE` on a listener without it",
		here:    "every listener has it. Without TLS, `PLAIN` and `OAUTHBEARER` get `UNSUPPORTED_SASL_MECHANISM`",
		reason:  "clients can begin to log in before they must, and no secret is asked for in plain text",
		signs:   []*sign{shows("SASLHandshake", "a SASL handshake", code, "ILLEGAL_SASL_STATE", "UNSUPPORTED_SASL_MECHANISM")},
	},
	{
		subject: "SCRAM for an unknown user",
		kafka:   "`SASL_AUTHENTICATION_FAILED` at the first message",
		here:    "at the second, as for a wrong password",
		reason:  "a stranger must not learn who exists",
		signs:   []*sign{shows("SASLAuthenticate", "SCRAM for an unknown user", whole, "SASL_AUTHENTICATION_FAILED", "NONE").whenSecured()},
	},
	{
		subject: "Both SCRAM mechanisms of a user in one request",
		kafka:   "`DUPLICATE_RESOURCE`",
		here:    "both are changed, in one step",
		reason:  "no mechanism is left with the old password",
		signs:   []*sign{shows("AlterUserSCRAMCredentials", "both mechanisms at once", code, "DUPLICATE_RESOURCE", "NONE").whenSecured()},
	},
	{
		subject: "The client's software name and version",
		kafka:   "`INVALID_REQUEST` unless they are letters, digits, dots and dashes",
		here:    "may be anything",
		reason:  "nothing depends on them",
		signs:   []*sign{shows("ApiVersions", ".* software .*", code, "INVALID_REQUEST", "NONE")},
	},
	{
		subject: "A group or a committed partition that a request names twice",
		kafka:   "is answered twice",
		here:    "is answered once",
		reason:  "a short request must not ask for a long reply many times",
		signs: []*sign{
			shows("DescribeGroups | ConsumerGroupDescribe | OffsetFetch", "one group twice", "Groups/g again", item, absent),
			shows("OffsetFetch", "one partition twice", ".*/Partitions/0 again", item, absent),
		},
	},
	{
		subject: "A partition that a write names twice",
		kafka:   "keeps the last entry, and drops the first without a word",
		here:    "acts on both, and answers both",
		reason:  "no batch is dropped silently",
		signs: []*sign{
			shows("Produce", "one partition twice", ".*/Partitions/1 again", absent, item),
			shows("DeleteRecords", "one partition twice", "Topics/t again", absent, item),
			shows("OffsetCommit", "one partition twice", ".*/Partitions/0 again", absent, item).at(0, 1),
		},
	},
	{
		subject: "Nonsense in a request",
		kafka:   "reports an unknown topic before bad `acks`, leaves out a topic without partitions in OffsetFetch 0, finds an end for leader epoch -2, and closes the connection at an ACL with an unknown part",
		here:    "reports the `acks`, answers the topic with no partitions, finds none, and answers `SECURITY_DISABLED`",
		reason:  "no client depends on either answer",
		signs: []*sign{
			shows("Produce", "acks=2 to an unknown topic", code, "UNKNOWN_TOPIC_(ID|OR_PARTITION)", "INVALID_REQUIRED_ACKS"),
			shows("OffsetFetch", "a topic without partitions", "Topics/a", absent, item).at(0, 0),
			shows("DescribeACLs | CreateACLs | DeleteACLs", "an unknown resource type", whole, "closed", ".*SECURITY_DISABLED.*"),
			shows("OffsetForLeaderEpoch", "the end of epoch -2 .*", inPartition+"(LeaderEpoch|EndOffset)", "-2|0|2", "-1"),
		},
	},
	{
		subject: "An ACL whose principal is no user, or whose host is a name",
		kafka:   "is stored, and never matches",
		here:    "`INVALID_REQUEST`",
		reason:  "such a deny would only seem to protect",
		signs:   []*sign{shows("CreateACLs", "a principal that is no user | a host's name", code, "NONE", "INVALID_REQUEST").whenSecured()},
	},
	{
		subject: "Too many partitions",
		kafka:   "`POLICY_VIOLATION`",
		here:    "`INVALID_PARTITIONS`",
		reason:  "it is a [limit](limits.md#records-and-topics), and no policy",
		signs:   []*sign{shows("CreateTopics", "(10001|2147483647) partitions", code, "POLICY_VIOLATION", "INVALID_PARTITIONS")},
	},
	{
		subject: "Input that Kafka does not check",
		kafka:   "fails with `UNKNOWN_SERVER_ERROR`",
		here:    "a bad batch or topic name gets the error that fits. A negative limit of a fetch counts as 0, and an unknown isolation level is ignored",
		reason:  "an unknown error tells the user nothing",
		signs: []*sign{
			shows("Produce", "(an unknown compression|a gap in the offsets|records cut short|garbage for records)"+inCodec, code,
				"UNKNOWN_SERVER_ERROR", "UNSUPPORTED_COMPRESSION_TYPE|INVALID_RECORD|CORRUPT_MESSAGE"),
			shows("Fetch | ListOffsets", "isolation level 2 | -1 bytes (in all|of each partition)", code, "UNKNOWN_SERVER_ERROR", "NONE"),
			shows("DescribeTopicPartitions", "a bad name", code, "UNKNOWN_SERVER_ERROR", "INVALID_TOPIC_EXCEPTION"),
			shows("DescribeConfigs", "a broker's loggers", code, "UNKNOWN_SERVER_ERROR", "NONE").at(0, 0),
			shows("Metadata", "neither name nor id", code, "UNKNOWN_SERVER_ERROR", "NONE"),
			shows("Metadata", "neither name nor id", `Brokers/1|ClusterID|ControllerID|Topics/\(nameless\)`, `absent|null|-1|\{ErrorCode:UNKNOWN_SERVER_ERROR.*`, anything).at(12, 12),
		},
	},
	{
		subject: "Messages",
		kafka:   "has its own words, often none beside an error, and sometimes `NONE` or an empty one beside success",
		here:    "has its own words beside each error, and in the documentation of configs",
		reason:  "they name the cause and the remedy",
		signs: []*sign{
			shows(anything, anything, message, words, words),
			shows("Produce | DeleteGroups | FindCoordinator | CreatePartitions | DescribeConfigs | DescribeProducers", anything, message, `null|""`, words),
			shows("ConsumerGroupHeartbeat", "at a node that is not the coordinator", message, "null", words).onThreeNodes(),
			shows("DescribeUserSCRAMCredentials", "without the right", message, "null", words).whenSecured(),
			shows("FindCoordinator", anything, message, `"NONE"|""`, "null"),
			shows("DescribeConfigs", "documentation", inConfig+"[^/]+/Documentation", words, words),
		},
	},
}
