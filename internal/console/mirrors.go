package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/echolog/echolog/client"
)

// mirrorSilence is how long a mirror may go without a report and still count as running.
const mirrorSilence = 5 * time.Second

// maxMirrors bounds those on one page, each of which has a plot and two tables.
const maxMirrors = 8

type sampledMirror struct {
	client.Mirror
	reportedAt time.Time
	lag        exact
	flow       flow
}

func (c *console) askMirrors(ctx context.Context, last []sampledMirror) ([]sampledMirror, error) {
	mirrors, err := c.Client.Mirrors(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	samples, points := make([]sampledMirror, len(mirrors)), map[string]backlog{}
	for i, mirror := range mirrors {
		m := sampledMirror{Mirror: mirror, reportedAt: now.Add(-time.Duration(mirror.AgeMillis) * time.Millisecond)}
		for _, topic := range m.Topics {
			m.lag.add(topic.Lag)
		}
		for _, before := range last {
			if seconds := m.reportedAt.Sub(before.reportedAt).Seconds(); before.Run == m.Run && before.ID == m.ID && seconds > 0 {
				m.flow = flow{float64(m.Records-before.Records) / seconds, float64(m.Bytes-before.Bytes) / seconds}
			}
		}
		samples[i], points[m.ID] = m, backlog{float64(m.lag), m.flow.Records}
	}
	c.mirrorLag.add(now, points)
	return samples, nil
}

func (m *sampledMirror) state() string {
	switch {
	case m.Finished:
		return "finished"
	case m.AgeMillis > mirrorSilence.Milliseconds():
		return "not running"
	case m.Problem != "":
		return "held up"
	}
	return "copying"
}

type mirrorTopicRow struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	SourceEnd  exact  `json:"sourceEnd"`
	Copied     exact  `json:"copied"`
	Lag        exact  `json:"lag"`
	Problem    string `json:"problem"`
	Stopped    bool   `json:"stopped"`
}

var mirrorTopicOrders = orders[mirrorTopicRow]{
	"name": by(func(t mirrorTopicRow) string { return t.Name }),
	"lag":  by(func(t mirrorTopicRow) exact { return t.Lag }),
}

type mirrorView struct {
	Source    string                      `json:"source"`
	State     string                      `json:"state"`
	Problem   string                      `json:"problem"`
	AgeMillis int64                       `json:"ageMillis"`
	Records   exact                       `json:"records"`
	Bytes     exact                       `json:"bytes"`
	Lag       exact                       `json:"lag"`
	Flow      flow                        `json:"flow"`
	Topics    listing[mirrorTopicRow]     `json:"topics"`
	Groups    listing[client.MirrorGroup] `json:"groups"`
	Plot      plot[backlog]               `json:"plot"`
}

func (c *console) listMirrors(r *http.Request) ([]mirrorView, error) {
	mirrors, err := c.mirrors.get(r.Context())
	// Those that run come first, in the brokers' order.
	mirrors = slices.Clone(mirrors)
	slices.SortStableFunc(mirrors, by(func(m sampledMirror) int64 { return m.AgeMillis / mirrorSilence.Milliseconds() }))
	views := make([]mirrorView, min(len(mirrors), maxMirrors))
	for i := range views {
		m := &mirrors[i]
		topics := make([]mirrorTopicRow, len(m.Topics))
		for j, t := range m.Topics {
			topics[j] = mirrorTopicRow{t.Name, t.Partitions, exact(t.SourceEnd), exact(t.Copied), exact(t.Lag), t.Problem, t.Stopped}
		}
		views[i] = mirrorView{
			Source: m.Source, State: m.state(), Problem: m.Problem, AgeMillis: m.AgeMillis, Records: exact(m.Records), Bytes: exact(m.Bytes),
			Lag: m.lag, Flow: m.flow, Plot: c.mirrorLag.plot(m.ID, maxPoints),
			Topics: list(topics, r.URL.Query(), func(t mirrorTopicRow) string { return t.Name }, mirrorTopicOrders),
			Groups: list(m.Groups, url.Values{"filter": r.URL.Query()["filter"]}, func(g client.MirrorGroup) string { return g.Name }, nil),
		}
	}
	return views, err
}
