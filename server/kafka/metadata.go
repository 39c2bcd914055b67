package kafka

import (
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

	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = &reply.ClusterID, c.controller(&reply)
	for _, broker := range reply.Brokers {
		host, port := splitAddress(broker.Address)
		response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: broker.ID, Host: host, Port: port})
	}
	for _, topic := range reply.Topics {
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
	reply := c.brokers()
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
