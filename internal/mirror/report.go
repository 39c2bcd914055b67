package mirror

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/echolog/echolog/codec"
)

const (
	reportInterval = 400 * time.Millisecond
	// reportBytes keeps a report within a request's limit. Past it, some groups and topics are left out.
	reportBytes = codec.MaxJSONRequestBytes * 3 / 4
	// problemInterval is the least time between two notes of trouble.
	problemInterval = 10 * time.Second
)

var errAbsent = errors.New("the source no longer lists it; the copy stays")

// problem is why a topic stands still, if it has done so for some time.
func (t *topic) problem(least time.Duration) error {
	if t.absent && t.refusal == nil {
		return errAbsent
	}
	problem := cmp.Or(t.refusal, t.retry.lasting(least))
	for _, p := range t.partitions {
		problem = cmp.Or(problem, p.retry.lasting(least))
	}
	return problem
}

// problem is what holds up the mirror, or some topic that it still copies.
func (m *Mirror) problem(least time.Duration) error {
	problem := m.surveyTrouble.lasting(least)
	for _, name := range slices.Sorted(maps.Keys(m.topics)) {
		t := m.topics[name]
		if problem != nil || t.refusal != nil || t.absent && m.config.Follow {
			continue
		}
		if err := t.problem(least); err != nil {
			problem = fmt.Errorf("topic %s: %w", name, err)
		}
	}
	return cmp.Or(problem, m.groupsTrouble.lasting(least))
}

func (m *Mirror) cause() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return cmp.Or(textOf(m.problem(0)), "neither cluster answers, or the source holds back records that it has")
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Report says how the mirror stands. It may be called from any goroutine.
func (m *Mirror) Report() codec.MirrorReport {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := sha256.Sum256(fmt.Appendf(nil, "%q %s %s %t", m.sourceCluster, m.config.Topics, m.config.Groups, m.config.Follow))
	report := codec.MirrorReport{
		ID: hex.EncodeToString(id[:8]), Run: m.run, Round: m.round, Source: strings.Join(m.config.From.Brokers, ","), SourceCluster: m.sourceCluster,
		Follow: m.config.Follow, Finished: m.finished, Problem: textOf(m.problem(quietTrouble)), Records: m.records, Bytes: m.bytes,
		Topics: []codec.MirrorTopic{}, Groups: []codec.MirrorGroup{},
	}
	for _, name := range slices.Sorted(maps.Keys(m.topics)) {
		t := m.topics[name]
		row := codec.MirrorTopic{Name: name, Partitions: int32(len(t.partitions)), Problem: textOf(t.problem(quietTrouble)), Stopped: t.refusal != nil}
		for _, p := range t.partitions {
			row.SourceEnd, row.Copied, row.Lag = row.SourceEnd+max(0, p.sourceEnd), row.Copied+max(0, p.copiedTo), row.Lag+p.lag()
		}
		report.Topics = append(report.Topics, row)
	}
	for _, name := range slices.Sorted(maps.Keys(m.groups)) {
		report.Groups = append(report.Groups, codec.MirrorGroup{Name: name, State: m.groups[name].state})
	}
	return report
}

// keepReporting tells the target's brokers how the mirror stands, and the user of lasting trouble.
func (m *Mirror) keepReporting(ctx context.Context) {
	var notedAt time.Time
	var noted string
	for refused := false; ; {
		report := m.Report()
		switch {
		case report.Problem == noted || ctx.Err() != nil:
		case report.Problem == "":
			m.config.Note("copying again")
			noted = ""
		case time.Since(notedAt) > problemInterval:
			m.config.Note(report.Problem + "; trying again")
			noted, notedAt = report.Problem, time.Now()
		}
		if err := m.target.Report(ctx, shortened(report)); err != nil && !refused {
			m.config.Note(fmt.Sprintf("echolog mirror status and the console will not show this mirror: %v", err))
			refused = true
		}
		if !await(ctx, nil, reportInterval) {
			return
		}
	}
}

// shortened keeps the topics that lag most.
func shortened(report codec.MirrorReport) *codec.MirrorReport {
	for len(codec.AppendJSON(nil, report)) > reportBytes && len(report.Topics)+len(report.Groups) > 0 {
		if len(report.Groups) > len(report.Topics) {
			report.Groups = report.Groups[:len(report.Groups)*3/4]
			continue
		}
		slices.SortStableFunc(report.Topics, func(a, b codec.MirrorTopic) int { return cmp.Compare(b.Lag, a.Lag) })
		report.Topics = report.Topics[:len(report.Topics)*3/4]
	}
	return &report
}
