package diagnosis

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

var ordersZero = []codec.PartitionID{{Topic: codec.TopicID{1}}}

func sound() Evidence {
	e := Evidence{Conditions: map[int32]*codec.BrokerCondition{}, Metadata: codec.MetadataReply{Controller: 1, Topics: []codec.TopicMetadata{{
		Name: "orders", ID: codec.TopicID{1}, Settings: map[string]string{"min-isr": "2"},
		Partitions: []codec.PartitionMetadata{{Leader: 1, Replicas: []int32{1, 2, 3}, ISR: []int32{1, 2, 3}}},
	}}}}
	for id := int32(1); id <= 3; id++ {
		e.Metadata.Brokers = append(e.Metadata.Brokers, codec.BrokerAddress{ID: id})
		e.Conditions[id] = &codec.BrokerCondition{Version: "v1", DiskFreeBytes: 5, DiskTotalBytes: 100, Connections: 9, MaxConnections: 10}
	}
	return e
}

func TestEachTroubleIsFoundWithItsRunbook(t *testing.T) {
	partition := func(e *Evidence) *codec.PartitionMetadata { return &e.Metadata.Topics[0].Partitions[0] }
	for want, spoil := range map[string]func(*Evidence){
		"notice not-examined": func(e *Evidence) {
			e.Conditions[1].Faulty = []codec.PartitionID{{Topic: codec.TopicID{9}}}
			delete(e.Conditions, 2)
		},
		"": func(*Evidence) {},
		"critical certificate-expiring, warning certificate-not-loaded": func(e *Evidence) {
			e.Conditions[1].CertificateLeftSeconds, e.Conditions[1].CertificateRefused = new(int64(-1)), true
			e.Conditions[2].CertificateLeftSeconds = new(int64(14 * 86400))
		},
		"critical no-controller": func(e *Evidence) { e.Metadata.Controller = codec.NoBroker },
		"critical zookeeper-unreachable": func(e *Evidence) {
			for _, c := range e.Conditions {
				c.OutOfTouch = true
			}
		},
		"warning zookeeper-unreachable":                 func(e *Evidence) { e.Conditions[2].OutOfTouch = true },
		"warning broker-down, warning under-replicated": func(e *Evidence) { e.Metadata.Brokers = e.Metadata.Brokers[:2] },
		"critical offline, warning broker-silent":       func(e *Evidence) { e.Silent = []int32{1} },
		"critical under-min-isr, warning broker-silent": func(e *Evidence) { e.Silent, partition(e).ISR = []int32{2}, []int32{1, 2} },
		"warning under-replicated":                      func(e *Evidence) { partition(e).ISR = []int32{1, 2} },
		"critical broker-cut-off, critical disk-hung": func(e *Evidence) {
			e.Metadata.Sick = []codec.SickBroker{{ID: 2, CutOffFrom: []int32{1}, DiskHung: true}}
		},
		"warning disk-full":                                 func(e *Evidence) { e.Conditions[1].DiskFreeBytes = 4 },
		"critical disk-full":                                func(e *Evidence) { e.Conditions[1].DiskFreeBytes, e.Conditions[1].Short = 4, ordersZero },
		"warning shortage, warning journal-failing":         func(e *Evidence) { e.Conditions[1].Short, e.Conditions[1].JournalFailure = ordersZero, "EIO" },
		"critical replica-faulty, critical replicas-differ": func(e *Evidence) { e.Conditions[1].Faulty, e.Conditions[1].Differing = ordersZero, ordersZero },
		"critical damaged, notice damage-found": func(e *Evidence) {
			e.Damaged, e.Conditions[1].HolesFound, e.Conditions[2].HolesFound = map[int32][]codec.PartitionID{2: ordersZero}, 1, 1
		},
		"critical transaction-stuck, notice transaction-orphaned": func(e *Evidence) { e.Conditions[1].OldestTransactionMillis, e.Conditions[1].OrphansAborted = 1, 1 },
		"warning groups-near-limit, warning connections-refused":  func(e *Evidence) { e.Conditions[1].GroupRoomPercent, e.Conditions[1].Connections = 75, 10 },
		"notice connections-refused, notice mixed-versions":       func(e *Evidence) { e.Conditions[1].RefusedConnections, e.Conditions[1].Version = 1, "v2" },
	} {
		evidence := sound()
		spoil(&evidence)
		var got []string
		for _, finding := range Examine(evidence) {
			got = append(got, string(finding.Severity)+" "+finding.Kind)
			require.NotEmpty(t, finding.Remedy)
			if page, anchor, given := strings.Cut(finding.Runbook, "#"); given {
				text, err := os.ReadFile("../../" + page)
				require.NoError(t, err)
				require.True(t, regexp.MustCompile(`(?mi)^#+ `+strings.ReplaceAll(anchor, "-", "[ -]")+"$").Match(text), finding.Runbook)
			}
		}
		require.Equal(t, want, strings.Join(got, ", "))
	}
}
