//go:build !windows

package main

import (
	"log/slog"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/pflag"

	"github.com/echolog/echolog/server"
)

const logLevelFlag = "log-level"

// reloader reads the config file again, on SIGHUP.
type reloader struct {
	// running has the settings with which the broker started, and given names those from the command line.
	running *pflag.FlagSet
	given   []string
	level   *slog.LevelVar
	logger  *slog.Logger
}

// newReloader comes before completeFlags, while only the command line has changed flags.
func newReloader(flags *pflag.FlagSet) *reloader {
	r := &reloader{running: flags, level: new(slog.LevelVar)}
	flags.Visit(func(flag *pflag.Flag) { r.given = append(r.given, flag.Name) })
	return r
}

// reload leaves in force whatever cannot be read.
func (r *reloader) reload(broker *server.Server) {
	if err := r.reloadConfig(); err != nil {
		r.logger.Error("cannot reload the configuration; the one in force stays", "error", err)
	}
	if err := broker.Reload(); err != nil {
		r.logger.Error("cannot reload a certificate; the one in force stays", "error", err)
	}
}

func (r *reloader) reloadConfig() error {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	addServeFlags(flags)
	for _, name := range r.given {
		if flag := flags.Lookup(name); flag != nil { // There is none for --check=false.
			flag.Value, flag.Changed = r.running.Lookup(name).Value, true
		}
	}
	if err := completeFlags(flags, os.Getenv); err != nil {
		return err
	}
	var needRestart []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != logLevelFlag && !sameValue(flag.Value, r.running.Lookup(flag.Name).Value) {
			needRestart = append(needRestart, flag.Name)
		}
	})
	// The line is written at the more talkative of the two levels.
	level := parseLogLevel(flags.Lookup(logLevelFlag).Value.String())
	r.level.Set(min(level, r.level.Level()))
	r.logger.Info("reloaded the configuration", "log_level", strings.ToLower(level.String()))
	if len(needRestart) > 0 {
		r.logger.Warn("these settings have changed, and need a restart", "settings", strings.Join(needRestart, ","))
	}
	r.level.Set(level)
	return nil
}

// sameValue looks behind the text too, since a size is shown rounded.
func sameValue(a, b pflag.Value) bool {
	_, isList := a.(pflag.SliceValue)
	return a.String() == b.String() && (isList || reflect.DeepEqual(a, b))
}

func parseLogLevel(name string) slog.Level {
	return map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}[name]
}
