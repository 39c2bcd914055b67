// Package diagnosis turns what a cluster's brokers say into findings: what is wrong, and what
// to do about it. It has no clock and no socket. It is not a public API.
package diagnosis

import (
	"cmp"
	"slices"

	"github.com/echolog/echolog/codec"
)

// Severity says how soon somebody has to act.
type Severity string

const (
	// Critical: clients are failing now, or records are in danger.
	Critical Severity = "critical"
	// Warning: all works, but the next fault may end that.
	Warning Severity = "warning"
	// Notice: it is over, or is under way and needs nothing.
	Notice Severity = "notice"
)

var bySeverity = []Severity{Critical, Warning, Notice}

// Finding is one thing that an operator should know.
type Finding struct {
	// Kind is a fixed word for programs, such as "broker-down".
	Kind     string   `json:"kind"`
	Severity Severity `json:"severity"`
	// Problem and Remedy are for people, and their wording may change.
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
	// Runbook is a page of the manual with an anchor, if there is more to say.
	Runbook    string      `json:"runbook,omitempty"`
	Brokers    []int32     `json:"brokers,omitempty"`
	Partitions []Partition `json:"partitions,omitempty"`
}

// Partition is one that a finding concerns.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Missing are the brokers whose replicas are down or out of sync.
	Missing []int32 `json:"missing,omitempty"`
}

// Evidence is what the brokers said at about one moment.
type Evidence struct {
	// Metadata has all topics.
	Metadata codec.MetadataReply
	// Silent brokers are registered, and did not answer.
	Silent []int32
	// Conditions and Damaged are by broker. One of the first release has no condition.
	Conditions map[int32]*codec.BrokerCondition
	Damaged    map[int32][]codec.PartitionID
}

// Within one severity, findings keep this order: causes before what follows from them.
var checks = []func(*examination){
	(*examination).checkZooKeeper,
	(*examination).checkAbsentBrokers,
	(*examination).checkSickBrokers,
	(*examination).checkDisks,
	(*examination).checkLogs,
	(*examination).checkPartitions,
	(*examination).checkRacks,
	(*examination).checkMoves,
	(*examination).checkCoordinators,
	(*examination).checkConnections,
	(*examination).checkCertificates,
	(*examination).checkVersions,
	(*examination).checkUnexamined,
}

// Examine returns the findings, worst first.
func Examine(evidence Evidence) []Finding {
	e := &examination{Evidence: evidence, topicNames: make(map[codec.TopicID]string), answering: make(map[int32]bool)}
	for _, topic := range e.Metadata.Topics {
		e.topicNames[topic.ID] = topic.Name
	}
	for _, broker := range e.Metadata.Brokers {
		e.answering[broker.ID] = !slices.Contains(e.Silent, broker.ID)
	}
	for _, check := range checks {
		check(e)
	}
	slices.SortStableFunc(e.findings, func(a, b Finding) int {
		return slices.Index(bySeverity, a.Severity) - slices.Index(bySeverity, b.Severity)
	})
	return e.findings
}

type examination struct {
	Evidence
	topicNames map[codec.TopicID]string
	// answering has an entry for each registered broker.
	answering map[int32]bool
	findings  []Finding
}

func (e *examination) add(finding Finding) { e.findings = append(e.findings, finding) }

// conditions yields those of the brokers that gave one, by id.
func (e *examination) conditions(yield func(int32, *codec.BrokerCondition) bool) {
	for _, broker := range e.Metadata.Brokers {
		if condition := e.Conditions[broker.ID]; condition != nil && !yield(broker.ID, condition) {
			return
		}
	}
}

// named leaves out partitions of topics that are deleted, or that the caller may not see.
func (e *examination) named(ids []codec.PartitionID) (partitions []Partition) {
	for _, id := range ids {
		if name, known := e.topicNames[id.Topic]; known {
			partitions = append(partitions, Partition{Topic: name, Partition: id.Index})
		}
	}
	slices.SortFunc(partitions, func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return partitions
}
