package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/echolog/echolog/client"
)

// describedTransactions bounds the requests of one reading: a listing lacks the partitions.
const describedTransactions = 16

type transactionRow struct {
	ID            string `json:"id"`
	State         string `json:"state"`
	ProducerID    exact  `json:"producerId"`
	AgeMillis     int64  `json:"ageMillis"`
	TimeoutMillis int64  `json:"timeoutMillis"`
	// Partitions are the first of PartitionCount. Only the oldest transactions have them.
	Partitions     []string `json:"partitions"`
	PartitionCount int      `json:"partitionCount"`
}

// askTransactions returns those that hold readers back, oldest first.
func (c *console) askTransactions(ctx context.Context, _ []transactionRow) ([]transactionRow, error) {
	all, err := c.Client.Transactions(ctx)
	open := slices.DeleteFunc(all, func(t client.TransactionStatus) bool {
		return t.State != "Ongoing" && t.State != "PrepareCommit" && t.State != "PrepareAbort"
	})
	slices.SortStableFunc(open, func(a, b client.TransactionStatus) int { return a.Started.Compare(b.Started) })
	rows := make([]transactionRow, len(open))
	var describing errgroup.Group
	describing.SetLimit(4)
	for i, t := range open {
		rows[i] = transactionRow{t.TransactionalID, t.State, exact(t.ProducerID), max(time.Since(t.Started).Milliseconds(), 0), t.Timeout.Milliseconds(), []string{}, 0}
		if i < describedTransactions {
			describing.Go(func() error {
				// The transaction may have ended since, and then the row stands without partitions.
				if detail, err := c.Client.DescribeTransaction(ctx, t.TransactionalID); err == nil {
					rows[i].Partitions, rows[i].PartitionCount = partitionNames(detail.Partitions), len(detail.Partitions)
				}
				return nil
			})
		}
	}
	_ = describing.Wait()
	return rows, err
}

func (c *console) listTransactions(r *http.Request) (listing[transactionRow], error) {
	rows, err := c.transactions.get(r.Context())
	return list(rows, r.URL.Query(), func(t transactionRow) string { return t.ID }, nil), err
}
