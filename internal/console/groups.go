package console

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/echolog/echolog/client"
)

// backlog is a group's lag, and the offsets that it commits each second.
type backlog struct {
	Lag     float64 `json:"lag"`
	Records float64 `json:"records"`
}

// maxNamesInRow bounds the topics or partitions that one row names.
const maxNamesInRow = 12

type groupRow struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Members int    `json:"members"`
	// Topics are the first of TopicCount.
	Topics     []string `json:"topics"`
	TopicCount int      `json:"topicCount"`
	Lag        exact    `json:"lag"`
	// Unknown counts the partitions that Lag leaves out, since their leader does not answer.
	Unknown int       `json:"unknown"`
	Rate    float64   `json:"rate"`
	Recent  []backlog `json:"recent,omitempty"`
}

type sampledGroup struct {
	client.Group
	row    groupRow
	topics []string
}

// groupSample is one look at every group.
type groupSample struct {
	at     time.Time
	byName map[string]*sampledGroup
	groups []*sampledGroup
}

func (c *console) askGroups(ctx context.Context, last *groupSample) (*groupSample, error) {
	at := time.Now()
	groups, err := c.Client.DescribeGroups(ctx)
	if err != nil {
		return nil, err
	}
	sample := &groupSample{at: at, byName: make(map[string]*sampledGroup, len(groups))}
	points, sum := make(map[string]backlog, len(groups)), backlog{}
	for _, group := range groups {
		sampled := sampleGroup(group)
		if last != nil && last.byName[group.Name] != nil {
			sampled.row.Rate = committedSince(last.byName[group.Name].Partitions, group.Partitions) / at.Sub(last.at).Seconds()
		}
		sample.byName[group.Name], sample.groups = sampled, append(sample.groups, sampled)
		points[group.Name] = backlog{float64(sampled.row.Lag), sampled.row.Rate}
		sum = backlog{sum.Lag + float64(sampled.row.Lag), sum.Records + sampled.row.Rate}
	}
	points[wholeCluster] = sum
	c.lag.add(at, points)
	return sample, nil
}

func sampleGroup(group client.Group) *sampledGroup {
	sampled := &sampledGroup{Group: group, topics: []string{}, row: groupRow{Name: group.Name, State: group.State, Members: len(group.Members)}}
	for i, p := range group.Partitions {
		if i == 0 || p.Topic != group.Partitions[i-1].Topic {
			sampled.topics = append(sampled.topics, p.Topic)
		}
		if sampled.row.Lag.add(p.Lag); p.Err != nil {
			sampled.row.Unknown++
		}
	}
	sampled.row.Topics, sampled.row.TopicCount = sampled.topics[:min(len(sampled.topics), maxNamesInRow)], len(sampled.topics)
	return sampled
}

// committedSince counts the offsets that a group has moved on. Its partitions keep their
// places from one look to the next, unless its topics change; then that look counts less.
func committedSince(before, now []client.GroupPartition) (offsets float64) {
	for i := range min(len(before), len(now)) {
		if before[i].TopicPartition == now[i].TopicPartition && before[i].Committed >= 0 {
			offsets += float64(max(now[i].Committed-before[i].Committed, 0))
		}
	}
	return offsets
}

var groupOrders = orders[groupRow]{
	"name":    by(func(g groupRow) string { return g.Name }),
	"state":   by(func(g groupRow) string { return g.State }),
	"members": by(func(g groupRow) int { return g.Members }),
	"lag":     by(func(g groupRow) exact { return g.Lag }),
	"rate":    by(func(g groupRow) float64 { return g.Rate }),
}

func (c *console) listGroups(r *http.Request) (listing[groupRow], error) {
	sample, err := c.groups.get(r.Context())
	if err != nil {
		return listing[groupRow]{}, err
	}
	var rows []groupRow
	topic := r.URL.Query().Get("topic")
	for _, group := range sample.groups {
		if topic == "" || slices.Contains(group.topics, topic) {
			rows = append(rows, group.row)
		}
	}
	page := list(rows, r.URL.Query(), func(g groupRow) string { return g.Name }, groupOrders)
	for i := range page.Rows {
		page.Rows[i].Recent = c.lag.plot(page.Rows[i].Name, sparkPoints).Points
	}
	return page, nil
}

// findGroup asks the brokers about a group that the sample lacks: it may be new, missing or forbidden.
func (c *console) findGroup(r *http.Request) (*sampledGroup, error) {
	name := r.URL.Query().Get("group")
	sample, err := c.groups.get(r.Context())
	if err != nil {
		return nil, err
	}
	if group := sample.byName[name]; group != nil {
		return group, nil
	}
	group, err := c.Client.DescribeGroup(r.Context(), name)
	return sampleGroup(group), err
}

type groupView struct {
	groupRow
	Protocol   string `json:"protocol"`
	Assignor   string `json:"assignor"`
	Generation int32  `json:"generation"`
}

func (c *console) showGroup(r *http.Request) (groupView, error) {
	group, err := c.findGroup(r)
	if err != nil {
		return groupView{}, err
	}
	return groupView{group.row, group.Protocol, group.Assignor, group.Generation}, nil
}

type memberRow struct {
	ID       string `json:"id"`
	Instance string `json:"instance"`
	Client   string `json:"client"`
	Host     string `json:"host"`
	// Partitions are the first of PartitionCount.
	Partitions     []string `json:"partitions"`
	PartitionCount int      `json:"partitionCount"`
}

func (c *console) listMembers(r *http.Request) (listing[memberRow], error) {
	group, err := c.findGroup(r)
	if err != nil {
		return listing[memberRow]{}, err
	}
	rows := make([]memberRow, len(group.Members))
	for i, m := range group.Members {
		rows[i] = memberRow{m.ID, m.InstanceID, m.ClientID, m.Host, partitionNames(m.Partitions), len(m.Partitions)}
	}
	return list(rows, r.URL.Query(), func(m memberRow) string { return m.ID + " " + m.Client + " " + m.Host }, nil), nil
}

func partitionName(p client.TopicPartition) string {
	return p.Topic + "/" + strconv.Itoa(int(p.Partition))
}

// partitionNames names the first few.
func partitionNames(partitions []client.TopicPartition) []string {
	names := make([]string, min(len(partitions), maxNamesInRow))
	for i := range names {
		names[i] = partitionName(partitions[i])
	}
	return names
}

type offsetRow struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed exact  `json:"committed"`
	End       exact  `json:"end"`
	Lag       exact  `json:"lag"`
	Skipped   exact  `json:"skipped"`
	Member    string `json:"member"`
	Error     string `json:"error"`
}

func (c *console) listOffsets(r *http.Request) (listing[offsetRow], error) {
	group, err := c.findGroup(r)
	if err != nil {
		return listing[offsetRow]{}, err
	}
	rows := make([]offsetRow, len(group.Partitions))
	for i, p := range group.Partitions {
		rows[i] = offsetRow{p.Topic, p.Partition, exact(p.Committed), exact(p.HighWatermark), exact(p.Lag), exact(p.Skipped), p.MemberID, messageOf(p.Err)}
	}
	name := func(o offsetRow) string {
		return partitionName(client.TopicPartition{Topic: o.Topic, Partition: o.Partition})
	}
	return list(rows, r.URL.Query(), name, orders[offsetRow]{"lag": by(func(o offsetRow) exact { return o.Lag })}), nil
}

func (c *console) plotLag(r *http.Request) (plot[backlog], error) {
	_, err := c.groups.get(r.Context())
	return c.lag.plot(r.URL.Query().Get("group"), maxPoints), err
}
