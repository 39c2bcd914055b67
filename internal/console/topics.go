package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/echolog/echolog/client"
)

// flow is what is written each second. Records counts offsets, so markers and gaps too.
type flow struct {
	Records float64 `json:"records"`
	Bytes   float64 `json:"bytes"`
}

func (f *flow) add(other flow) { f.Records, f.Bytes = f.Records+other.Records, f.Bytes+other.Bytes }

// flowBetween compares two looks at a partition.
func flowBetween(before, now *client.Partition, elapsed time.Duration) flow {
	records := float64(now.HighWatermark - max(before.HighWatermark, now.StartOffset))
	if before.Err != nil || now.Err != nil || records <= 0 {
		return flow{}
	}
	bytes := float64(now.Bytes - before.Bytes)
	if bytes < 0 || now.StartOffset != before.StartOffset {
		// The log was also cut or compacted, so its growth does not tell. Its average record does.
		bytes = records * float64(now.Bytes) / float64(max(now.EndOffset-now.StartOffset, 1))
	}
	return flow{records / elapsed.Seconds(), bytes / elapsed.Seconds()}
}

type topicRow struct {
	Name       string `json:"name"`
	Internal   bool   `json:"internal"`
	Cleanup    string `json:"cleanup"`
	Mirrored   bool   `json:"mirrored"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
	// Offline partitions have no leader that answers, and are missing from the sums.
	Offline         int    `json:"offline"`
	UnderReplicated int    `json:"underReplicated"`
	Records         exact  `json:"records"`
	Bytes           exact  `json:"bytes"`
	Flow            flow   `json:"flow"`
	Recent          []flow `json:"recent,omitempty"`
}

type sampledTopic struct {
	client.Topic
	row topicRow
	// flows are by partition.
	flows []flow
}

// topicSample is one look at every topic.
type topicSample struct {
	at     time.Time
	byName map[string]*sampledTopic
	rows   []topicRow
}

func (c *console) askTopics(ctx context.Context, last *topicSample) (*topicSample, error) {
	at := time.Now()
	topics, err := c.Client.DescribeTopics(ctx)
	if err != nil {
		return nil, err
	}
	sample := &topicSample{at: at, byName: make(map[string]*sampledTopic, len(topics))}
	points, sum := make(map[string]flow, len(topics)), flow{}
	for _, topic := range topics {
		sampled := sampleTopic(topic, at, last)
		sample.byName[topic.Name], sample.rows = sampled, append(sample.rows, sampled.row)
		if points[topic.Name] = sampled.row.Flow; !topic.Internal {
			sum.add(sampled.row.Flow)
		}
	}
	if points[wholeCluster] = sum; last != nil {
		c.throughput.add(at, points)
	}
	return sample, nil
}

func sampleTopic(topic client.Topic, at time.Time, last *topicSample) *sampledTopic {
	row := topicRow{
		Name: topic.Name, Internal: topic.Internal, Cleanup: topic.Settings["cleanup"], Mirrored: topic.Settings["mirror-of"] != "",
		Partitions: len(topic.Partitions),
	}
	var before []client.Partition
	if last != nil && last.byName[topic.Name] != nil && last.byName[topic.Name].ID == topic.ID {
		before = last.byName[topic.Name].Partitions
	}
	flows := make([]flow, len(topic.Partitions))
	for i := range topic.Partitions {
		p := &topic.Partitions[i]
		row.Replicas = max(row.Replicas, cmp.Or(len(p.MovingTo), len(p.Replicas)))
		row.Records.add(p.HighWatermark - p.StartOffset)
		row.Bytes.add(p.Bytes)
		if p.Err != nil {
			row.Offline++
		} else if len(p.ISR) < len(p.Replicas)-len(p.Copying) {
			row.UnderReplicated++
		}
		if i < len(before) {
			flows[i] = flowBetween(&before[i], p, at.Sub(last.at))
			row.Flow.add(flows[i])
		}
	}
	return &sampledTopic{topic, row, flows}
}

var topicOrders = orders[topicRow]{
	"name":       by(func(t topicRow) string { return t.Name }),
	"partitions": by(func(t topicRow) int { return t.Partitions }),
	"records":    by(func(t topicRow) exact { return t.Records }),
	"bytes":      by(func(t topicRow) exact { return t.Bytes }),
	"flow":       by(func(t topicRow) float64 { return t.Flow.Records }),
	"state":      by(func(t topicRow) int { return t.Offline<<16 + t.UnderReplicated }),
}

func (c *console) listTopics(r *http.Request) (listing[topicRow], error) {
	sample, err := c.topics.get(r.Context())
	if err != nil {
		return listing[topicRow]{}, err
	}
	rows := sample.rows
	if r.URL.Query().Get("internal") == "" {
		rows = slices.DeleteFunc(slices.Clone(rows), func(t topicRow) bool { return t.Internal })
	}
	page := list(rows, r.URL.Query(), func(t topicRow) string { return t.Name }, topicOrders)
	for i := range page.Rows {
		page.Rows[i].Recent = c.throughput.plot(page.Rows[i].Name, sparkPoints).Points
	}
	return page, nil
}

// findTopic asks the brokers about a topic that the sample lacks: it may be new, missing or forbidden.
func (c *console) findTopic(r *http.Request) (*sampledTopic, error) {
	name := r.URL.Query().Get("topic")
	sample, err := c.topics.get(r.Context())
	if err != nil {
		return nil, err
	}
	if topic := sample.byName[name]; topic != nil {
		return topic, nil
	}
	topic, err := c.Client.DescribeTopic(r.Context(), name)
	return sampleTopic(topic, time.Now(), nil), err
}

type topicView struct {
	topicRow
	Settings map[string]string `json:"settings"`
}

func (c *console) showTopic(r *http.Request) (topicView, error) {
	topic, err := c.findTopic(r)
	if err != nil {
		return topicView{}, err
	}
	return topicView{topic.row, topic.Settings}, nil
}

type partitionRow struct {
	Partition int32    `json:"partition"`
	Leader    int32    `json:"leader"`
	Replicas  []int32  `json:"replicas"`
	ISR       []int32  `json:"isr"`
	Copying   []int32  `json:"copying,omitempty"`
	Start     exact    `json:"start"`
	Stable    exact    `json:"stable"`
	End       exact    `json:"end"`
	Bytes     exact    `json:"bytes"`
	Flow      flow     `json:"flow"`
	Error     string   `json:"error"`
	Warnings  []string `json:"warnings,omitempty"`
}

var partitionOrders = orders[partitionRow]{
	"partition": by(func(p partitionRow) int32 { return p.Partition }),
	"leader":    by(func(p partitionRow) int32 { return p.Leader }),
	"end":       by(func(p partitionRow) exact { return p.End }),
	"bytes":     by(func(p partitionRow) exact { return p.Bytes }),
	"flow":      by(func(p partitionRow) float64 { return p.Flow.Records }),
	"state":     by(func(p partitionRow) int { return len(p.Error)<<8 + len(p.Replicas) - len(p.ISR) + len(p.Warnings) }),
}

func (c *console) listPartitions(r *http.Request) (listing[partitionRow], error) {
	topic, err := c.findTopic(r)
	if err != nil {
		return listing[partitionRow]{}, err
	}
	rows := make([]partitionRow, len(topic.Partitions))
	for i, p := range topic.Partitions {
		rows[i] = partitionRow{
			Partition: p.Partition, Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR, Copying: p.Copying, Start: exact(p.StartOffset), Stable: exact(p.StableOffset),
			End: exact(p.HighWatermark), Bytes: exact(p.Bytes), Flow: topic.flows[i], Error: messageOf(p.Err), Warnings: p.Warnings,
		}
	}
	return list(rows, r.URL.Query(), func(p partitionRow) string { return strconv.Itoa(int(p.Partition)) }, partitionOrders), nil
}

func (c *console) plotThroughput(r *http.Request) (plot[flow], error) {
	_, err := c.topics.get(r.Context())
	return c.throughput.plot(r.URL.Query().Get("topic"), maxPoints), err
}
