// Code generated from kmsg by TestLayoutsAreGenerated. DO NOT EDIT.

package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// layouts holds the advertised versions of each request.
var layouts = map[kmsg.Key]layout{
	kmsg.Fetch: fields(
		through(14, i32), // ReplicaID
		i32,              // MaxWaitMillis
		i32,              // MinBytes
		i32,              // MaxBytes
		i8,               // IsolationLevel
		since(7, i32),    // SessionID
		since(7, i32),    // SessionEpoch
		rows( // Topics
			through(12, text),    // Topic
			since(13, fixed(16)), // TopicID
			rows( // Partitions
				i32,            // Partition
				since(9, i32),  // CurrentLeaderEpoch
				i64,            // FetchOffset
				since(12, i32), // LastFetchedEpoch
				since(5, i64),  // LogStartOffset
				i32,            // PartitionMaxBytes
			),
		),
		since(7, rows( // ForgottenTopics
			through(12, text),    // Topic
			since(13, fixed(16)), // TopicID
			list(i32),            // Partitions
		)),
		since(11, text), // Rack
	),
	kmsg.ListOffsets: fields(
		i32,          // ReplicaID
		since(2, i8), // IsolationLevel
		rows( // Topics
			text, // Topic
			rows( // Partitions
				i32,           // Partition
				since(4, i32), // CurrentLeaderEpoch
				i64,           // Timestamp
			),
		),
		since(10, i32), // TimeoutMillis
	),
	kmsg.Metadata: fields(
		rows( // Topics
			since(10, fixed(16)), // TopicID
			text,                 // Topic
		),
		since(4, i8),              // AllowAutoTopicCreation
		since(8, through(10, i8)), // IncludeClusterAuthorizedOperations
		since(8, i8),              // IncludeTopicAuthorizedOperations
	),
	kmsg.OffsetCommit: fields(
		text,                      // Group
		since(1, i32),             // Generation
		since(1, text),            // MemberID
		since(7, text),            // InstanceID
		since(2, through(4, i64)), // RetentionTimeMillis
		rows( // Topics
			through(9, text),     // Topic
			since(10, fixed(16)), // TopicID
			rows( // Partitions
				i32,                       // Partition
				i64,                       // Offset
				since(1, through(1, i64)), // Timestamp
				since(6, i32),             // LeaderEpoch
				text,                      // Metadata
			),
		),
	),
	kmsg.OffsetFetch: fields(
		through(7, text), // Group
		through(7, rows( // Topics
			text,      // Topic
			list(i32), // Partitions
		)),
		since(8, rows( // Groups
			text,           // Group
			since(9, text), // MemberID
			since(9, i32),  // MemberEpoch
			rows( // Topics
				through(9, text),     // Topic
				since(10, fixed(16)), // TopicID
				list(i32),            // Partitions
			),
		)),
		since(7, i8), // RequireStable
	),
	kmsg.FindCoordinator: fields(
		through(3, text),     // CoordinatorKey
		since(1, i8),         // CoordinatorType
		since(4, list(text)), // CoordinatorKeys
	),
	kmsg.JoinGroup: fields(
		text,           // Group
		i32,            // SessionTimeoutMillis
		since(1, i32),  // RebalanceTimeoutMillis
		text,           // MemberID
		since(5, text), // InstanceID
		text,           // ProtocolType
		rows( // Protocols
			text, // Name
			blob, // Metadata
		),
		since(8, text), // Reason
	),
	kmsg.Heartbeat: fields(
		text,           // Group
		i32,            // Generation
		text,           // MemberID
		since(3, text), // InstanceID
	),
	kmsg.LeaveGroup: fields(
		text,             // Group
		through(2, text), // MemberID
		since(3, rows( // Members
			text,           // MemberID
			text,           // InstanceID
			since(5, text), // Reason
		)),
	),
	kmsg.SyncGroup: fields(
		text,           // Group
		i32,            // Generation
		text,           // MemberID
		since(3, text), // InstanceID
		since(5, text), // ProtocolType
		since(5, text), // Protocol
		rows( // GroupAssignment
			text, // MemberID
			blob, // MemberAssignment
		),
	),
	kmsg.DescribeGroups: fields(
		list(text),   // Groups
		since(3, i8), // IncludeAuthorizedOperations
	),
	kmsg.ListGroups: fields(
		since(4, list(text)), // StatesFilter
		since(5, list(text)), // TypesFilter
	),
	kmsg.SASLHandshake: fields(
		text, // Mechanism
	),
	kmsg.ApiVersions: fields(
		since(3, text), // ClientSoftwareName
		since(3, text), // ClientSoftwareVersion
		since(5, text), // ClusterID
		since(5, i32),  // NodeID
	),
	kmsg.CreateTopics: fields(
		rows( // Topics
			text, // Topic
			i32,  // NumPartitions
			i16,  // ReplicationFactor
			rows( // ReplicaAssignment
				i32,       // Partition
				list(i32), // Replicas
			),
			rows( // Configs
				text, // Name
				text, // Value
			),
		),
		i32,          // TimeoutMillis
		since(1, i8), // ValidateOnly
	),
	kmsg.DeleteTopics: fields(
		through(5, list(text)), // TopicNames
		since(6, rows( // Topics
			text,      // Topic
			fixed(16), // TopicID
		)),
		i32, // TimeoutMillis
	),
	kmsg.DeleteRecords: fields(
		rows( // Topics
			text, // Topic
			rows( // Partitions
				i32, // Partition
				i64, // Offset
			),
		),
		i32, // TimeoutMillis
	),
	kmsg.InitProducerID: fields(
		text,          // TransactionalID
		i32,           // TransactionTimeoutMillis
		since(3, i64), // ProducerID
		since(3, i16), // ProducerEpoch
	),
	kmsg.OffsetForLeaderEpoch: fields(
		since(3, i32), // ReplicaID
		rows( // Topics
			text, // Topic
			rows( // Partitions
				i32, // Partition
				i32, // CurrentLeaderEpoch
				i32, // LeaderEpoch
			),
		),
	),
	kmsg.AddPartitionsToTxn: fields(
		text, // TransactionalID
		i64,  // ProducerID
		i16,  // ProducerEpoch
		rows( // Topics
			text,      // Topic
			list(i32), // Partitions
		),
	),
	kmsg.AddOffsetsToTxn: fields(
		text, // TransactionalID
		i64,  // ProducerID
		i16,  // ProducerEpoch
		text, // Group
	),
	kmsg.EndTxn: fields(
		text, // TransactionalID
		i64,  // ProducerID
		i16,  // ProducerEpoch
		i8,   // Commit
	),
	kmsg.WriteTxnMarkers: fields(
		rows( // Markers
			i64, // ProducerID
			i16, // ProducerEpoch
			i8,  // Committed
			rows( // Topics
				text,      // Topic
				list(i32), // Partitions
			),
			i32,          // CoordinatorEpoch
			since(2, i8), // TransactionVersion
		),
	),
	kmsg.TxnOffsetCommit: fields(
		text,           // TransactionalID
		text,           // Group
		i64,            // ProducerID
		i16,            // ProducerEpoch
		since(3, i32),  // Generation
		since(3, text), // MemberID
		since(3, text), // InstanceID
		rows( // Topics
			through(5, text),    // Topic
			since(6, fixed(16)), // TopicID
			rows( // Partitions
				i32,           // Partition
				i64,           // Offset
				since(2, i32), // LeaderEpoch
				text,          // Metadata
			),
		),
	),
	kmsg.DescribeACLs: fields(
		i8,   // ResourceType
		text, // ResourceName
		i8,   // ResourcePatternType
		text, // Principal
		text, // Host
		i8,   // Operation
		i8,   // PermissionType
	),
	kmsg.CreateACLs: fields(
		rows( // Creations
			i8,   // ResourceType
			text, // ResourceName
			i8,   // ResourcePatternType
			text, // Principal
			text, // Host
			i8,   // Operation
			i8,   // PermissionType
		),
	),
	kmsg.DeleteACLs: fields(
		rows( // Filters
			i8,   // ResourceType
			text, // ResourceName
			i8,   // ResourcePatternType
			text, // Principal
			text, // Host
			i8,   // Operation
			i8,   // PermissionType
		),
	),
	kmsg.DescribeConfigs: fields(
		rows( // Resources
			i8,         // ResourceType
			text,       // ResourceName
			list(text), // ConfigNames
		),
		since(1, i8), // IncludeSynonyms
		since(3, i8), // IncludeDocumentation
	),
	kmsg.AlterConfigs: fields(
		rows( // Resources
			i8,   // ResourceType
			text, // ResourceName
			rows( // Configs
				text, // Name
				text, // Value
			),
		),
		i8, // ValidateOnly
	),
	kmsg.DescribeLogDirs: fields(
		rows( // Topics
			text,      // Topic
			list(i32), // Partitions
		),
	),
	kmsg.SASLAuthenticate: fields(
		blob, // SASLAuthBytes
	),
	kmsg.CreatePartitions: fields(
		rows( // Topics
			text, // Topic
			i32,  // Count
			rows( // Assignment
				list(i32), // Replicas
			),
		),
		i32, // TimeoutMillis
		i8,  // ValidateOnly
	),
	kmsg.DeleteGroups: fields(
		list(text), // Groups
	),
	kmsg.ElectLeaders: fields(
		since(1, i8), // ElectionType
		rows( // Topics
			text,      // Topic
			list(i32), // Partitions
		),
		i32, // TimeoutMillis
	),
	kmsg.IncrementalAlterConfigs: fields(
		rows( // Resources
			i8,   // ResourceType
			text, // ResourceName
			rows( // Configs
				text, // Name
				i8,   // Op
				text, // Value
			),
		),
		i8, // ValidateOnly
	),
	kmsg.AlterPartitionAssignments: fields(
		i32,          // TimeoutMillis
		since(1, i8), // AllowReplicationFactorChange
		rows( // Topics
			text, // Topic
			rows( // Partitions
				i32,       // Partition
				list(i32), // Replicas
			),
		),
	),
	kmsg.ListPartitionReassignments: fields(
		i32, // TimeoutMillis
		rows( // Topics
			text,      // Topic
			list(i32), // Partitions
		),
	),
	kmsg.OffsetDelete: fields(
		text, // Group
		rows( // Topics
			text, // Topic
			rows( // Partitions
				i32, // Partition
			),
		),
	),
	kmsg.DescribeClientQuotas: fields(
		rows( // Components
			text, // EntityType
			i8,   // MatchType
			text, // Match
		),
		i8, // Strict
	),
	kmsg.AlterClientQuotas: fields(
		rows( // Entries
			rows( // Entity
				text, // Type
				text, // Name
			),
			rows( // Ops
				text, // Key
				i64,  // Value
				i8,   // Remove
			),
		),
		i8, // ValidateOnly
	),
	kmsg.DescribeUserSCRAMCredentials: fields(
		rows( // Users
			text, // Name
		),
	),
	kmsg.AlterUserSCRAMCredentials: fields(
		rows( // Deletions
			text, // Name
			i8,   // Mechanism
		),
		rows( // Upsertions
			text, // Name
			i8,   // Mechanism
			i32,  // Iterations
			blob, // Salt
			blob, // SaltedPassword
		),
	),
	kmsg.DescribeCluster: fields(
		i8,           // IncludeClusterAuthorizedOperations
		since(1, i8), // EndpointType
		since(2, i8), // IncludeFencedBrokers
	),
	kmsg.DescribeProducers: fields(
		rows( // Topics
			text,      // Topic
			list(i32), // Partitions
		),
	),
	kmsg.DescribeTransactions: fields(
		list(text), // TransactionalIDs
	),
	kmsg.ListTransactions: fields(
		list(text),     // StateFilters
		list(i64),      // ProducerIDFilters
		since(1, i64),  // DurationFilterMillis
		since(2, text), // TransactionalIDPattern
	),
	kmsg.ConsumerGroupHeartbeat: fields(
		text,           // Group
		text,           // MemberID
		i32,            // MemberEpoch
		text,           // InstanceID
		text,           // RackID
		i32,            // RebalanceTimeoutMillis
		list(text),     // SubscribedTopicNames
		since(1, text), // SubscribedTopicRegex
		text,           // ServerAssignor
		rows( // Topics
			fixed(16), // TopicID
			list(i32), // Partitions
		),
	),
	kmsg.ConsumerGroupDescribe: fields(
		list(text), // Groups
		i8,         // IncludeAuthorizedOperations
	),
	kmsg.ListConfigResources: fields(
		since(1, list(i8)), // ResourceTypes
	),
	kmsg.DescribeTopicPartitions: fields(
		rows( // Topics
			text, // Topic
		),
		i32, // ResponsePartitionLimit
		optional( // Cursor
			text, // Topic
			i32,  // Partition
		),
	),
}
