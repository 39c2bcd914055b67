package main

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
)

func newContextCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:   "context",
		Short: "Save a cluster's address and credentials under a name",
		Long: `A context is a named set of the flags that reach a cluster. Every client command
takes them from the current context, or from the one that --context names.

A context has the paths of passwords, tokens and keys, and never the secrets.`,
		Example: `  echolog context set prod -b broker1:9092 --tls-ca ca.pem --user alice --password-file alice.txt
  echolog context use prod
  echolog topic list`,
	}, newContextSetCommand(), newContextUseCommand(), newContextListCommand(), newContextRemoveCommand())
}

// changeContexts makes a command's RunE of change, which returns what to tell the user once it is saved.
func changeContexts(change func(all *contexts, args []string) (outcome string, err error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		all, err := loadContexts()
		if err != nil {
			return err
		}
		outcome, err := change(all, args)
		if err == nil {
			err = all.save()
		}
		if err == nil {
			notef(cmd, "%s", outcome)
		}
		return err
	}
}

func newContextSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Create a context, or change some of its flags", Args: exactArgs("NAME"),
		Example: "  echolog context set prod -b broker1:9092 --tls-ca ca.pem --user alice --password-file alice.txt",
	}
	var given profile
	given.addFlags(cmd.Flags(), "")
	cmd.RunE = changeContexts(func(all *contexts, args []string) (outcome string, err error) {
		name := args[0]
		if name == "" || printable(name) != name {
			return "", usageErrorf("%q cannot name a context; use visible characters", name)
		}
		saved := given.over(all.Profiles[name])
		if cmd.Flags().Changed("user") && given.User == "" {
			saved.User, saved.PasswordFile, saved.Mechanism = "", "", given.Mechanism
		}
		for flag, path := range map[string]*string{
			"tls-ca": &saved.CA, "tls-cert": &saved.Cert, "tls-key": &saved.Key, "password-file": &saved.PasswordFile, "token-file": &saved.TokenFile,
		} {
			if cmd.Flags().Changed(flag) && cmd.Flags().Lookup(flag).Value.String() == "" {
				*path = ""
			} else if *path != "" { // The context is used from any directory.
				if *path, err = filepath.Abs(*path); err != nil {
					return "", err
				}
			}
		}
		if err := saved.check(); err != nil {
			return "", err
		}
		all.Profiles[name] = saved
		if all.Current == name {
			return "saved context " + name, nil
		}
		return "saved context " + name + "; make it the current one with: echolog context use " + name, nil
	})
	return cmd
}

// check refuses what no command could use. A password or token may be written later.
func (p profile) check() error {
	p.Brokers = cmp.Or(p.Brokers, defaultBrokerAddress)
	if _, err := p.addresses(""); err != nil {
		return err
	}
	if _, err := p.tlsConfig(""); err != nil {
		return err
	}
	return p.checkCredentials("")
}

func newContextUseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "use NAME", Short: "Make a context the current one", Example: "  echolog context use prod"}
	none := cmd.Flags().Bool("none", false, "have no current context, in place of NAME")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *none {
			return exactArgs()(cmd, args)
		}
		return exactArgs("NAME")(cmd, args)
	}
	cmd.RunE = changeContexts(func(all *contexts, args []string) (string, error) {
		if *none {
			all.Current = ""
			return "using no context", nil
		}
		all.Current = args[0]
		_, err := all.find(all.Current)
		return "using context " + all.Current, err
	})
	return cmd
}

func newContextRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Forget a context; the files that it names stay", Args: exactArgs("NAME"),
		Example: "  echolog context remove prod",
		RunE: changeContexts(func(all *contexts, args []string) (string, error) {
			_, err := all.find(args[0])
			delete(all.Profiles, args[0])
			if all.Current == args[0] {
				all.Current = ""
			}
			return "removed context " + args[0], err
		}),
	}
}

func newContextListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the contexts", Example: "  echolog context list --json", Args: exactArgs()}
	output := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		all, err := loadContexts()
		if err != nil {
			return err
		}
		list := contextList{}
		for _, name := range slices.Sorted(maps.Keys(all.Profiles)) {
			list = append(list, contextDescription{Name: name, Current: name == all.Current, profile: all.Profiles[name]})
		}
		return output.print(cmd, list)
	}
	return cmd
}

type contextDescription struct {
	Name    string `json:"name"`
	Current bool   `json:"current"`
	profile
}

type contextList []contextDescription

func (l contextList) fill(rows table) {
	words := map[bool]string{true: "yes", false: absent}
	rows.row("NAME", "CURRENT", "BROKERS", "TLS", "LOGIN")
	for _, c := range l {
		rows.row(c.Name, words[c.Current], cmp.Or(c.Brokers, defaultBrokerAddress), words[c.usesTLS()], cmp.Or(c.User, c.TokenFile, c.Cert, absent))
	}
}
