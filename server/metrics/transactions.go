package metrics

import (
	"time"

	"github.com/echolog/echolog/server/transaction/rules"
)

var (
	transactionalIDs     = gauge("echolog_transactional_ids", "Transactional ids in a partition of the transactions topic. From its coordinator.", "partition")
	openTransactions     = gauge("echolog_transactions_open", "Transactions that are open or ending, in a partition of the transactions topic. From its coordinator.", "partition")
	oldestTransaction    = gauge("echolog_transaction_oldest_open_seconds", "Age of the oldest open transaction that this broker coordinates, or that is in a partition which it leads; 0 if none.", "seen_by")
	transactionTimeLimit = gauge("echolog_transaction_timeout_limit_seconds", "The longest timeout that this broker lets a transaction have.")
	transactionCommits   = counter("echolog_transactions_committed_total", "Transactions that this broker decided to commit.")
	transactionAborts    = counter("echolog_transactions_aborted_total", "Transactions that this broker decided to abort.", "cause")
)

func (s scrape) transactions() {
	stats := s.Transactions.Stats()
	var coordinated, led time.Duration
	for partition, usage := range stats.Shards {
		s.put(transactionalIDs, int64(usage.IDs), label(partition))
		s.put(openTransactions, int64(usage.Open), label(partition))
		if usage.Open > 0 {
			coordinated = max(coordinated, time.Since(usage.OldestStart))
		}
	}
	for _, open := range s.Broker.OpenTransactions() {
		led = max(led, time.Since(time.UnixMilli(open.SinceMillis)))
	}
	s.put(oldestTransaction, int64(coordinated.Seconds()), "coordinator")
	s.put(oldestTransaction, int64(led.Seconds()), "partition")
	s.put(transactionTimeLimit, int64(s.Transactions.MaxTimeout().Seconds()))
	s.put(transactionCommits, stats.Ended[rules.Committed])
	for cause := rules.Committed + 1; cause < rules.Causes; cause++ {
		s.put(transactionAborts, stats.Ended[cause], cause.String())
	}
	s.put(transactionAborts, stats.Orphans, "orphan")
}
