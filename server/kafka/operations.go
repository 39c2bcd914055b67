package kafka

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/session"
)

// applicable has the operations of which a client that asks what it may do is told.
var applicable = map[codec.ResourceType]int32{
	codec.ResourceTopic: operationSet(kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs),
	codec.ResourceCluster: operationSet(kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite),
	codec.ResourceGroup: operationSet(kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs),
}

func operationSet(members ...kmsg.ACLOperation) (bits int32) {
	for _, operation := range members {
		bits |= 1 << operation
	}
	return bits
}

// operations returns a reply's field for what the caller may do, which has a value of its own if nobody asked.
func (c *call) operations(asked bool, resource codec.Resource) int32 {
	if !asked {
		return math.MinInt32
	}
	allowed := c.Operations(resource)
	if resource == session.Cluster && !allowed.Has(codec.OpDescribe) {
		return 0
	}
	return int32(allowed) & applicable[resource.Type]
}
