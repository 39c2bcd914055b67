package client_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

// newTransactional takes the id "x" unless config says otherwise.
func newTransactional(t *testing.T, c *client.Client, config client.TransactionConfig) *client.TransactionalProducer {
	if config.TransactionalID == "" {
		config.TransactionalID = "x"
	}
	p, err := c.NewTransactionalProducer(testContext(t), config)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = p.Close(ctx)
	})
	return p
}

// begin returns an open transaction whose values are stored in partition 0 of "t".
func begin(t *testing.T, p *client.TransactionalProducer, values ...string) *client.Transaction {
	t.Helper()
	tx, err := p.Begin(testContext(t))
	require.NoError(t, err)
	for _, value := range values {
		require.NoError(t, sendAndWait(t, tx, value))
	}
	return tx
}

func sendAndWait(t *testing.T, tx *client.Transaction, value string) error {
	outcome := make(chan error, 1)
	if err := tx.SendTo(testContext(t), "t", 0, valueRecord(value), func(_ client.Ack, err error) { outcome <- err }); err != nil {
		return err
	}
	return <-outcome
}

// awaitState waits until the id "x" is in a state with this prefix.
func awaitState(t *testing.T, c *client.Client, prefix string) {
	t.Helper()
	eventually(t, func() bool {
		status, err := c.DescribeTransaction(testContext(t), "x")
		require.NoError(t, err)
		return strings.HasPrefix(status.State, prefix)
	})
}

// settledValues is storedValues, once no transaction is open in "t".
func settledValues(t *testing.T, c *client.Client, partition int32) []string {
	t.Helper()
	eventually(t, func() bool {
		topic, err := c.DescribeTopic(testContext(t), "t")
		require.NoError(t, err)
		return topic.Partitions[partition].StableOffset == topic.Partitions[partition].EndOffset
	})
	return storedValues(t, c, partition)
}

// capture keeps the first frame's body, and applies a verdict to that frame.
func capture(v verdict) (fault, <-chan []byte) {
	captured, seen := make(chan []byte, 1), false
	return func(body []byte) verdict {
		if seen {
			return verdict{}
		}
		seen = true
		captured <- bytes.Clone(body)
		return v
	}, captured
}
