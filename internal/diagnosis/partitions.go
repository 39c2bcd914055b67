package diagnosis

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
)

// checkPartitions puts each partition in at most one finding: the worst that is true of it.
func (e *examination) checkPartitions() {
	var offline, stalled, short []Partition
	var reason string
	for _, topic := range e.Metadata.Topics {
		minISR, _ := strconv.Atoi(topic.Settings[settings.MinISR])
		for index := range topic.Partitions {
			p := &topic.Partitions[index]
			// A dead broker stays in ISRs until the controller has written its death.
			replicas := withoutCopies(p)
			missing := slices.DeleteFunc(slices.Clone(replicas), func(id int32) bool { return e.answering[id] && slices.Contains(p.ISR, id) })
			partition := Partition{Topic: topic.Name, Partition: int32(index), Missing: missing}
			switch {
			case !e.answering[p.Leader]:
				if offline = append(offline, partition); len(offline) == 1 {
					reason = whyOffline(p)
				}
			case len(replicas)-len(missing) < minISR:
				stalled = append(stalled, partition)
			case len(missing) > 0:
				short = append(short, partition)
			}
		}
	}
	e.noteOffline(offline, reason)
	e.noteStalled(stalled)
	e.noteShort(short)
}

func whyOffline(p *codec.PartitionMetadata) string {
	if p.Offline == "" {
		return fmt.Sprintf("its leader, broker %d, does not answer", p.Leader)
	}
	return p.Offline
}

func (e *examination) noteOffline(partitions []Partition, reason string) {
	if len(partitions) == 0 {
		return
	}
	first := partitions[0]
	all, down, _ := e.missingFrom(partitions)
	remedy := fmt.Sprintf(`"echolog topic recover %s --partition %d" says what going on would lose.`, first.Topic, first.Partition)
	if len(down) > 0 {
		remedy = fmt.Sprintf("Start %s. If the data there is gone for good, %s", brokersNamed(down), remedy)
	} else {
		remedy = "An election takes a moment. If this lasts, " + remedy
	}
	e.add(Finding{
		Kind: Offline, Severity: Critical, Brokers: all, Partitions: partitions, Remedy: remedy, Runbook: runbook("no-safe-replica"),
		Problem: fmt.Sprintf("%s %s offline, and can be neither read nor written%s. %v: %s",
			partitionsNamed(partitions), agree(len(partitions), "is", "are"), internalEffects(partitions), first, reason),
	})
}

func (e *examination) noteStalled(partitions []Partition) {
	if len(partitions) == 0 {
		return
	}
	all, _, _ := e.missingFrom(partitions)
	e.add(Finding{
		Kind: UnderMinISR, Severity: Critical, Brokers: all, Partitions: partitions, Runbook: runbook("two-brokers-of-three-are-down"),
		Problem: fmt.Sprintf("%s %s writes: without %s, fewer replicas are in sync than min-isr%s",
			partitionsNamed(partitions), agree(len(partitions), "refuses", "refuse"), brokersNamed(all), internalEffects(partitions)),
		Remedy: fmt.Sprintf(`%s If that cannot wait, accept fewer copies with "echolog topic alter TOPIC --set min-isr=1" for %s, and set it back afterwards.`,
			e.wayBack(partitions), listed(topicsOf(partitions), 2*maxNamed)),
	})
}

func (e *examination) noteShort(partitions []Partition) {
	if len(partitions) == 0 {
		return
	}
	all, _, _ := e.missingFrom(partitions)
	e.add(Finding{
		Kind: UnderReplicated, Severity: Warning, Brokers: all, Partitions: partitions, Remedy: e.wayBack(partitions),
		Problem: fmt.Sprintf("%s %s a replica in sync on %s; writes go on", partitionsNamed(partitions), agree(len(partitions), "lacks", "lack"), brokersNamed(all)),
	})
}

// wayBack says how missing replicas return.
func (e *examination) wayBack(partitions []Partition) string {
	_, down, behind := e.missingFrom(partitions)
	if len(down) > 0 {
		return fmt.Sprintf("Start %s.", brokersNamed(down))
	}
	return fmt.Sprintf(`Wait for %s to catch up. If the lag in "echolog topic describe %s" does not fall, check the disk there and the network between the peer ports.`,
		brokersNamed(behind), partitions[0].Topic)
}

func (e *examination) missingFrom(partitions []Partition) (all, down, behind []int32) {
	for _, p := range partitions {
		all = append(all, p.Missing...)
	}
	slices.Sort(all)
	all = slices.Compact(all)
	for _, id := range all {
		if e.answering[id] {
			behind = append(behind, id)
		} else {
			down = append(down, id)
		}
	}
	return all, down, behind
}

func topicsOf(partitions []Partition) (topics []string) {
	for _, p := range partitions {
		topics = append(topics, p.Topic)
	}
	return slices.Compact(topics)
}

// internalEffects says what stops with the brokers' own topics.
func internalEffects(partitions []Partition) (effects string) {
	topics := topicsOf(partitions)
	if slices.Contains(topics, naming.OffsetsTopic) {
		effects += "; groups in " + naming.OffsetsTopic + " cannot join or commit"
	}
	if slices.Contains(topics, naming.TransactionsTopic) {
		effects += "; transactions in " + naming.TransactionsTopic + " cannot begin or end"
	}
	return effects
}
