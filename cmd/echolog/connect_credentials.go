package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/sasl"
)

const adminUser = "admin"

// addCredentials gives config its user and password, or its token. No flag takes a secret itself, since
// every user of a machine can read a process's arguments.
func (c *connection) addCredentials(cmd *cobra.Command, p profile, config *client.Config) (err error) {
	names := c.names
	inVariable := os.Getenv(names.variable("password"))
	if p.TokenFile == "" && (p.PasswordFile != "" || inVariable != "" && p.Cert == "") {
		p.User = cmp.Or(p.User, c.defaultUser)
	}
	config.User, config.Mechanism = p.User, client.Mechanism(strings.ToUpper(p.Mechanism))
	if err := p.checkCredentials(names); err != nil {
		return err
	}
	switch {
	case p.TokenFile != "":
		config.Token = func(context.Context) (string, error) {
			token, err := sasl.ReadSecretFile(p.TokenFile, sasl.MaxTokenBytes)
			return strings.TrimSpace(token), err
		}
		if _, err := config.Token(cmd.Context()); err != nil {
			return usageErrorf("--%s: %w", names.flag("token-file"), err)
		}
	case p.User == "":
	case p.PasswordFile != "":
		if config.Password, err = sasl.ReadSecretFile(p.PasswordFile, sasl.MaxPasswordBytes); err != nil {
			return usageErrorf("--%s: %w", names.flag("password-file"), err)
		}
	case inVariable != "":
		if config.Password, err = sasl.ReadSecret(strings.NewReader(inVariable), sasl.MaxPasswordBytes); err != nil {
			return usageErrorf("$%s: %w", names.variable("password"), err)
		}
	case isTerminal(os.Stdin):
		config.Password, err = askPassword(cmd, "Password of "+p.User)
	default:
		return usageErrorf("user %q has no password; set $%s, or give --%s", p.User, names.variable("password"), names.flag("password-file"))
	}
	return err
}

func (p profile) checkCredentials(names flagNames) error {
	mechanism := strings.ToUpper(p.Mechanism)
	switch {
	case p.TokenFile != "" && (p.User != "" || p.PasswordFile != ""):
		return usageErrorf("--%s names its own user; give no --%s or --%s with it", names.flag("token-file"), names.flag("user"), names.flag("password-file"))
	case p.PasswordFile != "" && p.User == "":
		return usageErrorf("--%s needs --%s", names.flag("password-file"), names.flag("user"))
	case mechanism == sasl.OAuthBearer && p.TokenFile == "":
		return usageErrorf("--%s %s needs --%s", names.flag("mechanism"), p.Mechanism, names.flag("token-file"))
	case mechanism != "" && mechanism != sasl.OAuthBearer && p.User == "":
		return usageErrorf("--%s %s needs --%s", names.flag("mechanism"), p.Mechanism, names.flag("user"))
	}
	return nil
}

// askPassword reads a line from the terminal without showing it.
func askPassword(cmd *cobra.Command, prompt string) (string, error) {
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s: ", printable(prompt))
	defer fmt.Fprintln(cmd.ErrOrStderr())
	var password []byte
	typed := make(chan error, 1)
	go func() { // After a signal it ends with the process.
		var err error
		password, err = term.ReadPassword(terminal)
		typed <- err
	}()
	select {
	case err := <-typed:
		if err != nil {
			return "", fmt.Errorf("cannot read the password: %w", err)
		}
		return string(password), nil
	case <-cmd.Context().Done():
		return "", errors.Join(cmd.Context().Err(), term.Restore(terminal, state))
	}
}

// addSubjectFlag is for a command whose --user says whom it is about. The result is set before the command runs, and may be empty.
//
// Who logs in is then named by --as. Without that, --user admin still does so: admin needs no rule, and a
// script can give the same flags to every command.
func addSubjectFlag(cmd *cobra.Command, conn *connection, usage string) (subject *string) {
	subject = new(string)
	var users []string
	var caller string
	cmd.Flags().StringArrayVar(&users, "user", nil, usage)
	cmd.Flags().StringVar(&caller, "as", "", "log in as `NAME` (default $ECHOLOG_USER, the context's user, or admin if there is a password)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if i := slices.Index(users, adminUser); i >= 0 && caller == "" {
			caller, users = adminUser, slices.Delete(users, i, i+1)
		}
		if len(users) > 1 {
			return errors.New("--user is given twice; it says whom the command is about, and --as says who logs in")
		}
		conn.given.User, conn.defaultUser, *subject = caller, adminUser, strings.Join(users, "")
		return nil
	}
	return subject
}
