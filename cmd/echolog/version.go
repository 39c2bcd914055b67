package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/internal/build"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  echolog version",
		Args:    exactArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "echolog", version())
			return err
		},
	}
}

func version() string {
	return fmt.Sprintf("%s %s %s/%s commit %s", build.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, build.Commit())
}
