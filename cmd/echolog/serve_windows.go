package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// The broker and its storage stand on system calls that Windows lacks.

func newServeCommand() *cobra.Command { return needsLinux("serve", "Run a broker") }

func newLogCommand() *cobra.Command { return needsLinux("log", "Read a broker's data directory") }

func needsLinux(name, purpose string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: purpose + " (needs Linux)", Example: "  wsl echolog " + name, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error {
			return errors.New(name + " needs Linux; run it there, in WSL or in a container. The client commands work here")
		},
	}
}
