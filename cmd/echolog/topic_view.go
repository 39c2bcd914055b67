package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/echolog/echolog/client"
)

type topicSummary struct {
	Name       string            `json:"name"`
	Internal   bool              `json:"internal,omitempty"`
	Partitions int               `json:"partitions"`
	Replicas   int               `json:"replicas"`
	Settings   map[string]string `json:"settings"`
}

func summarizeTopic(topic client.Topic) topicSummary {
	summary := topicSummary{Name: topic.Name, Internal: topic.Internal, Partitions: len(topic.Partitions), Settings: topic.Settings}
	for _, partition := range topic.Partitions {
		summary.Replicas = max(summary.Replicas, len(partition.Replicas))
	}
	return summary
}

func (s topicSummary) fill(t table) {
	t.row("name", s.Name)
	t.row("partitions", s.Partitions)
	t.row("replicas", s.Replicas)
	for _, key := range slices.Sorted(maps.Keys(s.Settings)) {
		t.row(key, s.Settings[key])
	}
}

type topicList []topicSummary

func (l topicList) fill(t table) {
	t.row("NAME", "PARTITIONS", "REPLICAS", "CLEANUP")
	for _, topic := range l {
		t.row(topic.Name, topic.Partitions, topic.Replicas, topic.Settings["cleanup"])
	}
}

type topicDescription struct {
	topicSummary
	ID         string                 `json:"id"`
	Partitions []partitionDescription `json:"partitions"`
}

// partitionDescription has -1 for a missing leader, and for what only a leader knows.
type partitionDescription struct {
	Partition     int32        `json:"partition"`
	Leader        int32        `json:"leader"`
	LeaderEpoch   int32        `json:"leader_epoch"`
	Replicas      []int32      `json:"replicas"`
	ISR           []int32      `json:"isr"`
	StartOffset   int64        `json:"start_offset"`
	StableOffset  int64        `json:"stable_offset"`
	HighWatermark int64        `json:"high_watermark"`
	EndOffset     int64        `json:"end_offset"`
	Bytes         int64        `json:"bytes"`
	Lags          []replicaLag `json:"lags"`
	Offline       string       `json:"offline,omitempty"`
	Warnings      []string     `json:"warnings,omitempty"`
	Error         string       `json:"error,omitempty"`
}

type replicaLag struct {
	Broker  int32 `json:"broker"`
	Offsets int64 `json:"offsets"`
}

func (l replicaLag) String() string {
	if l.Offsets < 0 {
		return fmt.Sprintf("%d:unknown", l.Broker)
	}
	return fmt.Sprintf("%d:%d", l.Broker, l.Offsets)
}

func describeTopic(topic client.Topic) topicDescription {
	description := topicDescription{topicSummary: summarizeTopic(topic), ID: topic.ID}
	for _, p := range topic.Partitions {
		partition := partitionDescription{
			Partition: p.Partition, Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: orEmpty(p.Replicas), ISR: orEmpty(p.ISR),
			StartOffset: p.StartOffset, StableOffset: p.StableOffset, HighWatermark: p.HighWatermark, EndOffset: p.EndOffset, Bytes: p.Bytes,
			Lags: []replicaLag{}, Offline: p.Offline, Warnings: p.Warnings,
		}
		for _, lag := range p.Lags {
			partition.Lags = append(partition.Lags, replicaLag(lag))
		}
		if p.Err != nil {
			partition.Error = p.Err.Error()
		}
		description.Partitions = append(description.Partitions, partition)
	}
	return description
}

func (d topicDescription) fill(t table) {
	d.topicSummary.fill(t)
	t.row()
	t.row("PARTITION", "LEADER", "EPOCH", "REPLICAS", "ISR", "START", "WATERMARK", "END", "SIZE", "LAG")
	for _, p := range d.Partitions {
		t.row(p.Partition, formatKnown(p.Leader), p.LeaderEpoch, formatList(p.Replicas), formatList(p.ISR),
			formatKnown(p.StartOffset), formatKnown(p.HighWatermark), formatKnown(p.EndOffset), formatBytes(p.Bytes), formatList(p.Lags))
	}
	for _, p := range d.Partitions {
		if p.Offline != "" {
			t.row(fmt.Sprintf("partition %d is offline: %s", p.Partition, p.Offline))
		} else if p.Error != "" {
			t.row(fmt.Sprintf("partition %d: %s", p.Partition, p.Error))
		}
		if p.StableOffset < p.HighWatermark {
			t.row(fmt.Sprintf("partition %d: readers stop at the stable offset, %d, until a transaction ends; see echolog transaction list", p.Partition, p.StableOffset))
		}
		for _, warning := range p.Warnings {
			t.row(fmt.Sprintf("partition %d: %s", p.Partition, warning))
		}
	}
}
