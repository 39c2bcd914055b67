//go:build !windows

package main

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const variablePrefix = "ECHOLOG_"

// clientVariables are for the other commands, with which a broker may share its environment.
var clientVariables = []string{"BROKERS", "USER", "PASSWORD", "CONTEXT", "CONTEXTS_FILE", "FROM", "FROM_USER", "FROM_PASSWORD", "FROM_CONTEXT"}

func variableOf(flag *pflag.Flag) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// isSetting is false of the flags that only say what this run of the command does.
func isSetting(flag *pflag.Flag) bool { return flag.Name != "help" && flag.Name != checkFlag }

// warnOfUnknownVariables only warns, since Kubernetes sets such variables for a service named echolog.
// It shows no value, which might be a password.
func warnOfUnknownVariables(logger *slog.Logger, flags *pflag.FlagSet, environment []string) {
	byLetters := make(map[string]string)
	letters := strings.NewReplacer("_", "", "-", "").Replace
	flags.VisitAll(func(flag *pflag.Flag) {
		if isSetting(flag) {
			byLetters[letters(variableOf(flag))] = variableOf(flag)
		}
	})
	for _, entry := range environment {
		name, _, _ := strings.Cut(entry, "=")
		rest, ours := strings.CutPrefix(strings.ToUpper(name), variablePrefix)
		const message = "ignoring an unknown variable; each is named as a flag of serve"
		switch like := byLetters[letters(variablePrefix+rest)]; {
		case !ours || like == name || slices.Contains(clientVariables, rest):
		case like != "":
			logger.Warn(message, "variable", name, "did_you_mean", like)
		default:
			logger.Warn(message, "variable", name)
		}
	}
}
