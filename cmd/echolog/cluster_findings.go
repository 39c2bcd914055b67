package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/diagnosis"
)

// maxTroubledRows keeps the findings on the screen. --json lists every partition.
const maxTroubledRows = 30

// fillFindings comes first in cluster status. Its rows have one cell, and so align with nothing.
func fillFindings(t table, findings []client.Finding) {
	if !slices.ContainsFunc(findings, func(f client.Finding) bool { return f.Severity != diagnosis.Notice }) {
		t.row("Nothing is wrong.")
		t.row()
	}
	for _, finding := range findings {
		t.row(strings.ToUpper(string(finding.Severity)) + ": " + finding.Problem)
		t.row("  " + finding.Remedy)
		if finding.Runbook != "" {
			t.row("  See " + finding.Runbook)
		}
		t.row()
	}
}

func brokersIn(findings []client.Finding, kind string) []int32 {
	ids := []int32{}
	for _, finding := range findings {
		if finding.Kind == kind {
			ids = append(ids, finding.Brokers...)
		}
	}
	return ids
}

func partitionsIn(findings []client.Finding, kind string) []partitionName {
	names := []partitionName{}
	for _, finding := range findings {
		if finding.Kind == kind {
			for _, p := range finding.Partitions {
				names = append(names, partitionName{Topic: p.Topic, Partition: p.Partition})
			}
		}
	}
	return names
}

// brokerState is "up", or the kinds of the findings that are about this broker itself.
func brokerState(findings []client.Finding, id int32) string {
	states := map[string]string{diagnosis.BrokerSilent: "silent", "broker-cut-off": "cut off", "disk-hung": "disk hangs", "zookeeper-unreachable": "no ZooKeeper"}
	var ailments []string
	for _, finding := range findings {
		if state := states[finding.Kind]; state != "" && slices.Contains(finding.Brokers, id) {
			ailments = append(ailments, state)
		}
	}
	return cmp.Or(strings.Join(ailments, ", "), "up")
}

func fillTroubledPartitions(t table, findings []client.Finding) {
	states := map[string]string{diagnosis.Offline: "offline", diagnosis.UnderMinISR: "refuses writes", diagnosis.UnderReplicated: "under-replicated", diagnosis.Damaged: "damaged"}
	states[diagnosis.RackLossOffline], states[diagnosis.RackLossUnderMinISR] = "in one rack", "needs one rack to write"
	rows := 0
	for _, finding := range findings {
		state := states[finding.Kind]
		if state == "" {
			continue
		}
		if finding.Kind == diagnosis.Damaged {
			state += " on broker " + formatList(finding.Brokers)
		}
		for _, p := range finding.Partitions {
			if rows++; rows == 1 {
				t.row()
				t.row("TOPIC", "PARTITION", "STATE", "MISSING")
			}
			if rows <= maxTroubledRows {
				t.row(p.Topic, p.Partition, state, formatList(p.Missing))
			}
		}
	}
	if rows > maxTroubledRows {
		t.row(fmt.Sprintf("and %d more, which --json lists", rows-maxTroubledRows))
	}
}
