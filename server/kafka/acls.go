package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
)

// A caller that has not logged in gets SECURITY_DISABLED, as from a Kafka without an
// authorizer. MirrorMaker 2 takes that quietly.

func (c *call) describeACLs(request *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	found, err := c.ListACLs(aclFilterOf(kmsg.DeleteACLsRequestFilter{
		ResourceType: request.ResourceType, ResourceName: request.ResourceName, ResourcePatternType: request.ResourcePatternType,
		Principal: request.Principal, Host: request.Host, Operation: request.Operation, PermissionType: request.PermissionType,
	}))
	response := &kmsg.DescribeACLsResponse{ErrorCode: c.code(forAdmin, err), ErrorMessage: new(orEmpty(message(err)))}
	for i, acl := range found.ACLs { // Those of one resource are together.
		if i == 0 || acl.Resource != found.ACLs[i-1].Resource || acl.Pattern != found.ACLs[i-1].Pattern {
			response.Resources = append(response.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: kmsg.ACLResourceType(acl.Type), ResourceName: acl.Name, ResourcePatternType: kmsg.ACLResourcePatternType(acl.Pattern),
			})
		}
		last := &response.Resources[len(response.Resources)-1]
		last.ACLs = append(last.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: acl.Principal, Host: acl.Host, Operation: kmsg.ACLOperation(acl.Operation), PermissionType: kmsg.ACLPermissionType(acl.Permission),
		})
	}
	return response
}

func (c *call) createACLs(request *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	var change codec.PolicyChange
	for _, acl := range request.Creations {
		change.AddACLs = append(change.AddACLs, codec.ACL{
			Resource: codec.Resource{Type: codec.ResourceType(acl.ResourceType), Name: acl.ResourceName}, Pattern: codec.Pattern(acl.ResourcePatternType),
			Principal: acl.Principal, Host: acl.Host, Operation: codec.Operation(acl.Operation), Permission: codec.Permission(acl.PermissionType),
		})
	}
	outcome, refusal := c.ChangePolicy(change)
	response := kmsg.NewPtrCreateACLsResponse()
	for i := range request.Creations {
		err := refusal
		if err == nil {
			err = outcome.AddACLs[i]
		}
		response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: c.code(forAdmin, err), ErrorMessage: cmp.Or(message(err), new(""))})
	}
	return response
}

func (c *call) deleteACLs(request *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	var change codec.PolicyChange
	for _, filter := range request.Filters {
		change.RemoveACLs = append(change.RemoveACLs, aclFilterOf(filter))
	}
	outcome, refusal := c.ChangePolicy(change)
	response := kmsg.NewPtrDeleteACLsResponse()
	for i := range request.Filters {
		var removed []codec.ACL
		err := refusal
		if err == nil {
			removed, err = outcome.Removed[i], outcome.RemoveACLs[i]
		}
		result := kmsg.DeleteACLsResponseResult{ErrorCode: c.code(forAdmin, err), ErrorMessage: message(err)}
		for _, acl := range removed {
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: kmsg.ACLResourceType(acl.Type), ResourceName: acl.Name, ResourcePatternType: kmsg.ACLResourcePatternType(acl.Pattern),
				Principal: acl.Principal, Host: acl.Host, Operation: kmsg.ACLOperation(acl.Operation), PermissionType: kmsg.ACLPermissionType(acl.Permission),
			})
		}
		response.Results = append(response.Results, result)
	}
	return response
}

func aclFilterOf(f kmsg.DeleteACLsRequestFilter) codec.ACLFilter {
	return codec.ACLFilter{
		Resource: codec.Resource{Type: codec.ResourceType(filterValue(f.ResourceType)), Name: filterText(f.ResourceName)},
		Pattern:  codec.Pattern(filterValue(f.ResourcePatternType)), Principal: filterText(f.Principal), Host: filterText(f.Host),
		Operation: codec.Operation(filterValue(f.Operation)), Permission: codec.Permission(filterValue(f.PermissionType)),
	}
}

// filterValue swaps Kafka's UNKNOWN, which is 0, and its ANY, which is 1. The core takes 0 for any, and refuses 1.
func filterValue[Value ~int8](value Value) Value {
	if value == 0 || value == 1 {
		return 1 - value
	}
	return value
}

// filterText keeps an empty text from selecting every ACL, which in Kafka only null does.
func filterText(text *string) string {
	const inNoACL = "\x00"
	if text == nil {
		return ""
	}
	return cmp.Or(*text, inNoACL)
}
