package client

import "github.com/echolog/echolog/internal/diagnosis"

// Finding is one thing that an operator should know about a cluster. Its fields are:
//
//	Kind        a fixed word for programs, such as "broker-down"
//	Severity    "critical", "warning" or "notice"
//	Problem     what is wrong, for people
//	Remedy      what to do about it
//	Runbook     a page of the manual, or ""
//	Brokers     the ids of those that it concerns
//	Partitions  those that it concerns, each with Topic, Partition and the Missing replicas
type Finding = diagnosis.Finding

// BrokerReport is what a broker says of itself.
type BrokerReport struct {
	Version, Commit string
	// DiskTotalBytes is 0 if the disk did not say.
	DiskFreeBytes, DiskTotalBytes int64
	Connections                   int64
}

func reportsOf(evidence *diagnosis.Evidence) map[int32]BrokerReport {
	reports := make(map[int32]BrokerReport, len(evidence.Conditions))
	for id, c := range evidence.Conditions {
		reports[id] = BrokerReport{Version: c.Version, Commit: c.Commit, DiskFreeBytes: c.DiskFreeBytes, DiskTotalBytes: c.DiskTotalBytes, Connections: c.Connections}
	}
	return reports
}
