package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
)

const errSecurityDisabled errcode.Code = 54

// errNoACLs is the answer of a Kafka without an authorizer, which MirrorMaker 2 takes quietly.
var errNoACLs = errcode.Errorf(errSecurityDisabled, "there is no access control, so there are no ACLs; every caller may do everything")

func (c *call) describeACLs(*kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	return &kmsg.DescribeACLsResponse{ErrorCode: c.code(forAdmin, errNoACLs), ErrorMessage: message(errNoACLs)}
}

func (c *call) createACLs(request *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	refusal := kmsg.CreateACLsResponseResult{ErrorCode: c.code(forAdmin, errNoACLs), ErrorMessage: message(errNoACLs)}
	return &kmsg.CreateACLsResponse{Results: slices.Repeat([]kmsg.CreateACLsResponseResult{refusal}, len(request.Creations))}
}

func (c *call) deleteACLs(request *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	refusal := kmsg.DeleteACLsResponseResult{ErrorCode: c.code(forAdmin, errNoACLs), ErrorMessage: message(errNoACLs)}
	return &kmsg.DeleteACLsResponse{Results: slices.Repeat([]kmsg.DeleteACLsResponseResult{refusal}, len(request.Filters))}
}
