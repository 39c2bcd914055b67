package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// The kinds of endpoint that DescribeCluster may be asked for.
const (
	brokersEndpoint     = 1
	controllersEndpoint = 2

	errMismatchedEndpointType  errcode.Code = 114
	errUnsupportedEndpointType errcode.Code = 115
)

func (c *call) describeCluster(request *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	response := kmsg.NewPtrDescribeClusterResponse()
	if request.EndpointType != brokersEndpoint {
		code := errUnsupportedEndpointType
		if request.EndpointType == controllersEndpoint {
			code = errMismatchedEndpointType
		}
		err := errcode.Errorf(code, "only brokers have endpoints, and any of them takes admin requests; ask for those")
		response.ErrorCode, response.ErrorMessage = c.code(forAdmin, err), message(err)
		return response
	}
	reply := c.brokers()
	response.ClusterID, response.ControllerID = reply.ClusterID, c.controller(&reply)
	response.ClusterAuthorizedOperations = c.operations(request.IncludeClusterAuthorizedOperations, session.Cluster)
	for _, broker := range reply.Brokers {
		host, port := splitAddress(broker.Address)
		response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: broker.ID, Host: host, Port: port, Rack: orNull(broker.Rack)})
	}
	return response
}

func (c *call) describeLogDirs(request *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	type partition struct {
		topic string
		index int32
	}
	wanted := make(map[partition]bool)
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			wanted[partition{topic.Topic, index}] = true
		}
	}
	described, err := c.DescribeDir()
	if errors.Is(err, errcode.ClusterDenied) {
		return &kmsg.DescribeLogDirsResponse{ErrorCode: c.code(forAdmin, err)}
	}
	dir := kmsg.NewDescribeLogDirsResponseDir()
	if dir.Dir, dir.ErrorCode = described.Path, c.code(forAdmin, err); err == nil {
		dir.TotalBytes, dir.UsableBytes = described.TotalBytes, described.FreeBytes
	}
	for _, log := range described.Logs {
		if request.Topics != nil && !wanted[partition{log.Topic, log.Partition}] {
			continue
		}
		if len(dir.Topics) == 0 || dir.Topics[len(dir.Topics)-1].Topic != log.Topic {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: log.Topic})
		}
		topic := &dir.Topics[len(dir.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: log.Partition, Size: log.Bytes})
	}
	return &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}
}
