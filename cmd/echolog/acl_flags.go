package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/naming"
)

const wildcard = "*"

// operationsOn has the operations that some request needs on each kind of resource.
var operationsOn = map[client.Resource][]client.Operation{
	client.ResourceTopic: {
		client.OpAll, client.OpRead, client.OpWrite, client.OpCreate, client.OpDelete, client.OpAlter, client.OpDescribe, client.OpDescribeConfigs, client.OpAlterConfigs,
	},
	client.ResourceGroup:           {client.OpAll, client.OpRead, client.OpDelete, client.OpDescribe, client.OpDescribeConfigs, client.OpAlterConfigs},
	client.ResourceTransactionalID: {client.OpAll, client.OpWrite, client.OpDescribe},
	client.ResourceCluster: {
		client.OpAll, client.OpCreate, client.OpDelete, client.OpAlter, client.OpDescribe, client.OpDescribeConfigs, client.OpAlterConfigs, client.OpIdempotentWrite, client.OpClusterAction,
	},
}

const operationWords = "read, write, create, delete, alter, describe, describe-configs, alter-configs, idempotent-write, cluster-action or all"

// aclFlags stand for one ACL, or filter, for each resource, operation and host that they name.
type aclFlags struct {
	cmd                                 *cobra.Command
	user                                *string
	topics, groups, transactionalIDs    []string
	operations, hosts                   []string
	cluster, prefix, producer, consumer bool
	permission                          string
}

func addACLFlags(cmd *cobra.Command, conn *connection) *aclFlags {
	f, flags := &aclFlags{cmd: cmd, user: addSubjectFlag(cmd, conn, "the user `NAME` that the ACLs are for, or * for all")}, cmd.Flags()
	flags.StringArrayVar(&f.topics, "topic", nil, "a topic's `NAME`, or * for all; may be repeated")
	flags.StringArrayVar(&f.groups, "group", nil, "a group's `NAME`, or * for all; may be repeated")
	flags.StringArrayVar(&f.transactionalIDs, "transactional-id", nil, "a transactional `ID`, or * for all; may be repeated")
	flags.BoolVar(&f.cluster, "cluster", false, "the cluster as a whole")
	flags.BoolVar(&f.prefix, "prefix", false, "take each name as a prefix")
	flags.StringSliceVar(&f.operations, "operation", nil, "`OP,...` of "+operationWords)
	flags.BoolVar(&f.producer, "producer", false, "what a producer needs: write on the topics and transactional ids")
	flags.BoolVar(&f.consumer, "consumer", false, "what a consumer needs: read on the topics and groups")
	flags.StringSliceVar(&f.hosts, "host", nil, "only for callers at this `ADDRESS`, or in a range such as 10.0.0.0/8; may be repeated")
	return f
}

func (f *aclFlags) addPermissionFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.permission, "permission", "", "only those that `allow`, or only those that deny")
}

// rules returns the ACLs to add.
func (f *aclFlags) rules(permission client.Permission) ([]client.ACL, error) {
	switch {
	case *f.user == "":
		return nil, usageErrorf("--user is missing; give a name, or '*' for all (admin needs no ACL)")
	case len(f.resources(client.Literal)) == 0:
		return nil, usageErrorf("give --topic, --group, --transactional-id or --cluster")
	case len(f.operations) == 0 && !f.producer && !f.consumer:
		return nil, usageErrorf("give --producer, --consumer or --operation")
	}
	for _, resource := range f.resources(client.Literal) {
		if err := checkACLName(resource); err != nil {
			return nil, err
		}
	}
	f.permission = string(permission)
	return f.filters(client.Literal)
}

// checkACLName refuses a name that was surely meant to cover more than it would.
func checkACLName(acl client.ACL) error {
	switch stem, starred := strings.CutSuffix(acl.Name, wildcard); {
	case acl.Resource == client.ResourceCluster || acl.Name == wildcard && acl.Pattern == client.Literal:
		return nil
	case acl.Name == wildcard:
		return usageErrorf("--%s '*' is every %s already; leave out --prefix", acl.Resource, acl.Resource)
	case starred:
		return usageErrorf("--%s %q: a * stands for all only by itself; give --%s %q --prefix", acl.Resource, acl.Name, acl.Resource, stem)
	case acl.Resource == client.ResourceTopic && naming.CheckTopic(acl.Name) != nil && strings.Trim(acl.Name, ".") != "":
		return usageErrorf("--topic %q: no topic has such a name; give --topic once for each", acl.Name)
	}
	return nil
}

// filters takes pattern for the names that are no prefixes.
func (f *aclFlags) filters(pattern client.Pattern) ([]client.ACL, error) {
	resources, hosts := f.resources(pattern), f.hosts
	users := f.cmd.Flags().Lookup("user").Value.(pflag.SliceValue).GetSlice()
	switch {
	case f.permission != "" && f.permission != string(client.Allow) && f.permission != string(client.Deny):
		return nil, usageErrorf("--permission %q: give allow or deny", f.permission)
	// An unset variable in a script must not widen a filter.
	case slices.Contains(slices.Concat(users, f.topics, f.groups, f.transactionalIDs, f.hosts), ""):
		return nil, usageErrorf("a name is empty; give one, or '*' for all")
	case len(resources) == 0 && f.prefix:
		resources = []client.ACL{{Pattern: client.Prefixed}}
	case len(resources) == 0:
		resources = []client.ACL{{}}
	}
	if len(hosts) == 0 {
		hosts = []string{""}
	}
	acls, err := f.withOperations(resources)
	var all []client.ACL
	for _, acl := range acls {
		for _, acl.Host = range hosts {
			acl.User, acl.Permission = strings.TrimPrefix(*f.user, "User:"), client.Permission(f.permission)
			all = append(all, acl)
		}
	}
	return all, err
}

func (f *aclFlags) resources(pattern client.Pattern) (all []client.ACL) {
	if f.prefix {
		pattern = client.Prefixed
	}
	add := func(resource client.Resource, names []string) {
		for _, name := range names {
			all = append(all, client.ACL{Resource: resource, Name: name, Pattern: pattern})
		}
	}
	add(client.ResourceTopic, f.topics)
	add(client.ResourceGroup, f.groups)
	add(client.ResourceTransactionalID, f.transactionalIDs)
	if f.cluster {
		all = append(all, client.ACL{Resource: client.ResourceCluster})
	}
	return all
}

// withOperations gives each resource those of the operations that apply to it. Each must be of some use.
func (f *aclFlags) withOperations(resources []client.ACL) (all []client.ACL, err error) {
	wanted := f.wantedOperations()
	if len(wanted) == 0 {
		return resources, nil
	}
	used := map[client.Operation]bool{}
	for _, operation := range wanted {
		if !slices.Contains(operationsOn[client.ResourceTopic], operation) && !slices.Contains(operationsOn[client.ResourceCluster], operation) {
			return nil, usageErrorf("--operation %q: give %s", operation, operationWords)
		}
	}
	for _, acl := range resources {
		before := len(all)
		for _, acl.Operation = range wanted {
			if acl.Resource == "" || slices.Contains(operationsOn[acl.Resource], acl.Operation) {
				all, used[acl.Operation] = append(all, acl), true
			}
		}
		if len(all) == before {
			return nil, usageErrorf("--%s has no use for %s; its operations are %s", acl.Resource, formatList(wanted), formatList(operationsOn[acl.Resource]))
		}
	}
	for _, operation := range wanted {
		if !used[operation] {
			return nil, usageErrorf("%s applies to none of the resources given; add one, such as --topic", operation)
		}
	}
	return all, nil
}

func (f *aclFlags) wantedOperations() (wanted []client.Operation) {
	if f.producer {
		wanted = append(wanted, client.OpWrite)
	}
	if f.consumer {
		wanted = append(wanted, client.OpRead)
	}
	for _, word := range f.operations {
		if operation := client.Operation(strings.ToLower(word)); !slices.Contains(wanted, operation) {
			wanted = append(wanted, operation)
		}
	}
	return wanted
}
