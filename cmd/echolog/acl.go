package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
)

func newACLCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acl",
		Short: "Say who may do what",
		Long: `Say who may do what.

A broker with --require-auth denies whatever no ACL allows, and a deny wins over an allow.
The user admin may do everything. Other brokers only log what they would deny.`,
		Example: `  echolog acl allow --user shop --producer --topic orders
  echolog acl allow --user billing --consumer --topic orders --group billing
  echolog acl list --user billing`,
	}
	conn := addConnectionFlags(cmd)
	allow := newACLAddCommand(conn, client.Allow, "Allow a user some operations", `  echolog acl allow --user shop --producer --topic orders --transactional-id shop-1
  echolog acl allow --user billing --consumer --topic orders --group billing
  echolog acl allow --user team-a --operation all --topic team-a. --group team-a. --prefix
  echolog acl allow --user '*' --operation describe --cluster`)
	deny := newACLAddCommand(conn, client.Deny, "Deny a user some operations, whatever other ACLs allow", `  echolog acl deny --user intern --operation all --topic salaries
  echolog acl deny --user '*' --operation write --topic '*' --host 10.9.0.0/16`)
	return withSubcommands(cmd, allow, deny, newACLListCommand(conn), newACLRemoveCommand(conn))
}

func newACLAddCommand(conn *connection, permission client.Permission, short, example string) *cobra.Command {
	cmd := &cobra.Command{Use: string(permission), Short: short, Example: example, Args: exactArgs()}
	flags := addACLFlags(cmd, conn)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		acls, err := flags.rules(permission)
		if err != nil {
			return err
		}
		return conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
			if err := brokers.AddACLs(cmd.Context(), acls...); err != nil {
				return err
			}
			noteACLs(cmd, "added", acls)
			if permission == client.Allow && flags.consumer && len(flags.groups) == 0 {
				notef(cmd, "to consume in a group, the user also needs: --consumer --group NAME")
			}
			return nil
		})(cmd, args)
	}
	return cmd
}

func newACLListCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List ACLs",
		Long: `List ACLs.

With a user or a name, list all that apply to it, including those for "*" and for a prefix.`,
		Example: `  echolog acl list
  echolog acl list --topic orders
  echolog acl list --user billing --json`,
		Args: exactArgs(),
	}
	flags, output := addACLFlags(cmd, conn), addJSONFlag(cmd)
	flags.addPermissionFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filters, err := flags.filters(client.Matching)
		if err != nil {
			return err
		}
		return conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
			found, err := findACLs(cmd, brokers, withWildcards(filters))
			if err != nil {
				return err
			}
			return output.print(cmd, aclList(orEmpty(found)))
		})(cmd, args)
	}
	return cmd
}

// withWildcards adds filters for the ACLs of every user, and of every operation.
func withWildcards(filters []client.ACL) []client.ACL {
	for _, filter := range filters {
		if filter.User != "" {
			filter.User = wildcard
			filters = append(filters, filter)
		}
	}
	for _, filter := range filters {
		if filter.Operation != "" {
			filter.Operation = client.OpAll
			filters = append(filters, filter)
		}
	}
	return filters
}

func newACLRemoveCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove",
		Short: "Remove ACLs",
		Long: `Remove ACLs.

The flags of an allow or a deny remove what it added. Each flag that is left out selects more.`,
		Example: `  echolog acl remove --user shop --producer --topic orders
  echolog acl remove --user intern`,
		Args: exactArgs(),
	}
	flags, confirm := addACLFlags(cmd, conn), addYesFlag(cmd)
	flags.addPermissionFlag(cmd)
	all := cmd.Flags().Bool("all", false, "remove every ACL")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filters, err := flags.filters(client.Literal)
		switch {
		case err != nil:
			return err
		case *all != slices.Equal(filters, []client.ACL{{}}):
			return usageErrorf("say which ACLs to remove, such as with --user or --topic, or else give --all alone")
		}
		return conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
			found, err := findACLs(cmd, brokers, filters)
			if err != nil {
				return err
			}
			if len(found) == 0 {
				return errors.New(`no ACL is selected, so none was removed; "echolog acl list" shows them, and one for a prefix needs --prefix`)
			}
			if err := confirm.askf(cmd, "Remove %s?", formatCount(len(found), "ACL")); err != nil {
				return err
			}
			removed, err := brokers.RemoveACLs(cmd.Context(), filters...)
			noteACLs(cmd, "removed", removed)
			return err
		})(cmd, args)
	}
	return cmd
}

func findACLs(cmd *cobra.Command, brokers *client.Client, filters []client.ACL) (all []client.ACL, err error) {
	seen := map[client.ACL]bool{}
	for _, filter := range filters {
		found, err := brokers.ACLs(cmd.Context(), filter)
		if err != nil {
			return nil, err
		}
		for _, acl := range found {
			if !seen[acl] {
				seen[acl], all = true, append(all, acl)
			}
		}
	}
	return all, nil
}

func noteACLs(cmd *cobra.Command, verb string, acls []client.ACL) {
	for _, acl := range acls {
		what, from := string(acl.Resource)+" "+acl.Name, ""
		if acl.Resource == client.ResourceCluster {
			what = "the cluster"
		} else if acl.Pattern == client.Prefixed {
			what = "each " + string(acl.Resource) + " that begins with " + acl.Name
		}
		if acl.Host != "" && acl.Host != wildcard {
			from = " from " + acl.Host
		}
		notef(cmd, "%s: %s %s %s on %s%s", verb, acl.Permission, acl.User, acl.Operation, what, from)
	}
}

type aclList []client.ACL

func (l aclList) fill(t table) {
	t.row("USER", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "PATTERN", "HOST")
	for _, acl := range l {
		t.row(acl.User, acl.Permission, acl.Operation, acl.Resource, acl.Name, acl.Pattern, acl.Host)
	}
}
