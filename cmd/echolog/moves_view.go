package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/echolog/echolog/client"
)

// maxMoveRows bounds a table of moves, but not that of a dry run, which is there to be read.
const maxMoveRows = 50

type moveDescription struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	State     string  `json:"state,omitempty"`
	Bytes     int64   `json:"bytes"`
	BytesLeft int64   `json:"bytes_left"`
	Rate      int64   `json:"rate,omitempty"`
}

func describeMoves(moves []client.Move) []moveDescription {
	descriptions := make([]moveDescription, len(moves))
	for i, m := range moves {
		descriptions[i] = moveDescription{m.Topic, m.Partition, m.From, m.To, m.State, m.Bytes, m.BytesLeft, m.Rate}
	}
	return descriptions
}

type planDescription struct {
	Moves []moveDescription `json:"moves"`
	// Bytes is what is left to copy.
	Bytes   int64               `json:"bytes"`
	Before  []client.BrokerLoad `json:"before"`
	After   []client.BrokerLoad `json:"after"`
	Notes   []string            `json:"notes"`
	Applied bool                `json:"applied"`
}

func describePlan(plan client.Plan, dryRun bool) planDescription {
	description := planDescription{Moves: describeMoves(plan.Moves), Before: plan.Before, After: plan.After, Notes: orEmpty(plan.Notes), Applied: !dryRun}
	for _, move := range plan.Moves {
		description.Bytes += max(move.BytesLeft, 0)
	}
	return description
}

func (d planDescription) fill(t table) {
	if len(d.Moves) == 0 {
		return
	}
	t.row("TOPIC", "PARTITION", "FROM", "TO", "COPY")
	for i, move := range d.Moves {
		if i == maxMoveRows && d.Applied {
			t.row(fmt.Sprintf("and %d more", len(d.Moves)-i))
			break
		}
		t.row(move.Topic, move.Partition, formatList(move.From), formatList(move.To), formatBytes(move.BytesLeft))
	}
	t.row()
	t.row("BROKER", "RACK", "REPLICAS", "LEADERS", "BYTES")
	for i, before := range d.Before {
		after := d.After[i]
		t.row(before.ID, cmp.Or(before.Rack, absent), formatChange(before.Replicas, after.Replicas),
			formatChange(before.Leaders, after.Leaders), formatChange(formatBytes(before.Bytes), formatBytes(after.Bytes)))
	}
}

func formatChange[Value int | string](before, after Value) string {
	if before == after {
		return fmt.Sprint(before)
	}
	return fmt.Sprintf("%v -> %v", before, after)
}

type placementDescription struct {
	Moves          []moveDescription `json:"moves"`
	BytesLeft      int64             `json:"bytes_left"`
	BytesPerSecond int64             `json:"bytes_per_second"`
	// SecondsLeft is -1 until moves have been seen to advance.
	SecondsLeft int64               `json:"seconds_left"`
	Brokers     []client.BrokerLoad `json:"brokers"`

	progress string
}

func describePlacement(p client.Placement) placementDescription {
	return placementDescription{describeMoves(p.Moves), p.BytesLeft, p.BytesPerSecond, secondsLeft(p), p.Brokers, formatProgress(p)}
}

func secondsLeft(p client.Placement) int64 {
	if p.TimeLeft < 0 {
		return -1
	}
	return int64((p.TimeLeft + time.Second - 1) / time.Second)
}

func formatProgress(p client.Placement) string {
	if len(p.Moves) == 0 {
		return "nothing is moving"
	}
	left := fmt.Sprintf("%s: %s left", formatCount(len(p.Moves), "move"), formatBytes(p.BytesLeft))
	if p.TimeLeft <= 0 {
		return left
	}
	return fmt.Sprintf("%s at %s/s, about %v", left, formatBytes(p.BytesPerSecond), time.Duration(secondsLeft(p))*time.Second)
}

func (d placementDescription) fill(t table) {
	t.row("BROKER", "RACK", "STATE", "REPLICAS", "LEADERS", "BYTES", "DISK FREE")
	for _, b := range d.Brokers {
		t.row(b.ID, cmp.Or(b.Rack, absent), loadState(b), b.Replicas, b.Leaders, formatBytes(b.Bytes), formatBytes(b.FreeBytes))
	}
	for i, move := range d.Moves {
		if i == 0 {
			t.row()
			t.row("TOPIC", "PARTITION", "FROM", "TO", "STATE", "LEFT", "OF", "RATE")
		} else if i == maxMoveRows {
			t.row(fmt.Sprintf("and %d more, which --json lists", len(d.Moves)-i))
			break
		}
		t.row(move.Topic, move.Partition, formatList(move.From), formatList(move.To), move.State, formatBytes(move.BytesLeft), formatBytes(move.Bytes), formatRate(move.Rate))
	}
	t.row()
	t.row(d.progress)
}

func loadState(b client.BrokerLoad) string {
	state := "up"
	if !b.Live {
		state = "down"
	}
	switch {
	case b.Drained && b.Replicas > 0:
		return state + ", draining"
	case b.Drained:
		return state + ", drained"
	}
	return state
}

func formatRate(rate int64) string {
	switch rate {
	case 0:
		return absent
	case client.Unpaced:
		return "no limit"
	}
	return formatBytes(rate) + "/s"
}
