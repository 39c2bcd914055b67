package console

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/diagnosis"
)

func (c *console) askCluster(ctx context.Context, _ client.Cluster) (client.Cluster, error) {
	return c.Client.Cluster(ctx)
}

func (c *console) askPlacement(ctx context.Context, _ client.Placement) (client.Placement, error) {
	return c.Client.Placement(ctx)
}

type findingView struct {
	Severity diagnosis.Severity `json:"severity"`
	Problem  string             `json:"problem"`
	Remedy   string             `json:"remedy"`
	Runbook  string             `json:"runbook"`
	// Topics are the first of TopicCount, which it concerns.
	Topics     []string `json:"topics"`
	TopicCount int      `json:"topicCount"`
}

// brokerRow has -1 for a number that nobody told.
type brokerRow struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
	// State is "up", "down", "sick" or "drained".
	State       string `json:"state"`
	Controller  bool   `json:"controller"`
	Version     string `json:"version"`
	Leaders     int    `json:"leaders"`
	Replicas    int    `json:"replicas"`
	Bytes       int64  `json:"bytes"`
	FreeBytes   int64  `json:"freeBytes"`
	TotalBytes  int64  `json:"totalBytes"`
	Connections int64  `json:"connections"`
}

type health struct {
	ID           string        `json:"id"`
	FeatureLevel int           `json:"featureLevel"`
	Topics       int           `json:"topics"`
	Partitions   int           `json:"partitions"`
	Findings     []findingView `json:"findings"`
	Brokers      []*brokerRow  `json:"brokers"`
}

func (c *console) showHealth(r *http.Request) (health, error) {
	cluster, err := c.cluster.get(r.Context())
	if err != nil {
		return health{}, err
	}
	// A user who may not see the brokers' loads still sees the brokers. The view of moves has the error.
	placement, _ := c.placement.get(r.Context())
	view := health{ID: cluster.ID, FeatureLevel: cluster.FeatureLevel, Findings: []findingView{}, Brokers: brokerRows(&cluster, placement.Brokers)}
	topics, err := c.topics.get(r.Context())
	if err != nil {
		return health{}, err
	}
	for _, topic := range topics.rows {
		if !topic.Internal {
			view.Topics, view.Partitions = view.Topics+1, view.Partitions+topic.Partitions
		}
	}
	for _, f := range cluster.Findings[:min(len(cluster.Findings), maxRows)] {
		names := make([]string, len(f.Partitions))
		for i, p := range f.Partitions {
			names[i] = p.Topic
		}
		names = slices.Compact(names)
		view.Findings = append(view.Findings, findingView{f.Severity, f.Problem, f.Remedy, f.Runbook, names[:min(len(names), maxNamesInRow)], len(names)})
	}
	return view, nil
}

func brokerRows(cluster *client.Cluster, loads []client.BrokerLoad) []*brokerRow {
	rows := map[int32]*brokerRow{}
	row := func(id int32) *brokerRow {
		if rows[id] == nil {
			rows[id] = &brokerRow{ID: id, State: "down", Controller: id == cluster.Controller, Leaders: -1, Replicas: -1, Bytes: -1, Connections: -1}
		}
		return rows[id]
	}
	for _, broker := range cluster.Brokers {
		b := row(broker.ID)
		b.Address, b.Rack, b.State = broker.Address, broker.Rack, "up"
		if report, told := cluster.Reports[broker.ID]; told {
			b.Version, b.FreeBytes, b.TotalBytes, b.Connections = report.Version, report.DiskFreeBytes, report.DiskTotalBytes, report.Connections
		}
	}
	for _, load := range loads {
		b := row(load.ID)
		if b.Leaders, b.Replicas, b.Bytes = load.Leaders, load.Replicas, load.Bytes; load.Drained && b.State == "up" {
			b.State = "drained"
		}
	}
	for _, sick := range cluster.Sick {
		row(sick.ID).State = "sick"
	}
	for _, finding := range cluster.Findings {
		if finding.Kind == diagnosis.BrokerDown || finding.Kind == diagnosis.BrokerSilent {
			for _, id := range finding.Brokers {
				row(id).State = "down"
			}
		}
	}
	return slices.SortedFunc(maps.Values(rows), by(func(b *brokerRow) int32 { return b.ID }))
}

type moveRow struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	State     string  `json:"state"`
	Bytes     int64   `json:"bytes"`
	BytesLeft int64   `json:"bytesLeft"`
}

type movesView struct {
	listing[moveRow]
	BytesLeft      int64 `json:"bytesLeft"`
	BytesPerSecond int64 `json:"bytesPerSecond"`
	MillisLeft     int64 `json:"millisLeft"`
}

func (c *console) listMoves(r *http.Request) (movesView, error) {
	placement, err := c.placement.get(r.Context())
	rows := make([]moveRow, len(placement.Moves))
	for i, m := range placement.Moves {
		rows[i] = moveRow{m.Topic, m.Partition, m.From, m.To, m.State, m.Bytes, m.BytesLeft}
	}
	page := list(rows, r.URL.Query(), func(m moveRow) string { return m.Topic }, orders[moveRow]{"state": by(func(m moveRow) string { return m.State })})
	return movesView{page, placement.BytesLeft, placement.BytesPerSecond, placement.TimeLeft.Milliseconds()}, err
}
