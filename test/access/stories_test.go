package access

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

func (s *scene) write(value string) {
	_, err := s.admin.call(codec.TypeProduce, s.produce(batch(value)))
	require.NoError(s.t, err)
}

func TestStories(t *testing.T) {
	c := newCaller(t)
	for name, story := range map[string]func(*testing.T, *caller){
		"a waiting fetch gets nothing after a revocation":   waitingFetches,
		"a fetch session follows the ACLs":                  fetchSession,
		"a regular expression matches what the member sees": regularExpression,
		"a batch cannot join another's transaction":         foreignTransaction,
		"a denial and a failed login leave a line":          auditLines,
		"nobody writes to an internal topic":                internalTopics,
		"metadata tells only what the caller may know":      metadataInPart,
		"a host and an empty filter mean what they say":     hostsAndFilters,
		"a transaction shows only what the caller may see":  transactionInPart,
		"the Go client reports a denial at once":            goClient,
	} {
		t.Run(name, func(t *testing.T) {
			c.reportTo(t)
			c.newTopic()
			c.newGroup()
			story(t, c)
		})
	}
}

func waitingFetches(t *testing.T, c *caller) {
	c.setACLs(c.allowing(readTopic)...)
	inSession, alone, other := c.kafkaFetch(0), c.kafkaFetch(-1), c.kafka("alice")
	inSession.Version, alone.Version, inSession.MaxWaitMillis, alone.MaxWaitMillis = 12, 17, 30_000, 30_000
	c.overNative.send(codec.TypeFetch, c.fetch(30_000))
	c.overKafka.sendKafka(inSession)
	other.sendKafka(alone)
	eventually(t, func() bool { return c.metric("echolog_requests_in_flight") == 3 })

	c.setACLs()
	c.write("secret")
	body, err := c.overNative.receive()
	require.NoError(t, err)
	fetched, err := codec.ParseFetchReply(body)
	require.NoError(t, err)
	require.ErrorIs(t, fetched[0].Err, errcode.TopicDenied)
	require.NotContains(t, string(body), "secret")
	for _, response := range []*kmsg.FetchResponse{receiveKafka[*kmsg.FetchResponse](c.overKafka, inSession), receiveKafka[*kmsg.FetchResponse](other, alone)} {
		p := response.Topics[0].Partitions[0]
		require.EqualValues(t, errcode.TopicDenied, p.ErrorCode)
		require.Empty(t, p.RecordBatches)
		require.EqualValues(t, -1, p.HighWatermark)
	}
}

func fetchSession(t *testing.T, c *caller) {
	c.setACLs(c.allowing(readTopic)...)
	request := c.kafkaFetch(0)
	request.Version = 17
	request.SessionID, request.Topics = askKafka[*kmsg.FetchResponse](c.overKafka, request).SessionID, nil
	next := func() []kmsg.FetchResponseTopic {
		request.SessionEpoch++
		response := askKafka[*kmsg.FetchResponse](c.overKafka, request)
		require.Zero(t, response.ErrorCode)
		return response.Topics
	}
	require.Empty(t, next())

	c.setACLs()
	require.EqualValues(t, errcode.TopicDenied, next()[0].Partitions[0].ErrorCode, "though the partition is at rest")
	c.write("later")
	require.Empty(t, next()[0].Partitions[0].RecordBatches)
	c.setACLs(c.allowing(readTopic)...)
	require.Contains(t, string(next()[0].Partitions[0].RecordBatches), "later")

	// The reader moves, so this fetch looks at the partition before the revocation, and has no news of it.
	request.Topics, request.MaxWaitMillis = c.kafkaFetch(0).Topics, 500
	request.Topics[0].Partitions[0].FetchOffset = 1
	request.SessionEpoch++
	c.overKafka.sendKafka(request)
	c.setACLs()
	receiveKafka[*kmsg.FetchResponse](c.overKafka, request)
	request.Topics = nil
	require.EqualValues(t, errcode.TopicDenied, next()[0].Partitions[0].ErrorCode)
}

func regularExpression(t *testing.T, c *caller) {
	c.setACLs(c.allowing(readGroup, readTopic)...)
	request := c.joinAsConsumer(nil, new(".*"))
	request.Version = 1
	assigned := func() []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic {
		response := askKafka[*kmsg.ConsumerGroupHeartbeatResponse](c.overKafka, request)
		require.Zero(t, response.ErrorCode)
		request.MemberEpoch = response.MemberEpoch
		return response.Assignment.Topics
	}
	require.Equal(t, []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: c.partition.Topic, Partitions: []int32{0}}}, assigned())
	c.setACLs(c.allowing(readGroup)...)
	require.Empty(t, assigned())
}

func foreignTransaction(t *testing.T, c *caller) {
	theirs := c.producer().Producer
	_, err := c.admin.call(codec.TypeProduce, c.produce(batchOf(theirs, 0)))
	require.NoError(t, err)
	own := c.allowing(writeID)[0]
	own.Name = "her-own"
	c.setACLs(append(c.allowing(writeTopic), own)...)

	_, err = c.overNative.call(codec.TypeProduce, c.produce(batchOf(theirs, 1)))
	require.ErrorIs(t, err, errcode.TransactionalIDDenied)
	require.NotContains(t, err.Error(), c.transactionalID)
	request := c.kafkaProduce(&own.Name, batchOf(theirs, 1))
	request.Version = 12
	require.EqualValues(t, errcode.TransactionalIDDenied, askKafka[*kmsg.ProduceResponse](c.overKafka, request).Topics[0].Partitions[0].ErrorCode)

	c.setACLs(c.allowing(writeTopic, writeID)...)
	_, err = c.overNative.call(codec.TypeProduce, c.produce(batchOf(theirs, 1)))
	require.NoError(t, err)
	c.setACLs(c.allowing(writeTopic)...)
	_, err = c.overNative.call(codec.TypeProduce, c.produce(batchOf(theirs, 2)))
	require.ErrorIs(t, err, errcode.TransactionalIDDenied, "a revocation holds within an open transaction")
}

func (c *caller) metadata(w wire, request codec.MetadataRequest) codec.MetadataReply {
	return ask[codec.MetadataReply](w, codec.TypeMetadata, request)
}

func internalTopics(t *testing.T, c *caller) {
	offsets := *c.scene
	offsets.topic = naming.OffsetsTopic
	offsets.partition.Topic = c.metadata(c.admin, codec.MetadataRequest{Topics: []string{offsets.topic}}).Topics[0].ID
	c.setACLs(c.allowing(readGroup, readTopic)...)
	body, _ := c.overNative.call(codec.TypeFetch, offsets.fetch(0))
	fetched, _ := codec.ParseFetchReply(body)
	require.ErrorIs(t, fetched[0].Err, errcode.TopicDenied, "a right to a group is none to the topic that stores it")

	c.setACLs(offsets.allowing(onTopic(codec.OpAll))...)
	for _, w := range []wire{c.overNative, c.admin} {
		_, err := w.call(codec.TypeProduce, offsets.produce(batch("a")))
		require.ErrorIs(t, err, errcode.InvalidTopic)
	}
}

func metadataInPart(t *testing.T, c *caller) {
	request := codec.MetadataRequest{Topics: []string{"hidden", c.topic, "hidden", c.topic, "also-hidden"}, Damage: true}
	c.setACLs(c.allowing(writeTopic)...)
	reply := c.metadata(c.overNative, request)
	require.Len(t, reply.Topics, 3)
	require.Equal(t, c.topic, reply.Topics[1].Name)
	require.ErrorIs(t, reply.Topics[2].Err, errcode.TopicDenied)
	require.Equal(t, map[string]string{"cleanup": "delete"}, reply.Topics[1].Settings)
	require.Nil(t, reply.Condition)

	operations := func() [2]int32 {
		response := askKafka[*kmsg.MetadataResponse](c.overKafka, &kmsg.MetadataRequest{
			Version: 10, Topics: []kmsg.MetadataRequestTopic{{Topic: &c.topic}}, IncludeClusterAuthorizedOperations: true, IncludeTopicAuthorizedOperations: true,
		})
		return [2]int32{response.AuthorizedOperations, response.Topics[0].AuthorizedOperations}
	}
	require.Equal(t, [2]int32{0, 1<<codec.OpWrite | 1<<codec.OpDescribe}, operations())
	c.setACLs(c.allowing(alterCluster)...)
	require.Equal(t, [2]int32{1<<codec.OpAlter | 1<<codec.OpDescribe, math.MinInt32}, operations())

	c.setACLs(c.allowing(describeTopic, onTopic(codec.OpDescribeConfigs), describeCluster)...)
	reply = c.metadata(c.overNative, request)
	require.Contains(t, reply.Topics[1].Settings, "retention-time")
	require.NotNil(t, reply.Condition)
}

func hostsAndFilters(t *testing.T, c *caller) {
	for host, want := range map[string]errcode.Code{"127.0.0.1": errcode.OK, "127.0.0.0/8": errcode.OK, "127.0.0.2": errcode.TopicDenied} {
		acl := c.allowing(writeTopic)[0]
		acl.Host = host
		c.setACLs(acl)
		_, err := c.overNative.call(codec.TypeProduce, c.produce(batch("a")))
		require.Equal(t, want, errcode.Of(err), host)
	}
	c.setACLs(c.allowing(alterCluster)...)
	results := askKafka[*kmsg.DeleteACLsResponse](c.overKafka, &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{
		{ResourceType: anyValue, ResourcePatternType: anyValue, Operation: anyValue, PermissionType: anyValue, Principal: new("")}, {},
	}}).Results
	require.EqualValues(t, errcode.InvalidRequest, results[1].ErrorCode)
	require.NotEmpty(t, ask[codec.ACLs](c.admin, codec.TypeListACLs, codec.ACLFilter{}).ACLs, "neither filter selects everything")
}

func transactionInPart(t *testing.T, c *caller) {
	transaction := c.producer()
	ask[codec.Empty](c.admin, codec.TypeCommitOffsetsInTransaction, codec.CommitOffsetsInTransactionRequest{Transaction: transaction, Commit: c.commit()})
	_, err := c.admin.call(codec.TypeProduce, c.produce(batchOf(transaction.Producer, 0)))
	require.NoError(t, err)
	for want, rights := range [][]right{{describeID}, {describeID, describeTopic, describeGroup}} {
		c.setACLs(c.allowing(rights...)...)
		described := ask[codec.TransactionDescription](c.overNative, codec.TypeDescribeTransaction, theID(c.scene))
		require.Len(t, described.Partitions, want)
		require.Len(t, described.Groups, want)
	}
}

func auditLines(t *testing.T, c *caller) {
	c.setACLs()
	before, request := c.denials(), c.kafkaProduce(nil, batch("a"))
	request.Version = 13
	askKafka[kmsg.Response](c.kafka("alice"), request)
	_, err := c.native("alice").call(codec.TypeDeleteGroup, theGroup(c.scene))
	require.ErrorIs(t, err, errcode.GroupDenied)
	require.Error(t, c.native("").logInNatively("mallory", "a guess"))
	require.Equal(t, before+2, c.denials())
	for _, line := range []string{
		`audit=denial principal=User:alice client=127.0.0.1:\d+ client_id="" protocol=kafka operation=write resource_type=topic name=` + c.topic,
		`audit=denial principal=User:alice .* protocol=native operation=delete resource_type=group name=` + c.group,
		`"audit: login failed" .* mechanism=SCRAM-SHA-256 user=mallory`,
	} {
		eventually(t, func() bool { return regexp.MustCompile(line).MatchString(c.log()) }, line)
	}
	require.NotContains(t, c.log(), "a guess")
}

func goClient(t *testing.T, c *caller) {
	c.setACLs()
	alice := c.dial("alice")
	_, err := alice.NewProducer(t.Context(), c.topic, client.ProducerConfig{})
	require.ErrorIs(t, err, client.ErrDenied)
	require.ErrorContains(t, err, "echolog acl allow")
	require.NotErrorIs(t, err, client.ErrTimeout)
	require.ErrorIs(t, alice.AddACLs(t.Context(), client.ACL{User: "alice", Permission: client.Allow, Operation: client.OpAll, Resource: client.ResourceCluster}), client.ErrDenied)
}

func TestAnOpenBrokerOnlyLogsWhatItWouldDenyButGuardsUsersAndACLs(t *testing.T) {
	config := securedConfig(t)
	config.RequireAuth = false
	b := start(t, config)
	require.NoError(t, b.dial("admin").CreateUser(t.Context(), "alice", password))
	rule := client.ACL{User: "alice", Permission: client.Allow, Operation: client.OpAll, Resource: client.ResourceCluster}
	for _, user := range []string{"", "alice"} {
		c := b.dial(user)
		_, err := c.CreateTopic(t.Context(), client.TopicSpec{Name: "by-" + user})
		require.NoError(t, err)
		require.ErrorIs(t, c.AddACLs(t.Context(), rule), client.ErrDenied)
		require.ErrorIs(t, c.CreateUser(t.Context(), "planted", password), client.ErrDenied)
	}
	eventually(t, func() bool { return strings.Contains(b.log(), "operation=create resource_type=topic name=by-alice") })
	require.Equal(t, 1, strings.Count(b.log(), "audit: would deny"))
	require.Contains(t, b.log(), `"audit: create topic" broker=1 audit=change principal=User:ANONYMOUS`)
}
