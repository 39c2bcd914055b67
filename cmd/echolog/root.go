package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCommand() *cobra.Command {
	root := withSubcommands(&cobra.Command{
		Use:   "echolog",
		Short: "A distributed log broker",
		Long: `EchoLog is a distributed log broker.

Data goes to stdout; summaries and errors go to stderr.
The exit code is 0 on success, 1 on failure and 2 on wrong usage.`,
		Example: `  echolog serve &
  echolog topic create greetings
  echo hello | echolog produce greetings
  echolog consume greetings`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	},
		newServeCommand(),
		newTopicCommand(),
		newProduceCommand(),
		newConsumeCommand(),
		newGroupCommand(),
		newTransactionCommand(),
		newQuotaCommand(),
		newClusterCommand(),
		newConsoleCommand(),
		newMirrorCommand(),
		newACLCommand(),
		newUserCommand(),
		newContextCommand(),
		newCertsCommand(),
		newLogCommand(),
		newPerfCommand(),
		newVersionCommand(),
		newCompletionCommand(),
	)
	root.SetVersionTemplate("echolog {{.Version}}\n")
	return root
}

// withSubcommands makes parent refuse a missing or unknown subcommand, where
// cobra would print help and succeed.
func withSubcommands(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	parent.Args = cobra.ArbitraryArgs
	parent.RunE = func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, child := range cmd.Commands() {
			if child.IsAvailableCommand() {
				names = append(names, child.Name())
			}
		}
		if len(args) > 0 {
			return usageErrorf("unknown command %q; use one of: %s", args[0], strings.Join(names, ", "))
		}
		return usageErrorf("a command is missing; use one of: %s", strings.Join(names, ", "))
	}
	return parent
}

// exactArgs names what is missing, where cobra would only count.
func exactArgs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

func requireFlags(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}
