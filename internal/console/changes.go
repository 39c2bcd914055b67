package console

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/position"
)

type topicRequest struct {
	Topic      string            `json:"topic"`
	Partitions int32             `json:"partitions"`
	Replicas   int32             `json:"replicas"`
	Settings   map[string]string `json:"settings"`
}

func (c *console) createTopic(ctx context.Context, request topicRequest) (map[string]string, error) {
	defer c.topics.expire()
	topic, err := c.Client.CreateTopic(ctx, client.TopicSpec{Name: request.Topic, Partitions: request.Partitions, Replicas: request.Replicas, Settings: request.Settings})
	return topic.Settings, err
}

type alterRequest struct {
	Topic      string            `json:"topic"`
	Partitions int32             `json:"partitions"`
	Settings   map[string]string `json:"settings"`
	Reset      []string          `json:"reset"`
}

func (c *console) alterTopic(ctx context.Context, request alterRequest) (map[string]string, error) {
	defer c.topics.expire()
	topic, err := c.Client.AlterTopic(ctx, request.Topic, client.TopicChange{Partitions: request.Partitions, Settings: request.Settings, Reset: request.Reset})
	return topic.Settings, err
}

type sendRequest struct {
	Topic string `json:"topic"`
	// Partition is null for the one that a producer would choose.
	Partition *int32 `json:"partition"`
	// Key and Value are null, or base64.
	Key     []byte `json:"key"`
	Value   []byte `json:"value"`
	Headers []struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	} `json:"headers"`
	// EndMirror says that the user knows what a record does to a topic that a mirror has written.
	EndMirror bool `json:"endMirror"`
}

type sent struct {
	Partition int32 `json:"partition"`
	Offset    exact `json:"offset"`
}

func (c *console) send(ctx context.Context, request sendRequest) (sent, error) {
	topic, err := c.Client.Topic(ctx, request.Topic)
	if err != nil {
		return sent{}, err
	}
	if topic.Settings["mirror-of"] != "" && !request.EndMirror {
		return sent{}, refusef(http.StatusConflict, "topic %q is a mirror's copy, and a record from anyone else ends its mirroring for good; send one only once its producers have moved here", topic.Name)
	}
	producer, err := c.Client.NewProducer(ctx, request.Topic, client.ProducerConfig{})
	if err != nil {
		return sent{}, err
	}
	defer producer.Close()
	record := &client.Record{Key: request.Key, Value: request.Value}
	for _, header := range request.Headers {
		record.Headers = append(record.Headers, client.Header(header))
	}
	var ack client.Ack
	if request.Partition == nil {
		ack, err = producer.SendSync(ctx, record)
	} else {
		ack, err = producer.SendSyncTo(ctx, *request.Partition, record)
	}
	if err != nil && problemOf(err).Status >= http.StatusInternalServerError {
		return sent{}, refusef(http.StatusBadGateway, "%v. The record may have been stored: look before you send it again", problemOf(err))
	}
	return sent{ack.Partition, exact(ack.Offset)}, err
}

type previewRequest struct {
	Group     string `json:"group"`
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
	To        string `json:"to"`
}

type resetRow struct {
	Partition int32 `json:"partition"`
	From      exact `json:"from"`
	To        exact `json:"to"`
	Clamped   bool  `json:"clamped"`
}

func (c *console) previewReset(ctx context.Context, request previewRequest) ([]resetRow, error) {
	to, err := parsePosition(request.To)
	if err != nil {
		return nil, err
	}
	topic, err := c.Client.Topic(ctx, request.Topic)
	if err != nil {
		return nil, err
	}
	partitions, err := selectPartitions(topic, request.Partition)
	if err != nil {
		return nil, err
	}
	positions := make(map[client.TopicPartition]client.Position, len(partitions))
	for _, p := range partitions {
		positions[client.TopicPartition{Topic: topic.Name, Partition: p.Partition}] = to
	}
	return resetRows(c.Client.ResetGroup(ctx, request.Group, positions, true))
}

// resetRequest has the offsets of a preview, and not its position: "end" or "15m" would have moved since.
type resetRequest struct {
	Group   string          `json:"group"`
	Topic   string          `json:"topic"`
	Offsets map[int32]exact `json:"offsets"`
}

func (c *console) reset(ctx context.Context, request resetRequest) ([]resetRow, error) {
	if len(request.Offsets) == 0 {
		return nil, refusef(http.StatusBadRequest, "the reset has no offsets; take them from a preview")
	}
	defer c.groups.expire()
	positions := make(map[client.TopicPartition]client.Position, len(request.Offsets))
	for partition, offset := range request.Offsets {
		positions[client.TopicPartition{Topic: request.Topic, Partition: partition}] = client.AtOffset(int64(offset))
	}
	return resetRows(c.Client.ResetGroup(ctx, request.Group, positions, false))
}

func resetRows(resets []client.OffsetReset, err error) ([]resetRow, error) {
	rows := make([]resetRow, len(resets))
	for i, reset := range resets {
		rows[i] = resetRow{reset.Partition, exact(reset.From), exact(reset.To), reset.Clamped}
	}
	return rows, err
}

func parsePosition(text string) (client.Position, error) {
	parsed, _, err := position.Parse(strings.TrimSpace(text), time.Now())
	if err != nil {
		return parsed, refusef(http.StatusBadRequest, "%.64q is not a position: %v", text, err)
	}
	return parsed, nil
}

// selectPartitions returns one partition, or all if only is nil.
func selectPartitions(topic client.Topic, only *int32) ([]client.Partition, error) {
	if only == nil {
		return topic.Partitions, nil
	}
	if *only < 0 || int(*only) >= len(topic.Partitions) {
		return nil, refusef(http.StatusNotFound, "topic %q has partitions 0 to %d, and no partition %d", topic.Name, len(topic.Partitions)-1, *only)
	}
	return topic.Partitions[*only:][:1], nil
}
