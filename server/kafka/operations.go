package kafka

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A client may ask what it is allowed to do with a resource. Every caller may do
// all that applies to its kind.
var (
	topicOperations = operationSet(kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs)
	clusterOperations = operationSet(kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite)
	groupOperations = operationSet(kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs)
)

func operationSet(members ...kmsg.ACLOperation) (bits int32) {
	for _, operation := range members {
		bits |= 1 << operation
	}
	return bits
}

// operations returns a reply's field for the set, which has a value of its own if nobody asked.
func operations(asked bool, set int32) int32 {
	if !asked {
		return math.MinInt32
	}
	return set
}
