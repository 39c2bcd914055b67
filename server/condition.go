package server

import (
	"context"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/build"
	"github.com/echolog/echolog/server/group"
	"github.com/echolog/echolog/server/group/rules"
	"github.com/echolog/echolog/server/transaction"
	"github.com/echolog/echolog/storage"
)

// conditionDiskTime keeps a slow disk from making the broker look dead to whoever asks.
const conditionDiskTime = 500 * time.Millisecond

// examiner gathers a broker's condition, which "cluster status" turns into findings.
type examiner struct {
	*Server
	dir          *storage.Dir
	groups       *group.Coordinator
	transactions *transaction.Coordinator
}

func (e *examiner) condition(ctx context.Context) *codec.BrokerCondition {
	connections := e.reactor.Stats()
	c := &codec.BrokerCondition{
		Version: build.Version(), Commit: build.Commit(), OutOfTouch: !e.broker.Leased(), HolesFound: e.broker.RepairCounts().HolesFound,
		Connections: connections.Connections, MaxConnections: int64(e.config.MaxConnections), RefusedConnections: connections.RefusedConnections,
	}
	e.examineDisk(ctx, c)
	e.examineReplicas(c)
	e.examineCoordinators(c)
	e.examineCertificates(c)
	return c
}

func (e *examiner) examineCertificates(c *codec.BrokerCondition) {
	for _, state := range e.keyring.states() {
		c.CertificateRefused = c.CertificateRefused || state.Refused
		for _, expiry := range []time.Time{state.CertExpiry, state.CAExpiry} {
			if left := int64(time.Until(expiry).Seconds()); !expiry.IsZero() && (c.CertificateLeftSeconds == nil || left < *c.CertificateLeftSeconds) {
				c.CertificateLeftSeconds = &left
			}
		}
	}
}

func (e *examiner) examineDisk(ctx context.Context, c *codec.BrokerCondition) {
	if failure := e.dir.Journal().Failure; failure != nil {
		c.JournalFailure = failure.Error()
	}
	if hang := e.broker.DiskHang(); hang != nil {
		c.DiskHang = hang.Error()
		return
	}
	ctx, cancel := context.WithTimeout(ctx, conditionDiskTime)
	defer cancel()
	if free, total, err := e.broker.DiskSpace(ctx); err == nil {
		c.DiskFreeBytes, c.DiskTotalBytes = free, total
	}
}

func (e *examiner) examineReplicas(c *codec.BrokerCondition) {
	for id, p := range e.broker.Cluster().Partitions {
		trouble := p.Trouble()
		if trouble.Fault != nil {
			if c.Faulty = append(c.Faulty, id); c.Fault == "" {
				c.Fault = trouble.Fault.Error()
			}
		}
		if trouble.Short {
			c.Short = append(c.Short, id)
		}
		if trouble.Differs {
			c.Differing = append(c.Differing, id)
		}
	}
}

func (e *examiner) examineCoordinators(c *codec.BrokerCondition) {
	for _, usage := range e.groups.Usage() {
		c.GroupRoomPercent = max(c.GroupRoomPercent, 100*usage.Groups/rules.MaxGroups, 100*usage.Bytes/rules.MaxShardBytes)
	}
	stats := e.transactions.Stats()
	c.OrphansAborted, c.MaxTransactionMillis = stats.Orphans, e.transactions.MaxTimeout().Milliseconds()
	for _, usage := range stats.Shards {
		if usage.Open > 0 {
			c.OldestTransactionMillis = max(c.OldestTransactionMillis, time.Since(usage.OldestStart).Milliseconds())
		}
	}
	for _, open := range e.broker.OpenTransactions() {
		c.OldestTransactionMillis = max(c.OldestTransactionMillis, time.Now().UnixMilli()-open.SinceMillis)
	}
}
