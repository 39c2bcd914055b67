package session

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// MirrorOffsets gives a group the offsets that it has on a mirror's source. It takes the rights of a commit.
func (c *Call) MirrorOffsets(request codec.MirrorOffsetsRequest) (codec.Empty, error) {
	if err := c.mayCommit(&codec.CommitOffsetsRequest{GroupMember: codec.GroupMember{Group: request.Group}, Offsets: request.Offsets}); err != nil {
		return codec.Empty{}, err
	}
	_, err := c.core.config.Groups.CommitMirrored(c.ctx, request)
	// A mirror sends many groups' offsets several times a second, so a line stands for all of its connection's.
	if err == nil && c.startsResetting("") {
		c.Audit("mirror offsets", nil, slog.String("first_group", request.Group))
	}
	return codec.Empty{}, err
}

const (
	// maxMirrors bounds the reports that a broker keeps. One more displaces the oldest.
	maxMirrors = 16
	// maxMirrorRows bounds the topics and groups of a report, which take more memory than their JSON.
	maxMirrorRows = 30_000
)

// mirrors has the latest report of each, oldest first. They are only shown, so they are not stored.
type mirrors struct {
	mutex   sync.Mutex
	reports []receivedReport
}

type receivedReport struct {
	codec.MirrorReport
	principal  string
	receivedAt time.Time
}

// ReportMirror keeps what a mirror says of the topics and groups that its user could have copied.
func (c *Call) ReportMirror(report codec.MirrorReport) (codec.Empty, error) {
	if rows := len(report.Topics) + len(report.Groups); rows > maxMirrorRows {
		return codec.Empty{}, errcode.Errorf(errcode.TooLarge, "a report has %d topics and groups, and the limit is %d; leave some out", rows, maxMirrorRows)
	}
	kept := c.narrowed(report, codec.OpWrite, codec.OpRead)
	if len(kept.Topics) == 0 && len(report.Topics) > 0 {
		return codec.Empty{}, c.Authorize(codec.OpWrite, Topic(report.Topics[0].Name))
	}
	if len(kept.Topics) == 0 && !c.Allowed(codec.OpAlter, Cluster) {
		return codec.Empty{}, nil // It has shown no right to displace another's report.
	}
	m, principal := &c.core.mirrors, c.Caller().Principal
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.reports = slices.DeleteFunc(m.reports, func(old receivedReport) bool { return old.principal == principal && old.ID == report.ID })
	if len(m.reports) == maxMirrors {
		m.reports = slices.Delete(m.reports, 0, 1)
	}
	m.reports = append(m.reports, receivedReport{kept, principal, time.Now()})
	return codec.Empty{}, nil
}

// ListMirrors returns the reports on the topics and groups that the caller may describe.
func (c *Call) ListMirrors(codec.Empty) (codec.ListMirrorsReply, error) {
	if err := c.reserveListing(); err != nil {
		return codec.ListMirrorsReply{}, err
	}
	m := &c.core.mirrors
	m.mutex.Lock()
	reports := slices.Clone(m.reports)
	m.mutex.Unlock()
	reply := codec.ListMirrorsReply{Mirrors: []codec.MirrorReport{}}
	for _, received := range reports {
		if report := c.narrowed(received.MirrorReport, codec.OpDescribe, codec.OpDescribe); len(report.Topics) > 0 || c.Allowed(codec.OpDescribe, Cluster) {
			report.AgeMillis = time.Since(received.receivedAt).Milliseconds()
			reply.Mirrors = append(reply.Mirrors, report)
		}
	}
	slices.SortFunc(reply.Mirrors, func(a, b codec.MirrorReport) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.ID, b.ID))
	})
	return reply, nil
}

// narrowed returns a copy of a report with only the rows on which the caller has those rights.
func (c *Call) narrowed(report codec.MirrorReport, onTopics, onGroups codec.Operation) codec.MirrorReport {
	rows := len(report.Topics) + len(report.Groups)
	report.Topics = slices.DeleteFunc(append([]codec.MirrorTopic{}, report.Topics...), func(t codec.MirrorTopic) bool { return !c.Allowed(onTopics, Topic(t.Name)) })
	report.Groups = slices.DeleteFunc(append([]codec.MirrorGroup{}, report.Groups...), func(g codec.MirrorGroup) bool { return !c.Allowed(onGroups, Group(g.Name)) })
	if len(report.Topics)+len(report.Groups) < rows && report.Problem != "" {
		report.Problem = "it is held up; its own output says why" // The text may name what was left out.
	}
	return report
}
