package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/echolog/echolog/client"
)

type groupSummary struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Protocol string `json:"protocol"`
}

// listedGroup has a Lag of -1 if some partition's leader did not say.
type listedGroup struct {
	groupSummary
	Members int      `json:"members"`
	Lag     int64    `json:"lag"`
	Topics  []string `json:"topics"`
}

func listGroup(group client.Group) listedGroup {
	listed := listedGroup{groupSummary: groupSummary{Name: group.Name, State: group.State, Protocol: group.Protocol}, Members: len(group.Members)}
	for _, p := range group.Partitions {
		listed.Topics, listed.Lag = append(listed.Topics, p.Topic), listed.Lag+p.Lag
	}
	if slices.ContainsFunc(group.Partitions, func(p client.GroupPartition) bool { return p.Lag < 0 }) {
		listed.Lag = -1
	}
	listed.Topics = orEmpty(slices.Compact(listed.Topics))
	return listed
}

type groupList []listedGroup

func (l groupList) fill(t table) {
	t.row("NAME", "STATE", "PROTOCOL", "MEMBERS", "LAG", "TOPICS")
	for _, group := range l {
		t.row(group.Name, group.State, group.Protocol, group.Members, formatKnown(group.Lag), formatList(group.Topics))
	}
}

type groupDescription struct {
	groupSummary
	Generation int32               `json:"generation"`
	Assignor   string              `json:"assignor"`
	Members    []memberDescription `json:"members"`
	Partitions []groupPartition    `json:"partitions"`
}

type memberDescription struct {
	ID         string          `json:"id"`
	InstanceID string          `json:"instance_id,omitempty"`
	ClientID   string          `json:"client_id"`
	Host       string          `json:"host"`
	Partitions []partitionName `json:"partitions"`
}

// groupPartition has -1 for a missing commit, and for what its leader did not say.
type groupPartition struct {
	partitionName
	Committed int64 `json:"committed"`
	End       int64 `json:"end"`
	Lag       int64 `json:"lag"`
	// Skipped counts the offsets that were removed before the group read them.
	Skipped int64  `json:"skipped"`
	Member  string `json:"member,omitempty"`
	Error   string `json:"error,omitempty"`
}

func describeGroup(group client.Group) groupDescription {
	description := groupDescription{
		groupSummary: groupSummary{Name: group.Name, State: group.State, Protocol: group.Protocol},
		Generation:   group.Generation, Assignor: group.Assignor,
		Members: []memberDescription{}, Partitions: []groupPartition{},
	}
	for _, m := range group.Members {
		description.Members = append(description.Members, memberDescription{
			ID: m.ID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.Host, Partitions: partitionNames(m.Partitions),
		})
	}
	for _, p := range group.Partitions {
		partition := groupPartition{
			partitionName: partitionName(p.TopicPartition),
			Committed:     p.Committed, End: p.HighWatermark, Lag: p.Lag, Skipped: p.Skipped, Member: p.MemberID,
		}
		if p.Err != nil {
			partition.Error = p.Err.Error()
		}
		description.Partitions = append(description.Partitions, partition)
	}
	return description
}

func (d groupDescription) fill(t table) {
	t.row("name", d.Name)
	t.row("state", d.State)
	t.row("protocol", d.Protocol)
	t.row("generation", d.Generation)
	t.row("assignor", cmp.Or(d.Assignor, absent))
	if len(d.Members) > 0 {
		t.row()
		t.row("MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS")
	}
	for _, m := range d.Members {
		t.row(m.ID, cmp.Or(m.InstanceID, absent), cmp.Or(m.ClientID, absent), cmp.Or(m.Host, absent), len(m.Partitions))
	}
	t.row()
	t.row("TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER")
	for _, p := range d.Partitions {
		t.row(p.Topic, p.Partition, formatKnown(p.Committed), formatKnown(p.End), formatKnown(p.Lag), cmp.Or(p.Member, absent))
	}
	for _, p := range d.Partitions {
		if p.Error != "" {
			t.row(fmt.Sprintf("%v: %s", p.partitionName, p.Error))
		} else if p.Skipped > 0 {
			t.row(fmt.Sprintf("%v: %s removed before the group read them", p.partitionName, formatCount(p.Skipped, "offset")))
		}
	}
}

// offsetMove is From -1 where the group had no commit.
type offsetMove struct {
	partitionName
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

type offsetMoves []offsetMove

func (moves offsetMoves) fill(t table) {
	t.row("TOPIC", "PARTITION", "FROM", "TO")
	for _, move := range moves {
		t.row(move.Topic, move.Partition, formatKnown(move.From), move.To)
	}
}
