package oracle

import "github.com/twmb/franz-go/pkg/kmsg"

func anyACL() *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

// aclStories have a Kafka without an authorizer, which is its default.
var aclStories = []story{
	{"no access control", on(kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs), func(s *scene) {
		grant := kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: s.name("t"), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:a", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		filter := kmsg.DeleteACLsRequestFilter{
			ResourceType: grant.ResourceType, ResourceName: &grant.ResourceName, ResourcePatternType: grant.ResourcePatternType,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}
		each := func(step string, query *kmsg.DescribeACLsRequest) {
			s.ask(step, query)
			s.ask(step, &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{grant, grant}})
			s.ask(step, &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{filter, filter}})
		}
		each("good ACLs", anyACL())
		grant.ResourceType, filter.ResourceType = 0, 0
		each("an unknown resource type", edited(anyACL(), func(r *kmsg.DescribeACLsRequest) { r.ResourceType = 0 }))
	}},
}
