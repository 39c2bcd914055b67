package tree_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

func TestTheStoredSampleOfAPolicyOpens(t *testing.T) {
	nodes := readSample(t, "testdata/policy-v1.txt")
	head, err := tree.Decode[tree.PolicyHead](tree.PolicyPath, nodes[tree.PolicyPath])
	require.NoError(t, err)
	path := head.Pages[0]
	require.Equal(t, tree.PolicyHead{Revision: 9, Secret: []byte("secret"), Writes: 3, Pages: []string{tree.PolicyPagePath(3, nodes[path])}, Awaited: []int32{2}, Heard: []int32{1}}, head)
	page, err := tree.DecodePolicyPage(path, nodes[path])
	require.NoError(t, err)
	require.Equal(t, tree.PolicyPage{
		Users: []codec.User{{Name: "shop", Created: 7, Credentials: []codec.Credential{{
			Mechanism: codec.ScramSHA256, Iterations: 4096, Salt: []byte("salt"), StoredKey: bytes.Repeat([]byte{1}, 32), ServerKey: bytes.Repeat([]byte{2}, 32),
		}}}},
		ACLs: []codec.ACL{{
			Resource: codec.Resource{Type: codec.ResourceTopic, Name: "ord"}, Pattern: codec.PatternPrefixed,
			Principal: "User:shop", Host: "10.0.0.0/8", Operation: codec.OpWrite, Permission: codec.Allow,
		}},
		Quotas: []codec.Quota{{
			QuotaEntity: codec.QuotaEntity{User: codec.QuotaName{Scope: codec.QuotaNamed, Name: "shop"}, ClientID: codec.QuotaName{Scope: codec.QuotaDefault}},
			ProduceRate: 1, ConsumeRate: 2, Connections: 3,
		}},
	}, page)
}
