//go:build long

package jvm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/secured"
)

func TestToolsForACLs(t *testing.T) {
	c, b := startGuarded(t)
	properties := func(user, password string) string {
		return b.File(user+".properties", strings.Join(append(trusting(b), withPassword("SCRAM-SHA-512", user, password)...), "\n"))
	}
	acls := func(args string) string {
		return strings.Join(c.tool("AclCommand", args, "--command-config", properties("admin", secured.AdminPassword)), "\n")
	}
	require.NoError(t, b.Admin.CreateUser(t.Context(), "shop", "its own"))
	_, err := b.Admin.CreateTopic(t.Context(), client.TopicSpec{Name: "orders"})
	require.NoError(t, err)

	acls("--add --allow-principal User:shop --producer --consumer --topic ord --group bill --resource-pattern-type prefixed")
	require.NoError(t, b.Admin.AddACLs(t.Context(), client.ACL{User: "*", Permission: client.Deny, Operation: client.OpDelete, Resource: client.ResourceTopic, Name: "*"}))
	listed := acls("--list --topic orders --resource-pattern-type match")
	require.Contains(t, listed, "name=ord, patternType=PREFIXED")
	require.Contains(t, listed, "(principal=User:shop, host=*, operation=WRITE, permissionType=ALLOW)")
	require.Contains(t, listed, "(principal=User:*, host=*, operation=DELETE, permissionType=DENY)")

	shop := properties("shop", "its own")
	require.Contains(t, strings.Join(c.tool(producerPerfTestTool, "--topic orders --num-records 2 --record-size 3 --throughput -1 --command-config", shop), "\n"), "2 records sent")
	require.Len(t, c.tool(consoleConsumerTool, "--include .* --group billing --from-beginning --max-messages 2 --command-config", shop), 2)

	acls("--remove --force --topic ord --resource-pattern-type prefixed")
	left, err := b.Admin.ACLs(t.Context(), client.ACL{User: "shop"})
	require.NoError(t, err)
	require.Equal(t, []client.ACL{{User: "shop", Permission: client.Allow, Operation: client.OpRead, Resource: client.ResourceGroup, Name: "bill", Pattern: client.Prefixed, Host: "*"}}, left)
}
