package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/settings"
)

// Kinds of findings about partitions that would not survive the loss of a rack.
const (
	RackLossOffline     = "rack-loss-offline"
	RackLossUnderMinISR = "rack-loss-under-min-isr"
)

// withoutCopies leaves out the replicas that a move is still copying. Nothing relies on those yet.
func withoutCopies(p *codec.PartitionMetadata) []int32 {
	return slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return slices.Contains(p.Copying, id) })
}

func (e *examination) checkMoves() {
	var moving []Partition
	for _, topic := range e.Metadata.Topics {
		for index, p := range topic.Partitions {
			if p.MovingTo != nil {
				moving = append(moving, Partition{Topic: topic.Name, Partition: int32(index)})
			}
		}
	}
	if len(moving) > 0 {
		e.add(Finding{
			Kind: "moving", Severity: Notice, Partitions: moving, Runbook: "docs/scaling.md#watching-and-cancelling",
			Problem: fmt.Sprintf("%s %s moving to other brokers", partitionsNamed(moving), agree(len(moving), "is", "are")),
			Remedy:  `"echolog cluster moves" shows what is left.`,
		})
	}
}

// checkRacks judges where replicas are placed, and so passes over a partition that has one on
// a broker that is down, whose rack nobody knows. Brokers that state no rack count as one rack.
func (e *examination) checkRacks() {
	racks := make(map[int32]string)
	for _, broker := range e.Metadata.Brokers {
		racks[broker.ID] = broker.Rack
	}
	if len(slices.Compact(slices.Sorted(maps.Values(racks)))) < 2 {
		return
	}
	offline, stalled := make(map[string][]Partition), make(map[string][]Partition)
	for _, topic := range e.Metadata.Topics {
		minISR, _ := strconv.Atoi(topic.Settings[settings.MinISR])
		for index := range topic.Partitions {
			replicas := withoutCopies(&topic.Partitions[index])
			rack, most := fullestRack(replicas, racks)
			switch partition := (Partition{Topic: topic.Name, Partition: int32(index)}); {
			case most == 0:
			case most == len(replicas):
				offline[rack] = append(offline[rack], partition)
			case len(replicas)-most < minISR:
				stalled[rack] = append(stalled[rack], partition)
			}
		}
	}
	e.noteRacks(RackLossOffline, Warning, offline, "would go offline with the loss of %s, which has every replica",
		`"echolog cluster rebalance" spreads replicas over racks. A topic with one replica needs "echolog topic alter --replicas" first.`)
	e.noteRacks(RackLossUnderMinISR, Notice, stalled, "would refuse writes after the loss of %s, with fewer replicas than min-isr",
		`"echolog cluster rebalance" spreads replicas over racks. Three replicas with min-isr 2 need three racks.`)
}

// fullestRack counts 0 if the rack of a replica is unknown.
func fullestRack(replicas []int32, racks map[int32]string) (fullest string, most int) {
	counts := make(map[string]int, len(replicas))
	for _, id := range replicas {
		rack, known := racks[id]
		if !known {
			return "", 0
		}
		if counts[rack]++; counts[rack] > most {
			fullest, most = rack, counts[rack]
		}
	}
	return fullest, most
}

func (e *examination) noteRacks(kind string, severity Severity, byRack map[string][]Partition, fate, remedy string) {
	for _, rack := range slices.Sorted(maps.Keys(byRack)) {
		name := fmt.Sprintf("rack %q", rack)
		if rack == "" {
			name = "the group of brokers without --rack"
		}
		e.add(Finding{
			Kind: kind, Severity: severity, Partitions: byRack[rack], Remedy: remedy, Runbook: "docs/scaling.md#racks",
			Problem: partitionsNamed(byRack[rack]) + " " + fmt.Sprintf(fate, name),
		})
	}
}
