package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACLRefusesWhatWasSurelyMeantOtherwise(t *testing.T) {
	for command, remedy := range map[string]string{
		"allow --topic t --producer":                       "--user is missing",
		"allow --user a --producer":                        "give --topic",
		"allow --user a --topic t":                         "give --producer",
		"allow --user a --topic t* --producer":             `--topic "t" --prefix`,
		"allow --user a --topic * --prefix --producer":     "leave out --prefix",
		"allow --user a --topic a,b --producer":            "once for each",
		"allow --user a --topic t --group g --producer":    "--group has no use for write",
		"allow --user a --group g --operation read,create": "create applies to none",
		"deny --user a --topic t --operation publish":      "give read, write",
		"remove":                   "--all alone",
		"remove --all --user a":    "--all alone",
		"remove --user= --topic t": "a name is empty",
		"list --permission maybe":  "allow or deny",
	} {
		var stderr strings.Builder
		root := newRootCommand()
		root.SetArgs(strings.Fields("acl " + command))
		require.Equal(t, exitUsage, execute(t.Context(), root, &stderr), command)
		require.Contains(t, stderr.String(), remedy, command)
	}
}
