package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/echolog/echolog/codec"
)

// Kinds of findings that other packages look for.
const (
	BrokerDown      = "broker-down"
	BrokerSilent    = "broker-silent"
	Offline         = "offline"
	UnderMinISR     = "under-min-isr"
	UnderReplicated = "under-replicated"
	Damaged         = "damaged"
)

// The shipped alerts fire at the same share of the groups' room.
const groupRoomPercent, connectionsPercent = 75, 90

func (e *examination) checkZooKeeper() {
	var outOfTouch []int32
	for id, condition := range e.conditions {
		if condition.OutOfTouch {
			outOfTouch = append(outOfTouch, id)
		}
	}
	switch {
	case len(outOfTouch) > 0 && len(outOfTouch) == len(e.Conditions):
		e.add(Finding{
			Kind: "zookeeper-unreachable", Severity: Critical, Brokers: outOfTouch, Runbook: runbook("a-lost-zookeeper"),
			Problem: "no broker that answers is in touch with ZooKeeper, so nothing commits, and the rest of this report may be out of date",
			Remedy:  "Start ZooKeeper, or enough of its servers for a quorum. The brokers resume by themselves.",
		})
	case len(outOfTouch) > 0:
		e.add(Finding{
			Kind: "zookeeper-unreachable", Severity: Warning, Brokers: outOfTouch, Runbook: runbook("a-sick-broker"),
			Problem: fmt.Sprintf("%s %s out of touch with ZooKeeper, and can lead nothing", brokersNamed(outOfTouch), agree(len(outOfTouch), "is", "are")),
			Remedy:  "Check the network from there to ZooKeeper. A broker resumes by itself.",
		})
	}
	if e.Metadata.Controller == codec.NoBroker {
		e.add(Finding{
			Kind: "no-controller", Severity: Critical, Runbook: runbook("a-lost-zookeeper"),
			Problem: "no broker is the controller, so nothing commits",
			Remedy:  "If this lasts for more than a few seconds, check ZooKeeper and its disk.",
		})
	}
}

// checkAbsentBrokers knows of a broker that is down by its replicas: its registration is gone.
func (e *examination) checkAbsentBrokers() {
	replicas := make(map[int32]int)
	for _, topic := range e.Metadata.Topics {
		for _, p := range topic.Partitions {
			for _, id := range p.Replicas {
				replicas[id]++
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(replicas)) {
		if _, registered := e.answering[id]; !registered {
			e.add(Finding{
				Kind: BrokerDown, Severity: Warning, Brokers: []int32{id}, Runbook: runbook("a-broker-that-was-away"),
				Problem: fmt.Sprintf("broker %d is down, and holds %s", id, counted(replicas[id], "replica")),
				Remedy:  fmt.Sprintf("Read the end of its log, and start it. If its disk is lost, start it with --broker-id %d on an empty directory. If it is gone for good, run \"echolog cluster drain %d --wait\" and \"echolog cluster forget %d\".", id, id, id),
			})
		}
	}
	for _, broker := range e.Metadata.Brokers {
		if !e.answering[broker.ID] {
			e.add(Finding{
				Kind: BrokerSilent, Severity: Warning, Brokers: []int32{broker.ID},
				Problem: fmt.Sprintf("broker %d is registered, but does not answer at %s", broker.ID, broker.Address),
				Remedy:  "If it has just died, start it. If it runs, check its --advertise, its --max-connections, and the network from here.",
			})
		}
	}
}

func (e *examination) checkSickBrokers() {
	for _, sick := range e.Metadata.Sick {
		if len(sick.CutOffFrom) > 0 {
			e.add(Finding{
				Kind: "broker-cut-off", Severity: Critical, Brokers: []int32{sick.ID}, Runbook: runbook("a-sick-broker"),
				Problem: fmt.Sprintf("broker %d is cut off from %s", sick.ID, brokersNamed(sick.CutOffFrom)),
				Remedy:  "Check its --peer-advertise, and its network to them and to ZooKeeper. It rejoins by itself.",
			})
		}
		if sick.DiskHung {
			problem := fmt.Sprintf("the disk of broker %d hangs", sick.ID)
			if condition := e.Conditions[sick.ID]; condition != nil && condition.DiskHang != "" {
				problem += ": " + condition.DiskHang
			}
			e.add(Finding{
				Kind: "disk-hung", Severity: Critical, Brokers: []int32{sick.ID}, Runbook: runbook("a-sick-broker"), Problem: problem,
				Remedy: "Read the kernel's log there. If the disk does not come back, stop the broker and start it on an empty directory.",
			})
		}
	}
}

func (e *examination) checkCoordinators() {
	for id, c := range e.conditions {
		if c.OldestTransactionMillis > c.MaxTransactionMillis {
			age := (time.Duration(c.OldestTransactionMillis) * time.Millisecond).Round(time.Second)
			e.add(Finding{
				Kind: "transaction-stuck", Severity: Critical, Brokers: []int32{id}, Runbook: runbook("a-transaction-that-does-not-end"),
				Problem: fmt.Sprintf("a transaction on broker %d has been open for %v, past any timeout, and holds back its readers", id, age),
				Remedy:  `Find it with "echolog transaction list". "echolog transaction describe ID" shows what it waits for.`,
			})
		}
		if c.OrphansAborted > 0 {
			e.add(Finding{
				Kind: "transaction-orphaned", Severity: Notice, Brokers: []int32{id}, Runbook: runbook("a-transaction-that-does-not-end"),
				Problem: fmt.Sprintf("since its start, broker %d has aborted %s that no coordinator knew", id, counted(int(c.OrphansAborted), "transaction")),
				Remedy:  "Its log names the partition or group. Other partitions may have committed their part, so check the application's output.",
			})
		}
		if c.GroupRoomPercent >= groupRoomPercent {
			e.add(Finding{
				Kind: "groups-near-limit", Severity: Warning, Brokers: []int32{id}, Runbook: "docs/groups.md#room-for-groups",
				Problem: fmt.Sprintf("groups on broker %d use %d%% of their room, and at its end new ones are refused", id, c.GroupRoomPercent),
				Remedy:  `Remove unused groups with "echolog group delete", or set a shorter --offsets-retention.`,
			})
		}
	}
}

func (e *examination) checkConnections() {
	for id, c := range e.conditions {
		finding := Finding{
			Kind: "connections-refused", Severity: Notice, Brokers: []int32{id},
			Problem: fmt.Sprintf("broker %d has %d of at most %d connections, and has refused %d since its start", id, c.Connections, c.MaxConnections, c.RefusedConnections),
			Remedy:  "Find the client that leaks connections, or raise --max-connections and the limit on open files.",
		}
		if 100*c.Connections > connectionsPercent*c.MaxConnections {
			finding.Severity = Warning
		} else if c.RefusedConnections == 0 {
			continue
		}
		e.add(finding)
	}
}

func (e *examination) checkVersions() {
	byVersion := make(map[string][]int32)
	for id, c := range e.conditions {
		byVersion[c.Version] = append(byVersion[c.Version], id)
	}
	if len(byVersion) < 2 {
		return
	}
	var parts []string
	for _, version := range slices.Sorted(maps.Keys(byVersion)) {
		parts = append(parts, fmt.Sprintf("%s on %s", version, brokersNamed(byVersion[version])))
	}
	e.add(Finding{
		Kind: "mixed-versions", Severity: Notice, Runbook: "docs/upgrading.md#upgrade",
		Problem: "the brokers run different versions: " + listed(parts, len(parts)), Remedy: "Finish the upgrade, or roll it back.",
	})
}
