package kafka

import (
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// metadataByIDVersion is the first that may name topics by their ids.
const metadataByIDVersion = 12

func (c *call) metadata(request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	response := kmsg.NewPtrMetadataResponse()
	byID := func(topic kmsg.MetadataRequestTopic) bool { return topic.TopicID != noTopicID }
	unnamed := func(topic kmsg.MetadataRequestTopic) bool { return topic.Topic == nil }
	query := codec.MetadataRequest{AllTopics: request.Topics == nil || request.Version == 0 && len(request.Topics) == 0}
	switch {
	case !slices.ContainsFunc(request.Topics, byID) && !slices.ContainsFunc(request.Topics, unnamed):
		for _, topic := range request.Topics {
			query.Topics = append(query.Topics, *topic.Topic)
		}
	case request.Version < metadataByIDVersion:
		for _, topic := range request.Topics {
			response.Topics = append(response.Topics, c.refusedTopic(new(orEmpty(topic.Topic)), topic.TopicID, errcode.InvalidRequest))
		}
		return response
	default: // Beside an id, Kafka ignores all names.
		query.Topics, response.Topics = c.namesOf(request.Topics)
	}
	describe := c.Metadata
	if request.Version < 4 || request.AllowAutoTopicCreation {
		describe = c.MetadataOrCreate
	}
	reply, err := describe(query)
	if err != nil { // The reply has a place for errors only by topic.
		c.Note(err)
		reply = c.brokers()
		for _, name := range query.Topics {
			reply.Topics = append(reply.Topics, codec.TopicMetadata{Name: name, Err: errcode.AsError(err)})
		}
	}

	response.ClusterID, response.ControllerID = &reply.ClusterID, c.controller(&reply)
	response.AuthorizedOperations = c.operations(request.IncludeClusterAuthorizedOperations, session.Cluster)
	for _, broker := range reply.Brokers {
		host, port := splitAddress(broker.Address)
		response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: broker.ID, Host: host, Port: port, Rack: orNull(broker.Rack)})
	}
	withIDs := c.offersTopicIDs() || slices.ContainsFunc(request.Topics, byID)
	for _, topic := range reply.Topics {
		described := c.topicMetadata(&topic, reply.Brokers)
		if !withIDs {
			described.TopicID = noTopicID
		}
		described.AuthorizedOperations = c.operations(request.IncludeTopicAuthorizedOperations && !errors.Is(topic.Err.Err(), errcode.TopicDenied), session.Topic(topic.Name))
		response.Topics = append(response.Topics, described)
	}
	return response
}

func (c *call) namesOf(topics []kmsg.MetadataRequestTopic) (names []string, unknown []kmsg.MetadataResponseTopic) {
	for _, topic := range distinct(topics, func(t kmsg.MetadataRequestTopic) [16]byte { return t.TopicID }) {
		name, err := c.TopicByID(topic.TopicID)
		if err == nil {
			err = c.AuthorizeByID(codec.OpDescribe, topic.TopicID)
		}
		if err == nil {
			names = append(names, name)
		} else if topic.TopicID != noTopicID {
			unknown = append(unknown, c.refusedTopic(nil, topic.TopicID, err))
		}
	}
	return names, unknown
}

func (c *call) refusedTopic(name *string, id [16]byte, err error) kmsg.MetadataResponseTopic {
	topic := kmsg.NewMetadataResponseTopic()
	topic.Topic, topic.TopicID, topic.ErrorCode = name, id, c.code(forMetadata, err)
	return topic
}

// controller is where clients send admin requests. Any broker takes those, so
// this one stands in during an election.
func (c *call) controller(reply *codec.MetadataReply) int32 {
	if isLive(reply.Brokers, reply.Controller) {
		return reply.Controller
	}
	_, self := c.Identity()
	return self
}

func (c *call) brokers() codec.MetadataReply {
	reply, err := c.Metadata(codec.MetadataRequest{})
	c.Note(err)
	return reply
}

func (c *call) topicMetadata(topic *codec.TopicMetadata, live []codec.BrokerAddress) kmsg.MetadataResponseTopic {
	result := kmsg.NewMetadataResponseTopic()
	result.Topic, result.TopicID, result.IsInternal = new(topic.Name), topicUUID(topic.ID), topic.Internal
	result.ErrorCode = c.code(forMetadata, topic.Err.Err())
	for index := range topic.Partitions {
		result.Partitions = append(result.Partitions, partitionMetadata(topic, index, live))
	}
	return result
}

func partitionMetadata(topic *codec.TopicMetadata, index int, live []codec.BrokerAddress) kmsg.MetadataResponseTopicPartition {
	p := &topic.Partitions[index]
	// kmsg writes a nil list as null, which sarama cannot read.
	partition := kmsg.MetadataResponseTopicPartition{
		Partition: int32(index), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch,
		Replicas: p.Replicas, ISR: append([]int32{}, p.ISR...), OfflineReplicas: []int32{},
	}
	if !isLive(live, p.Leader) {
		partition.Leader, partition.ErrorCode = codec.NoBroker, int16(errcode.LeaderNotAvailable)
	}
	for _, replica := range p.Replicas {
		if !isLive(live, replica) {
			partition.OfflineReplicas = append(partition.OfflineReplicas, replica)
		}
	}
	return partition
}

func isLive(brokers []codec.BrokerAddress, id int32) bool {
	return slices.ContainsFunc(brokers, func(b codec.BrokerAddress) bool { return b.ID == id })
}

// splitAddress takes an advertised address, which its broker checked when it started.
func splitAddress(address string) (host string, port int32) {
	host, digits, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(digits, 10, 16)
	return host, int32(number)
}
