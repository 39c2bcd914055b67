package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/sasl"
)

func newUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Manage the users who log in with a password",
		Long: `Manage the users who log in with a password. Log in as admin to do so.

Under --require-auth a new user may do nothing, until "echolog acl allow" says otherwise.`,
		Example: `  echolog user create alice --password-stdin --user admin --password-file admin.txt < alice.txt
  echolog user list`,
	}
	conn := addConnectionFlags(cmd)
	return withSubcommands(cmd,
		newPasswordCommand(conn, "create NAME", "Create a user", "created user %s", (*client.Client).CreateUser),
		newUserListCommand(conn),
		newPasswordCommand(conn, "password NAME", "Change a user's password; its open connections stay", "changed the password of user %s", (*client.Client).SetPassword),
		newUserDeleteCommand(conn))
}

func newPasswordCommand(conn *connection, use, short, done string, set func(*client.Client, context.Context, string, string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: userArg}
	cmd.Example = fmt.Sprintf("  echolog user %s alice --password-stdin < alice.txt", cmd.Name())
	fromStdin := cmd.Flags().Bool("password-stdin", false, "read the new password from stdin; without this, a terminal is asked for it")
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		password, err := readNewPassword(cmd, args[0], *fromStdin)
		if err == nil {
			err = set(brokers, cmd.Context(), args[0], password)
		}
		if err == nil {
			notef(cmd, done, args[0])
		}
		return err
	})
	return cmd
}

// userArg does not quote a second argument, which is most likely a password.
func userArg(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("there is more than a NAME; a password is never an argument, since other users of the machine can read those")
	}
	if err := exactArgs("NAME")(cmd, args); err != nil {
		return err
	}
	return naming.CheckUser(args[0])
}

func readNewPassword(cmd *cobra.Command, user string, fromStdin bool) (string, error) {
	if !isTerminal(os.Stdin) {
		if !fromStdin {
			return "", usageErrorf("the password is missing; pipe it in, and give --password-stdin")
		}
		password, err := sasl.ReadSecret(interruptibleReader{source: os.Stdin, signalled: cmd.Context().Done()}, sasl.MaxPasswordBytes)
		if err != nil {
			return "", fmt.Errorf("the password on stdin: %w", err)
		}
		return password, nil
	}
	password, err := askPassword(cmd, "New password of "+user)
	if err != nil {
		return "", err
	}
	repeated, err := askPassword(cmd, "Once more")
	if err == nil && repeated != password {
		err = errors.New("the two passwords differ; nothing was changed")
	}
	return password, err
}

func newUserDeleteCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a user, and end its connections", Example: "  echolog user delete alice", Args: userArg}
	confirm := addYesFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, args []string) error {
		if err := confirm.askf(cmd, "Delete user %s, and end its connections?", args[0]); err != nil {
			return err
		}
		if err := brokers.DeleteUser(cmd.Context(), args[0]); err != nil {
			return err
		}
		notef(cmd, "deleted user %s; its ACLs and quotas stay, and would apply to a new user of that name", args[0])
		return nil
	})
	return cmd
}

func newUserListCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the users", Example: "  echolog user list --json", Args: exactArgs()}
	output := addJSONFlag(cmd)
	cmd.RunE = conn.run(func(cmd *cobra.Command, brokers *client.Client, _ []string) error {
		users, err := brokers.Users(cmd.Context())
		if err != nil {
			return err
		}
		list := userList{}
		for _, user := range users {
			list = append(list, userDescription(user))
		}
		return output.print(cmd, list)
	})
	return cmd
}

type userDescription struct {
	Name       string             `json:"name"`
	Mechanisms []client.Mechanism `json:"mechanisms"`
}

type userList []userDescription

func (l userList) fill(rows table) {
	rows.row("NAME", "MECHANISMS")
	for _, user := range l {
		rows.row(user.Name, formatList(user.Mechanisms))
	}
}
