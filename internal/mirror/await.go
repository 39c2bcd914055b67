package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/codec"
)

const (
	// silentAfter is the age of a report at which its mirror is taken to have died.
	silentAfter  = 5 * time.Second
	pollInterval = 100 * time.Millisecond
)

// IsRunning reports whether a mirror still sends reports.
func IsRunning(report client.Mirror) bool {
	return !report.Finished && report.AgeMillis < silentAfter.Milliseconds()
}

// AwaitGroup returns once a group can start on the target where it stopped on the source.
// It believes only a round of a mirror that began after the call: the group may have run since any earlier one.
func AwaitGroup(ctx context.Context, target *client.Client, name string) error {
	began, firstRounds := time.Now(), map[string]int64{}
	for hindrance := "the target does not answer"; ; {
		// A report's age is true of a moment after this one.
		waited := time.Since(began)
		reports, err := target.Mirrors(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		} else if err == nil {
			if hindrance = judgeGroup(reports, name, waited, firstRounds); hindrance == "" {
				return nil
			}
		}
		if !await(ctx, nil, pollInterval) {
			return fmt.Errorf("group %q is not ready: %s", name, hindrance)
		}
	}
}

// judgeGroup asks all mirrors that follow, since each may copy some of the group's topics. It returns "" for a group that is ready.
func judgeGroup(reports []client.Mirror, name string, waited time.Duration, firstRounds map[string]int64) (hindrance string) {
	ready := false
	hindrance = "no mirror runs with --follow; start one, or run one without that flag now"
	for _, report := range reports {
		at := slices.IndexFunc(report.Groups, func(g client.MirrorGroup) bool { return g.Name == name })
		if !report.Follow || report.Finished || !IsRunning(report) && (at < 0 || isReplaced(report, reports)) {
			continue
		}
		first, seen := firstRounds[report.Run]
		if !seen && report.AgeMillis < waited.Milliseconds() {
			first, seen = report.Round, true
			firstRounds[report.Run] = first
		}
		switch {
		case at < 0:
			hindrance = "it has no committed offset in a topic that is mirrored; check its name, and the mirror's --group and --topic"
		case !IsRunning(report):
			return "its mirror has stopped reporting; start that again"
		case !seen || report.Round < first+2:
			return "its mirror has not read the source's groups since; see echolog mirror status"
		case report.Groups[at].State == codec.GroupActive:
			return "it has members on the source; stop them, or wait for their sessions to end"
		case report.Groups[at].State == codec.GroupBehind:
			return "the target lacks some of its offsets or of the records before them; see echolog mirror status"
		case report.Groups[at].State == codec.GroupMoved:
			// After a mere trial, its offsets here are old. Nothing tells that from a move.
			return "it has run on the target, so its offsets are no longer copied. If that was its move, all is done. " +
				`If it was a trial, stop that, run "echolog group delete" on the target, and wait again`
		default:
			ready = true
		}
	}
	if ready {
		return ""
	}
	return hindrance
}

// isReplaced reports whether running mirrors copy all that a silent one did, as after a restart with other flags.
func isReplaced(silent client.Mirror, reports []client.Mirror) bool {
	copied := map[string]bool{}
	for _, report := range reports {
		for _, topic := range report.Topics {
			copied[topic.Name] = copied[topic.Name] || report.Follow && IsRunning(report)
		}
	}
	return !slices.ContainsFunc(silent.Topics, func(topic client.MirrorTopic) bool { return !copied[topic.Name] })
}
