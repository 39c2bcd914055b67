package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/echolog/echolog/server/quota"
)

var (
	throttledTime    = counter("echolog_quota_throttled_seconds_total", "Time that connections were told to wait for a quota.", "limit")
	overQuotaClients = counter("echolog_quota_refused_connections_total", "Connections that were closed for being past their caller's quota.")
)

func (s scrape) quotas() {
	stats := s.Core.Stats().Quotas
	for kind := range quota.Rates {
		s.out <- prometheus.MustNewConstMetric(throttledTime.desc, throttledTime.kind, stats.Throttled[kind].Seconds(), kind.String())
	}
	s.put(overQuotaClients, stats.RefusedConnections)
}
