package main

import (
	"time"

	"github.com/echolog/echolog/client"
)

type transactionSummary struct {
	ID            string `json:"id"`
	State         string `json:"state"`
	ProducerID    int64  `json:"producer_id"`
	ProducerEpoch int16  `json:"producer_epoch"`
	TimeoutMillis int64  `json:"timeout_ms"`
	Started       string `json:"started,omitempty"`
	// OpenMillis is -1 unless the transaction still holds up readers.
	OpenMillis int64 `json:"open_ms"`
}

func summarizeTransaction(status client.TransactionStatus) transactionSummary {
	summary := transactionSummary{
		ID: status.TransactionalID, State: status.State, ProducerID: status.ProducerID, ProducerEpoch: status.ProducerEpoch,
		TimeoutMillis: status.Timeout.Milliseconds(), OpenMillis: -1,
	}
	if status.Started.IsZero() {
		return summary
	}
	summary.Started = status.Started.UTC().Format(timestampLayout)
	if status.State == "Ongoing" || isEnding(status) {
		summary.OpenMillis = max(time.Since(status.Started).Milliseconds(), 0)
	}
	return summary
}

// isEnding reports that the outcome is decided, and some partition or group has yet to learn it.
func isEnding(status client.TransactionStatus) bool {
	return status.State == "PrepareCommit" || status.State == "PrepareAbort"
}

func formatMillis(millis int64) string {
	if millis < 0 {
		return absent
	}
	return (time.Duration(millis) * time.Millisecond).String()
}

type transactionList []transactionSummary

func (l transactionList) fill(t table) {
	t.row("ID", "STATE", "OPEN", "TIMEOUT", "PRODUCER", "EPOCH")
	for _, s := range l {
		t.row(s.ID, s.State, formatMillis(s.OpenMillis), formatMillis(s.TimeoutMillis), s.ProducerID, s.ProducerEpoch)
	}
}

type transactionDescription struct {
	transactionSummary
	Partitions []partitionName `json:"partitions"`
	Groups     []string        `json:"groups"`
}

func describeTransaction(status client.TransactionStatus) transactionDescription {
	return transactionDescription{summarizeTransaction(status), partitionNames(status.Partitions), orEmpty(status.Groups)}
}

func (d transactionDescription) fill(t table) {
	t.row("id", d.ID)
	t.row("state", d.State)
	t.row("producer", d.ProducerID)
	t.row("epoch", d.ProducerEpoch)
	t.row("timeout", formatMillis(d.TimeoutMillis))
	if d.Started != "" {
		t.row("started", d.Started)
	}
	t.row("open", formatMillis(d.OpenMillis))
	if len(d.Partitions) > 0 {
		t.row()
		t.row("TOPIC", "PARTITION")
	}
	for _, p := range d.Partitions {
		t.row(p.Topic, p.Partition)
	}
	if len(d.Groups) > 0 {
		t.row()
		t.row("GROUP")
	}
	for _, group := range d.Groups {
		t.row(group)
	}
}
