//go:build !windows

package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/storage"
	"github.com/echolog/echolog/storage/vfs"
)

func newLogCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:     "log",
		Short:   "Read a broker's data directory, without changing it",
		Example: "  echolog log verify ./data",
	}, newLogDumpCommand(), newLogVerifyCommand())
}

func newLogVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify DIR",
		Short: "Check every batch in the data directory of a stopped broker",
		Long: `Check every batch in the data directory of a stopped broker, and change nothing.
On damage it names file and position, and exits 1. A last write that a crash cut
short is not damage.`,
		Example: "  echolog log verify ./data",
		Args:    exactArgs("DIR"),
	}
	output := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reports, err := storage.Verify(vfs.OS, args[0])
		if err != nil {
			return err
		}
		if err := errors.Join(output.print(cmd, describeLogs(reports)), damageIn(reports)); err != nil {
			return err
		}
		notef(cmd, "no damage in %s", formatCount(len(reports), "log"))
		return nil
	}
	return cmd
}

func damageIn(reports []storage.LogReport) error {
	var found []error
	for _, report := range reports {
		for _, damage := range report.Damage {
			found = append(found, damage)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return errors.Join(append(found, errors.New("a broker repairs damage from another replica; if there is none, see topic recover"))...)
}

// topicOf falls back on the topic's id where the file that names it is lost.
func topicOf(identity storage.Identity) string {
	return cmp.Or(identity.Topic, identity.Partition.Topic.String())
}

type logDescription struct {
	partitionName
	Path        string      `json:"path"`
	StartOffset int64       `json:"start_offset"`
	EndOffset   int64       `json:"end_offset"`
	Segments    int         `json:"segments"`
	Batches     int64       `json:"batches"`
	Records     int64       `json:"records"`
	Bytes       int64       `json:"bytes"`
	Damage      []logDamage `json:"damage"`
}

type logDamage struct {
	File     string `json:"file"`
	Position int64  `json:"position"`
	Offset   int64  `json:"offset"`
	Reason   string `json:"reason"`
}

type logDescriptions []logDescription

func describeLogs(reports []storage.LogReport) logDescriptions {
	logs := logDescriptions{}
	for _, r := range reports {
		log := logDescription{
			partitionName: partitionName{Topic: topicOf(r.Identity), Partition: r.Identity.Partition.Index},
			Path:          r.Path, StartOffset: r.StartOffset, EndOffset: r.EndOffset,
			Segments: r.Segments, Batches: r.Batches, Records: r.Records, Bytes: r.Bytes, Damage: []logDamage{},
		}
		for _, d := range r.Damage {
			log.Damage = append(log.Damage, logDamage{File: d.File, Position: d.Position, Offset: d.Offset, Reason: d.Reason})
		}
		logs = append(logs, log)
	}
	return logs
}

func (logs logDescriptions) fill(t table) {
	t.row("TOPIC", "PARTITION", "START", "END", "SEGMENTS", "BATCHES", "RECORDS", "SIZE", "STATE")
	for _, l := range logs {
		state := "sound"
		if len(l.Damage) > 0 {
			state = fmt.Sprintf("damaged from offset %d", l.Damage[0].Offset)
		}
		t.row(l.Topic, l.Partition, l.StartOffset, l.EndOffset, l.Segments, l.Batches, l.Records, formatBytes(l.Bytes), state)
	}
}
