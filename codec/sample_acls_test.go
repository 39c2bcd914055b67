package codec_test

import "github.com/echolog/echolog/codec"

func aclSamples() []sample {
	acl := codec.ACL{
		Resource: codec.Resource{Type: codec.ResourceTransactionalID, Name: "shop-"}, Pattern: codec.PatternPrefixed,
		Principal: "User:shop", Host: "10.0.0.0/8", Operation: codec.OpDescribeConfigs, Permission: codec.Deny,
	}
	return []sample{
		jsonRequest("list-acls", codec.TypeListACLs, codec.ACLFilter{Resource: codec.Resource{Type: codec.ResourceTopic, Name: "orders"}, Pattern: codec.PatternMatch}),
		jsonReply("list-acls", codec.TypeListACLs, codec.ACLs{ACLs: []codec.ACL{acl}}),
		jsonRequest("add-acls", codec.TypeAddACLs, codec.ACLs{ACLs: []codec.ACL{acl}}),
		jsonRequest("remove-acls", codec.TypeRemoveACLs, codec.RemoveACLsRequest{Filters: []codec.ACLFilter{codec.ACLFilter(acl), {}}}),
	}
}
