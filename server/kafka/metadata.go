package kafka

import (
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// brokersEndpoint is the only kind that DescribeCluster can list here.
const brokersEndpoint = 1

func (c *call) metadata(request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	query := codec.MetadataRequest{AllTopics: request.Topics == nil || request.Version == 0 && len(request.Topics) == 0}
	for _, topic := range request.Topics {
		query.Topics = append(query.Topics, orEmpty(topic.Topic))
	}
	reply := c.Broker.Metadata(c.ctx, c.conn.Listener(), query)

	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = &reply.ClusterID, c.controller(&reply)
	for _, broker := range reply.Brokers {
		host, port := splitAddress(broker.Address)
		response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: broker.ID, Host: host, Port: port})
	}
	create := c.AutoCreateTopics && (request.Version < 4 || request.AllowAutoTopicCreation)
	for _, topic := range reply.Topics {
		if create && errors.Is(topic.Err.Err(), errcode.UnknownTopic) {
			topic = c.createOnFirstUse(topic.Name)
		}
		response.Topics = append(response.Topics, c.topicMetadata(&topic, reply.Brokers))
	}
	return response
}

// controller is where clients send admin requests. Any broker takes those, so
// this one stands in during an election.
func (c *call) controller(reply *codec.MetadataReply) int32 {
	if isLive(reply.Brokers, reply.Controller) {
		return reply.Controller
	}
	return c.Broker.View().Self.ID
}

func (c *call) createOnFirstUse(name string) codec.TopicMetadata {
	topic, err := c.Broker.CreateTopic(c.ctx, codec.CreateTopicRequest{Name: name})
	if errors.Is(err, errcode.TopicExists) { // Another client was first.
		return c.lookUp(name)
	}
	if err != nil {
		c.warn("cannot create a topic on first use", "error", err)
		return codec.TopicMetadata{Name: name, Err: errcode.AsError(err)}
	}
	return topic
}

func (c *call) lookUp(name string) codec.TopicMetadata {
	return c.Broker.Metadata(c.ctx, c.conn.Listener(), codec.MetadataRequest{Topics: []string{name}}).Topics[0]
}

func (c *call) topicMetadata(topic *codec.TopicMetadata, live []codec.BrokerAddress) kmsg.MetadataResponseTopic {
	result := kmsg.NewMetadataResponseTopic()
	result.Topic, result.IsInternal, result.ErrorCode = new(topic.Name), topic.Internal, c.code(forMetadata, topic.Err.Err())
	for index, p := range topic.Partitions {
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
		result.Partitions = append(result.Partitions, partition)
	}
	return result
}

func (c *call) describeCluster(request *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	if request.EndpointType != brokersEndpoint {
		err := errcode.Errorf(errUnsupportedEndpointType, "controllers have no endpoints of their own; ask for the brokers")
		response.ErrorCode, response.ErrorMessage = c.code(forAdmin, err), message(err)
		return response
	}
	reply := c.Broker.Metadata(c.ctx, c.conn.Listener(), codec.MetadataRequest{})
	response.ClusterID, response.ControllerID = reply.ClusterID, c.controller(&reply)
	for _, broker := range reply.Brokers {
		host, port := splitAddress(broker.Address)
		response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: broker.ID, Host: host, Port: port})
	}
	return response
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
