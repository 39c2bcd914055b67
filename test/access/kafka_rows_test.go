package access

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func plain(key kmsg.Key) func(*scene) kmsg.Request {
	return func(*scene) kmsg.Request { return key.Request() }
}

func (s *scene) kafkaProduce(transactionalID *string, b codec.Batch) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TransactionID: transactionalID, Topics: []kmsg.ProduceRequestTopic{{
		Topic: s.topic, TopicID: s.partition.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b}},
	}}}
}

func (s *scene) kafkaFetch(sessionEpoch int32) *kmsg.FetchRequest {
	request, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.PartitionMaxBytes, request.SessionEpoch, request.MinBytes = 1<<20, sessionEpoch, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: s.topic, TopicID: s.partition.Topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return request
}

func configsOf(kind kmsg.ConfigResourceType, name string) kmsg.Request {
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
}

func alterConfigsOf(kind kmsg.ConfigResourceType, name string) kmsg.Request {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
}

func coordinatorOf(kind int8, key string) kmsg.Request {
	return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: key, CoordinatorKeys: []string{key}}
}

func (s *scene) joinAsConsumer(topics []string, regex *string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Group: s.group, MemberID: "member", RebalanceTimeoutMillis: 60_000, SubscribedTopicNames: topics, SubscribedTopicRegex: regex,
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func withConsumer(s *scene) {
	askKafka[kmsg.Response](s.kafka("admin"), s.joinAsConsumer([]string{s.topic}, nil))
}

const anyValue = 1

var kafkaRows = []row{
	kafka(func(*scene) kmsg.Request {
		request := kmsg.NewPtrApiVersionsRequest()
		request.ClientSoftwareName, request.ClientSoftwareVersion = "test", "1"
		return request
	}).beforeLogin(),
	kafka(func(*scene) kmsg.Request { return &kmsg.SASLHandshakeRequest{Mechanism: "SCRAM-SHA-256"} }).beforeLogin(),
	kafka(plain(kmsg.SASLAuthenticate)).answers(errcode.IllegalSASLState), // It is served only after a handshake.

	kafka(func(s *scene) kmsg.Request { return s.kafkaProduce(nil, batch("a")) }, writeTopic).from(3),
	kafka(func(s *scene) kmsg.Request {
		return s.kafkaProduce(&s.transactionalID, batchOf(s.producer().Producer, 0))
	}, writeID, writeTopic).from(12).after(newTopic),
	kafka(func(s *scene) kmsg.Request { return s.kafkaFetch(-1) }, readTopic),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.ListOffsetsRequest{Topics: []kmsg.ListOffsetsRequestTopic{{Topic: s.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}}}}}
	}, describeTopic),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &s.topic}}}
	}, describeTopic),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: s.partition.Topic}}}
	}, describeTopic).from(12),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &s.topic}}, AllowAutoTopicCreation: true}
	}, describeTopic, onTopic(codec.OpCreate)).unless(onCluster(codec.OpCreate)).after(noTopic).audits("create topic"),
	kafka(plain(kmsg.Metadata), describeTopic).lists(codec.ResourceTopic),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: s.topic}}}
	}, describeTopic),
	kafka(plain(kmsg.DescribeTopicPartitions), describeTopic).lists(codec.ResourceTopic),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: s.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}}}}}
	}, onTopic(codec.OpDelete)).audits("trim"),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.OffsetForLeaderEpochRequest{Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: s.topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}}}}
	}, describeTopic),
	kafka(plain(kmsg.InitProducerID), onCluster(codec.OpIdempotentWrite)).or(writeTopic),
	kafka(plain(kmsg.DescribeCluster)),
	kafka(plain(kmsg.DescribeLogDirs), describeCluster).from(3),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: s.topic, Partitions: []int32{0}}}}
	}, alterCluster).answers(84),
	kafka(plain(kmsg.ListPartitionReassignments), describeCluster),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: s.topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{1}}},
		}}}
	}, alterCluster).audits("move replicas"),

	kafka(func(s *scene) kmsg.Request {
		return &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: s.topic, NumPartitions: 1, ReplicationFactor: 1}}}
	}, onTopic(codec.OpCreate)).or(onCluster(codec.OpCreate)).after(noTopic).audits("create topic"),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.DeleteTopicsRequest{TopicNames: []string{s.topic}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &s.topic}}}
	}, onTopic(codec.OpDelete)).or(onCluster(codec.OpDelete)).after(newTopic).audits("delete topic"),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.partition.Topic}}}
	}, onTopic(codec.OpDelete)).or(onCluster(codec.OpDelete)).from(6).after(newTopic).audits("delete topic"),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: s.topic, Count: 2}}}
	}, onTopic(codec.OpAlter)).after(newTopic).audits("alter topic"),
	kafka(func(s *scene) kmsg.Request { return configsOf(kmsg.ConfigResourceTypeTopic, s.topic) }, onTopic(codec.OpDescribeConfigs)),
	kafka(func(s *scene) kmsg.Request { return configsOf(kmsg.ConfigResourceTypeGroupConfig, s.group) }, onGroup(codec.OpDescribeConfigs)),
	kafka(func(*scene) kmsg.Request { return configsOf(kmsg.ConfigResourceTypeBroker, "1") }, onCluster(codec.OpDescribeConfigs)),
	kafka(func(s *scene) kmsg.Request { return alterConfigsOf(kmsg.ConfigResourceTypeTopic, s.topic) }, onTopic(codec.OpAlterConfigs)).audits("alter topic"),
	kafka(func(s *scene) kmsg.Request { return alterConfigsOf(kmsg.ConfigResourceTypeGroupConfig, s.group) }, onGroup(codec.OpAlterConfigs)),
	kafka(func(*scene) kmsg.Request { return alterConfigsOf(kmsg.ConfigResourceTypeBroker, "1") }, onCluster(codec.OpAlterConfigs)),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: s.topic}}}
	}, onTopic(codec.OpAlterConfigs)).audits("alter topic"),
	kafka(plain(kmsg.ListConfigResources), onCluster(codec.OpDescribeConfigs)),

	kafka(func(s *scene) kmsg.Request { return coordinatorOf(0, s.group) }, describeGroup),
	kafka(func(s *scene) kmsg.Request { return &kmsg.JoinGroupRequest{Group: s.group} }, readGroup).answers(errcode.InvalidSessionTimeout),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.SyncGroupRequest{Group: s.group, MemberID: "nobody", ProtocolType: new("consumer"), Protocol: new("range")}
	}, readGroup).answers(errcode.UnknownMember),
	kafka(func(s *scene) kmsg.Request { return &kmsg.HeartbeatRequest{Group: s.group, MemberID: "nobody"} }, readGroup).answers(errcode.UnknownMember),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.LeaveGroupRequest{Group: s.group, MemberID: "nobody", Members: []kmsg.LeaveGroupRequestMember{{MemberID: "nobody"}}}
	}, readGroup).answers(errcode.UnknownMember),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.OffsetCommitRequest{Group: s.group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: s.topic, TopicID: s.partition.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}},
		}}}
	}, readGroup, readTopic).audits("set offsets"),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.OffsetFetchRequest{
			Group: s.group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: s.topic, Partitions: []int32{0}}},
			Groups: []kmsg.OffsetFetchRequestGroup{{
				Group: s.group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: s.topic, TopicID: s.partition.Topic, Partitions: []int32{0}}},
			}},
		}
	}, describeGroup, describeTopic),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.OffsetDeleteRequest{Group: s.group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: s.topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}}
	}, onGroup(codec.OpDelete), readTopic).after(newGroup).audits("delete offsets"),
	kafka(func(s *scene) kmsg.Request { return &kmsg.DescribeGroupsRequest{Groups: []string{s.group}} }, describeGroup),
	kafka(plain(kmsg.ListGroups), describeGroup).or(describeCluster).lists(codec.ResourceGroup),
	kafka(func(s *scene) kmsg.Request { return &kmsg.DeleteGroupsRequest{Groups: []string{s.group}} }, onGroup(codec.OpDelete)).after(newGroup).audits("delete group"),
	kafka(func(s *scene) kmsg.Request { return s.joinAsConsumer([]string{s.topic}, nil) }, readGroup, describeTopic).after(newGroup),
	kafka(func(s *scene) kmsg.Request { return &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.group}} }, describeGroup, describeTopic).after(newGroup, withConsumer),

	kafka(func(s *scene) kmsg.Request { return coordinatorOf(1, s.transactionalID) }, describeID).from(1),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.InitProducerIDRequest{TransactionalID: &s.transactionalID, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
	}, writeID),
	kafka(func(s *scene) kmsg.Request {
		p := s.producer()
		return &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: p.TransactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: s.topic, Partitions: []int32{0}}},
		}
	}, writeID, writeTopic),
	kafka(func(s *scene) kmsg.Request {
		p := s.producer()
		return &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.TransactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: s.group}
	}, writeID, readGroup),
	kafka(func(s *scene) kmsg.Request {
		p := s.producer()
		return &kmsg.TxnOffsetCommitRequest{
			TransactionalID: p.TransactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: s.group, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.topic, TopicID: s.partition.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{}}}},
		}
	}, writeID, readGroup, readTopic),
	kafka(func(s *scene) kmsg.Request {
		p := s.producer()
		return &kmsg.EndTxnRequest{TransactionalID: p.TransactionalID, ProducerID: p.ID, ProducerEpoch: p.Epoch}
	}, writeID),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			Committed: true, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: s.topic, Partitions: []int32{0}}},
		}}}
	}, alterCluster).or(onCluster(codec.OpClusterAction)).answers(errcode.InvalidRequest),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: s.topic, Partitions: []int32{0}}}}
	}, readTopic),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{s.transactionalID}}
	}, describeID),
	kafka(plain(kmsg.ListTransactions), describeID).lists(codec.ResourceTransactionalID),

	kafka(func(*scene) kmsg.Request {
		return &kmsg.DescribeACLsRequest{ResourceType: anyValue, ResourcePatternType: anyValue, Operation: anyValue, PermissionType: anyValue}
	}, describeCluster),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: s.unique, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:bob", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}}
	}, alterCluster).audits("add ACL"),
	kafka(func(*scene) kmsg.Request {
		return &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
			ResourceType: anyValue, ResourcePatternType: anyValue, Operation: anyValue, PermissionType: anyValue, Principal: new("User:bob"),
		}}}
	}, alterCluster).after(withBobsACL).audits("remove ACL"),
	kafka(plain(kmsg.DescribeUserSCRAMCredentials), describeCluster),
	kafka(func(*scene) kmsg.Request {
		return &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "bob", Mechanism: 1}}}
	}, alterCluster).after(withBob).audits("remove credential"),
	kafka(plain(kmsg.DescribeClientQuotas), onCluster(codec.OpDescribeConfigs)),
	kafka(func(s *scene) kmsg.Request {
		return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &s.unique}}, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1000}},
		}}}
	}, onCluster(codec.OpAlterConfigs)).audits("change quota"),
}
