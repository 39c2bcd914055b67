package access

import (
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

var (
	describeTopic, readTopic, writeTopic = onTopic(codec.OpDescribe), onTopic(codec.OpRead), onTopic(codec.OpWrite)
	describeGroup, readGroup             = onGroup(codec.OpDescribe), onGroup(codec.OpRead)
	describeID, writeID                  = onID(codec.OpDescribe), onID(codec.OpWrite)
	describeCluster, alterCluster        = onCluster(codec.OpDescribe), onCluster(codec.OpAlter)

	newTopic, noTopic, newGroup = (*scene).newTopic, (*scene).noTopic, (*scene).newGroup
)

func empty(*scene) any       { return codec.Empty{} }
func theGroup(s *scene) any  { return codec.GroupRequest{Group: s.group} }
func theID(s *scene) any     { return codec.TransactionRequest{TransactionalID: s.transactionalID} }
func noMember(s *scene) any  { return codec.GroupMember{Group: s.group, MemberID: "nobody"} }
func theCommit(s *scene) any { return s.commit() }

func bobsACL(s *scene) codec.ACL {
	acl := s.allowing(readGroup)[0]
	acl.Principal = "User:bob"
	return acl
}

func withBobsACL(s *scene) {
	ask[codec.Empty](s.admin, codec.TypeAddACLs, codec.ACLs{ACLs: []codec.ACL{bobsACL(s)}})
}

var someCredentials = []codec.Credential{{Mechanism: codec.ScramSHA256, Iterations: 4096, Salt: []byte("salt"), StoredKey: make([]byte, 32), ServerKey: make([]byte, 32)}}

func withBob(s *scene) {
	ask[codec.Empty](s.admin, codec.TypeSetUser, codec.SetUserRequest{Name: "bob", Credentials: someCredentials, Create: true})
}

func mirrorReport(s *scene) any {
	return codec.MirrorReport{ID: "mirror", Topics: []codec.MirrorTopic{{Name: s.topic}}}
}

var nativeRows = []row{
	native(codec.TypeHello, func(*scene) any { return codec.HelloRequest{MinVersion: 1, MaxVersion: 1} }).beforeLogin(),
	native(codec.TypeLogin, func(*scene) any { return codec.LoginRequest{Mechanism: "SCRAM-SHA-256", Message: "n,,n=alice,r=nonce"} }).beforeLogin(),

	native(codec.TypeProduce, func(s *scene) any { return s.produce(batch("a")) }, writeTopic),
	native(codec.TypeProduce, func(s *scene) any { return s.produce(batchOf(s.producer().Producer, 0)) }, writeTopic, writeID).after(newTopic),
	native(codec.TypeFetch, func(s *scene) any { return s.fetch(0) }, readTopic),
	native(codec.TypeMetadata, empty),
	native(codec.TypeMetadata, func(s *scene) any { return codec.MetadataRequest{Topics: []string{s.topic}} }, describeTopic),
	native(codec.TypeMetadata, func(*scene) any { return codec.MetadataRequest{AllTopics: true} }, describeTopic).lists(codec.ResourceTopic),
	native(codec.TypeListOffsets, func(s *scene) any {
		return codec.ListOffsetsRequest{Partitions: []codec.OffsetQuery{{PartitionID: s.partition, LeaderEpoch: codec.NoEpoch, TimeMillis: codec.TimeEnd}}}
	}, describeTopic),
	native(codec.TypeInitProducer, empty, onCluster(codec.OpIdempotentWrite)).or(writeTopic),
	native(codec.TypePartitionStatus, func(s *scene) any { return codec.PartitionStatusRequest{Partitions: []codec.PartitionID{s.partition}} }, describeTopic),
	native(codec.TypeCreateTopic, func(s *scene) any { return codec.CreateTopicRequest{Name: s.topic} }, onTopic(codec.OpCreate)).
		or(onCluster(codec.OpCreate)).after(noTopic).audits("create topic"),
	native(codec.TypeAlterTopic, func(s *scene) any { return codec.AlterTopicRequest{Name: s.topic, Partitions: 1} }, onTopic(codec.OpAlter)).audits("alter topic"),
	native(codec.TypeAlterTopic, func(s *scene) any { return codec.AlterTopicRequest{Name: s.topic, Reset: []string{"cleanup"}} }, onTopic(codec.OpAlterConfigs)).audits("alter topic"),
	native(codec.TypeAlterTopic, func(s *scene) any {
		return codec.AlterTopicRequest{Name: s.topic, Partitions: 1, Configs: []codec.ConfigChange{{Name: "retention.ms", Value: "-1"}}}
	}, onTopic(codec.OpAlter), onTopic(codec.OpAlterConfigs)).audits("alter topic"),
	native(codec.TypeDeleteTopic, func(s *scene) any { return codec.DeleteTopicRequest{Name: s.topic} }, onTopic(codec.OpDelete)).
		or(onCluster(codec.OpDelete)).after(newTopic).audits("delete topic"),
	native(codec.TypeTrim, func(s *scene) any { return codec.TrimRequest{PartitionID: s.partition} }, onTopic(codec.OpDelete)).audits("trim"),
	native(codec.TypeRecover, func(s *scene) any { return codec.RecoverRequest{Topic: s.topic, Partition: 9} }, alterCluster).answers(errcode.UnknownPartition),
	native(codec.TypeUpgrade, empty, alterCluster),
	native(codec.TypeLoads, empty, describeCluster),
	native(codec.TypePlan, func(*scene) any { return codec.PlanRequest{Rebalance: true, DryRun: true} }, describeCluster),
	native(codec.TypePlan, func(*scene) any { return codec.PlanRequest{Rebalance: true} }, alterCluster).audits("rebalance"),
	native(codec.TypeAlterMoves, func(*scene) any { return codec.AlterMovesRequest{Cancel: true} }, alterCluster).audits("alter moves"),
	native(codec.TypeUndrain, func(*scene) any { return codec.UndrainRequest{Broker: 1} }, alterCluster).audits("undrain broker"),
	native(codec.TypeForget, func(*scene) any { return codec.ForgetRequest{Broker: 9} }, alterCluster).answers(errcode.InvalidAssignment),

	native(codec.TypeFindCoordinator, theGroup, describeGroup),
	native(codec.TypeJoinGroup, func(s *scene) any { return codec.JoinGroupRequest{GroupMember: s.outsider()} }, readGroup).answers(errcode.InvalidSessionTimeout),
	native(codec.TypeSyncGroup, noMember, readGroup).answers(errcode.UnknownMember),
	native(codec.TypeHeartbeat, noMember, readGroup).answers(errcode.UnknownMember),
	native(codec.TypeLeaveGroup, noMember, readGroup).answers(errcode.UnknownMember),
	native(codec.TypeCommitOffsets, theCommit, readGroup, readTopic).audits("set offsets"),
	native(codec.TypeFetchOffsets, func(s *scene) any { return codec.FetchOffsetsRequest{Group: s.group, Topics: []string{s.topic}} }, describeGroup, describeTopic),
	native(codec.TypeDescribeGroup, theGroup, describeGroup),
	native(codec.TypeDescribeGroups, empty, describeGroup).lists(codec.ResourceGroup),
	native(codec.TypeDescribeGroups, empty, describeTopic, describeGroup).lists(codec.ResourceTopic),
	native(codec.TypeListGroups, empty, describeGroup).or(describeCluster).lists(codec.ResourceGroup),
	native(codec.TypeDeleteGroup, theGroup, onGroup(codec.OpDelete)).after(newGroup).audits("delete group"),

	native(codec.TypeFindTransactionCoordinator, theID, describeID),
	native(codec.TypeInitTransactions, func(s *scene) any {
		return codec.InitTransactionsRequest{TransactionalID: s.transactionalID, TimeoutMillis: 60_000}
	}, writeID),
	native(codec.TypeEndTransaction, func(s *scene) any { return codec.EndTransactionRequest{TransactionRef: s.producer()} }, writeID),
	native(codec.TypeCommitOffsetsInTransaction, func(s *scene) any {
		return codec.CommitOffsetsInTransactionRequest{Transaction: s.producer(), Commit: s.commit()}
	}, writeID, readGroup, readTopic),
	native(codec.TypeListTransactions, empty, describeID).lists(codec.ResourceTransactionalID),
	native(codec.TypeDescribeTransaction, theID, describeID),
	native(codec.TypeAbortTransaction, theID, writeID).after((*scene).openTransaction).audits("abort transaction"),

	native(codec.TypeListUsers, empty, describeCluster),
	native(codec.TypeSetUser, func(s *scene) any {
		return codec.SetUserRequest{Name: s.unique, Credentials: someCredentials, Create: true}
	}, alterCluster).audits("create user"),
	native(codec.TypeDeleteUser, func(*scene) any { return codec.UserRequest{Name: "bob"} }, alterCluster).after(withBob).audits("delete user"),
	native(codec.TypeListACLs, empty, describeCluster),
	native(codec.TypeAddACLs, func(s *scene) any { return codec.ACLs{ACLs: []codec.ACL{bobsACL(s)}} }, alterCluster).audits("add ACL"),
	native(codec.TypeRemoveACLs, func(*scene) any { return codec.RemoveACLsRequest{Filters: []codec.ACLFilter{{Principal: "User:bob"}}} }, alterCluster).
		after(withBobsACL).audits("remove ACL"),

	native(codec.TypeListQuotas, empty, onCluster(codec.OpDescribeConfigs)),
	native(codec.TypeChangeQuota, func(s *scene) any {
		return codec.QuotaChange{QuotaEntity: codec.QuotaEntity{User: codec.QuotaName{Scope: codec.QuotaNamed, Name: s.unique}}, Connections: new(int64(1))}
	}, onCluster(codec.OpAlterConfigs)).audits("change quota"),

	native(codec.TypeMirrorAppend, func(s *scene) any {
		return (&codec.MirrorSpan{Source: "elsewhere", From: codec.NoOffset, Until: codec.NoOffset}).AppendHead(nil, s.partition, codec.NoEpoch)
	}, writeTopic).after(newTopic),
	native(codec.TypeMirrorOffsets, theCommit, readGroup, readTopic).after(func(s *scene) { s.group = s.newName("group") }).audits("mirror offsets"),
	native(codec.TypeReportMirror, mirrorReport, writeTopic),
	native(codec.TypeListMirrors, empty, describeTopic).after(func(s *scene) { ask[codec.Empty](s.admin, codec.TypeReportMirror, mirrorReport(s)) }).lists(codec.ResourceTopic),
}
