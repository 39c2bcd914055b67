package metrics

import "github.com/echolog/echolog/server/session"

var (
	auditEvents   = counter("echolog_audit_events_total", "Failed logins, denials and administrative changes, whether or not they got a line in the log.", "kind")
	auditDropped  = counter("echolog_audit_lines_dropped_total", "Events that got no line in the log, because too many came at once.", "kind")
	policyEntries = gauge("echolog_policy_entries", "Users, ACLs and quotas of the cluster, as this broker sees them.", "kind")
	policyAwaited = gauge("echolog_policy_awaited_brokers", "Brokers whose disks a rebuild of users, ACLs and quotas waits for. Until it is 0, no password or ACL counts.")
)

func (s scrape) access() {
	for kind, counts := range s.Core.AuditCounts() {
		s.put(auditEvents, counts.Events, session.AuditKind(kind).String())
		s.put(auditDropped, counts.Dropped, session.AuditKind(kind).String())
	}
	policy := s.Broker.View().Policy
	contents := policy.Contents()
	s.put(policyEntries, int64(len(contents.Users)), "user")
	s.put(policyEntries, int64(len(contents.ACLs)), "acl")
	s.put(policyEntries, int64(len(contents.Quotas)), "quota")
	s.put(policyAwaited, int64(len(policy.Awaited())))
}
