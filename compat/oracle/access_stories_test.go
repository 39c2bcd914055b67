package oracle

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// rule reads "topic NAME read". A name that ends in "..." is a prefix, and a fourth word makes it a deny.
func rule(user, text string) kmsg.CreateACLsRequestCreation {
	words := strings.Fields(text)
	acl := kmsg.CreateACLsRequestCreation{Principal: "User:" + user, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral}
	acl.ResourceType, _ = kmsg.ParseACLResourceType(words[0])
	acl.Operation, _ = kmsg.ParseACLOperation(words[2])
	name, prefixed := strings.CutSuffix(words[1], "...")
	if acl.ResourceName = name; prefixed {
		acl.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
	}
	if len(words) > 3 {
		acl.PermissionType = kmsg.ACLPermissionTypeDeny
	}
	return acl
}

func createACLs(acls ...kmsg.CreateACLsRequestCreation) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Creations: acls}
}

// asRightsGrow has a new user act with no right, and again after each of the grants. In those, a "~" stands for the scene's prefix.
func (s *scene) asRightsGrow(act func(step string), grants ...string) {
	user := s.newUser("u")
	s.as(user, func() { act("with no right") })
	for _, grant := range grants {
		s.succeed(grant, s.do(createACLs(rule(user, strings.ReplaceAll(grant, "~", s.name(""))))).(*kmsg.CreateACLsResponse).Results[0].ErrorCode)
		s.settleIfNeeded()
		s.as(user, func() { act("with " + grant) })
	}
}

func anyACLOf(user string) kmsg.DeleteACLsRequestFilter {
	return kmsg.DeleteACLsRequestFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Principal: new("User:" + user),
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func describeACLs(f kmsg.DeleteACLsRequestFilter) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}
}

func deleteACLs(filters ...kmsg.DeleteACLsRequestFilter) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Filters: filters}
}

// accessStories have a Kafka with its StandardAuthorizer. Topic t exists, and topic none does not.
var accessStories = []story{
	{"the life of ACLs", on(kmsg.CreateACLs, kmsg.DescribeACLs, kmsg.DeleteACLs), func(s *scene) {
		type filter = kmsg.DeleteACLsRequestFilter
		user, t := s.name("u"), s.name("t")
		read := rule(user, "topic "+t+" read")
		s.ask("new ACLs", createACLs(read, read, rule(user, "topic "+s.name("")+"... write deny"), rule(user, "group * all"), rule(user, "cluster kafka-cluster describe")))
		s.ask("one that exists", createACLs(read))
		s.ask("all of a user", describeACLs(anyACLOf(user)))
		for _, narrowed := range []struct {
			step string
			edit func(*filter)
		}{
			{"by name", func(f *filter) { f.ResourceName = &t }},
			{"all that apply to a name", func(f *filter) { f.ResourceName, f.ResourcePatternType = &t, kmsg.ACLResourcePatternTypeMatch }},
			{"by an empty name", func(f *filter) { f.ResourceName = new("") }},
			{"by pattern", func(f *filter) { f.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed }},
			{"by the operation all", func(f *filter) { f.Operation = kmsg.ACLOperationAll }},
			{"by permission", func(f *filter) { f.PermissionType = kmsg.ACLPermissionTypeDeny }},
			{"by host", func(f *filter) { f.Host = new("127.0.0.1") }},
		} {
			s.ask(narrowed.step, describeACLs(*edited(new(anyACLOf(user)), narrowed.edit)))
		}
		named := *edited(new(anyACLOf(user)), func(f *filter) { f.ResourceName = &t })
		s.ask("one filter twice, and one that finds nothing", deleteACLs(named, named, anyACLOf(s.name("other"))))
		s.ask("what is left", describeACLs(anyACLOf(user)))
	}},
	{"bad ACLs", on(kmsg.CreateACLs).newest(), func(s *scene) {
		type acl = kmsg.CreateACLsRequestCreation
		good := rule(s.name("u"), "topic t read")
		spoiled := func(step string, spoil func(*acl)) { s.ask(step, createACLs(*edited(new(good), spoil), good)) }
		spoiled("no name", func(a *acl) { a.ResourceName = "" })
		spoiled("another cluster", func(a *acl) { a.ResourceType = kmsg.ACLResourceTypeCluster })
		spoiled("a principal with no type", func(a *acl) { a.Principal = "alice" })
		spoiled("a principal that is no user", func(a *acl) { a.Principal = "Team:a" })
		spoiled("a host's name", func(a *acl) { a.Host = "localhost" })
		spoiled("a range of hosts", func(a *acl) { a.Host = "10.0.0.0/8" })
	}},
	{"rights to ACLs and to the cluster", on(kmsg.DescribeACLs).newest(), func(s *scene) {
		t := s.topic("t", 1)
		s.asRightsGrow(func(step string) {
			s.ask(step, describeACLs(anyACLOf(s.name("other"))))
			s.ask(step, createACLs(rule(s.name("third"), "topic t read")))
			s.ask(step, deleteACLs(anyACLOf(s.name("other"))))
			s.ask(step, elect(0, of(t, 0)))
			s.note(step+", operations", operationsOf(s.do(&kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true})))
			s.note(step+", log directories", errorName(s.do(describeLogDirs(of(t, 0))).(*kmsg.DescribeLogDirsResponse).ErrorCode))
			s.note(step+", reassignments", errorName(s.do(kmsg.NewPtrListPartitionReassignmentsRequest()).(*kmsg.ListPartitionReassignmentsResponse).ErrorCode))
			s.note(step+", configs", errorName(s.do(describeConfigs(kmsg.ConfigResourceTypeBroker, "1")).(*kmsg.DescribeConfigsResponse).Resources[0].ErrorCode))
			s.note(step+", resources", errorName(s.do(&kmsg.ListConfigResourcesRequest{}).(*kmsg.ListConfigResourcesResponse).ErrorCode))
		}, "cluster kafka-cluster describe", "cluster kafka-cluster alter", "cluster kafka-cluster alter_configs")
	}},
	{"rights to describe topics", on(kmsg.Metadata).from(8), func(s *scene) {
		t, none := s.topic("t", 1), s.name("none")
		s.asRightsGrow(func(step string) {
			s.ask(step, edited(metadata(t, none), func(r *kmsg.MetadataRequest) {
				r.AllowAutoTopicCreation, r.IncludeTopicAuthorizedOperations, r.IncludeClusterAuthorizedOperations = true, true, true
			}))
			s.askAll(step+", all", &kmsg.MetadataRequest{})
			if s.version >= 12 {
				s.ask(step+", by id", &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: s.id(t)}, {TopicID: s.id(none)}}})
			}
		}, "topic ~... write")
	}},
	{"rights to records", on(kmsg.Fetch, kmsg.Produce).from(12).upTo(13), func(s *scene) {
		s.producerID() // Kafka's first comes only after a retry.
		t, none := s.topic("t", 1), s.name("none")
		s.asRightsGrow(func(step string) {
			for _, topic := range []string{t, none} {
				s.ask(step, s.produce(topic, 0, batchOf("a")))
				s.ask(step, s.fetch(place{topic, 0, 0}))
				s.ask(step, listOffsets(place{topic, 0, -1}))
				s.ask(step, epochEnd(topic, 0, -1, 0))
				s.ask(step, describeProducers(of(topic, 0)...))
				s.ask(step, deleteRecords(place{topic, 0, 0}))
				s.ask(step, describePartitions(10, nil, topic))
			}
			s.note(step+", a producer id", errorName(s.do(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse).ErrorCode))
		}, "topic ~... describe", "topic ~... write", "topic ~... all", "topic * read deny")
	}},
	{"rights to change topics", on(kmsg.DeleteTopics).newest(), func(s *scene) {
		t, none := s.topic("t", 1), s.name("none")
		s.asRightsGrow(func(step string) {
			s.ask(step, edited(createTopics(newTopic(t, 1, 1), newTopic(none, 1, 1)), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
			for _, topic := range []string{t, none} {
				s.ask(step, edited(grow(topic, 2), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
				s.ask(step, describeConfigs(kmsg.ConfigResourceTypeTopic, topic, "cleanup.policy"))
				s.ask(step, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}})
			}
			s.ask(step+", by id", &kmsg.DeleteTopicsRequest{TimeoutMillis: longMillis, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.id(t)}}})
			s.ask(step+", by name", deleteTopics(t, none))
		}, "topic ~... create", "topic ~... alter", "cluster kafka-cluster delete")
	}},
	{"rights to groups", on(kmsg.OffsetFetch, kmsg.OffsetCommit).from(7), func(s *scene) {
		t, none, g := s.topic("t", 1), s.name("none"), s.name("g")
		s.do(s.commit(g, place{t, 0, 1}))
		s.asRightsGrow(func(step string) {
			s.ask(step, s.commit(g, place{t, 0, 2}, place{none, 0, 2}))
			s.ask(step, s.fetchOffsets(g, append(of(t, 0), of(none, 0)...)))
			s.ask(step+", all", s.fetchOffsets(g, nil))
			if s.version < 10 {
				return
			}
			m := s.member(g, t).stranger()
			for _, request := range []kmsg.Request{findCoordinator(0, g), m.joinRequest(), m.sync(), m.heartbeat(), m.leave(), deleteOffsets(g, none, 0), deleteGroups(g + "2")} {
				s.ask(step, request)
			}
			s.ask(step, edited(describeGroups(g), func(r *kmsg.DescribeGroupsRequest) { r.IncludeAuthorizedOperations = true }))
			s.askAll(step, &kmsg.ListGroupsRequest{})
		}, "group ~... read", "group ~... delete", "topic ~... read")
	}},
	{"rights in the consumer protocol", on(kmsg.ConsumerGroupHeartbeat).newest(), func(s *scene) {
		t, g := s.topic("t", 1), s.name("g")
		s.topic("hidden", 2)
		owner := s.consumer(g, "a")
		owner.take(s.do(owner.first(t)).(*kmsg.ConsumerGroupHeartbeatResponse))
		owner.await(1)
		s.asRightsGrow(func(step string) {
			s.note(step+", a description", errorName(s.do(describeConsumers(g)).(*kmsg.ConsumerGroupDescribeResponse).Groups[0].ErrorCode))
			s.note(step+", a join", errorName(s.do(s.consumer(g+"2", "b").first(t)).(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode))
			if strings.Contains(step, "topic") {
				c := s.consumer(g+"3", "c")
				c.take(s.do(edited(c.first(), func(r *beat) { r.SubscribedTopicRegex = new(s.name(".*")) })).(*kmsg.ConsumerGroupHeartbeatResponse))
				c.await(1)
			}
		}, "group ~... read", "topic ~t describe")
	}},
	{"rights to transactions", on(kmsg.EndTxn).newest(), func(s *scene) {
		s.olderClient()
		t, none, g, x := s.topic("t", 1), s.name("none"), s.name("g"), s.transactor("x")
		x.write(t, 0, batchOf("a"))
		x.enter(g)
		s.asRightsGrow(func(step string) {
			s.ask(step, findCoordinator(1, x.name))
			s.ask(step, x.add(append(of(t, 0), of(none, 0)...)...))
			s.ask(step, x.addGroup(g))
			s.ask(step, x.holding(s.commit(g, place{t, 0, 1})))
			s.ask(step, x.produce(none, 0, batchOf("b")))
			s.note(step+", topics", fmt.Sprint(errorName(x.described().ErrorCode), len(x.described().Topics)))
			s.note(step+", a listing", fmt.Sprint(len(s.do(kmsg.NewPtrListTransactionsRequest()).(*kmsg.ListTransactionsResponse).TransactionStates)))
			s.ask(step, x.inEpoch(99).end(true))
			s.ask(step, edited(x.claim(), func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = new(s.name("y")) }))
		}, "transactional_id ~x write", "group ~g read", "topic ~... all")
	}},
}

func operationsOf(response kmsg.Response) string {
	return fmt.Sprintf("%b", response.(*kmsg.DescribeClusterResponse).ClusterAuthorizedOperations)
}
