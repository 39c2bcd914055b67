package metrics

import "github.com/echolog/echolog/server/session"

var (
	logins            = counter("echolog_logins_total", "Logins, and renewals of a token. A failure under \"anonymous\" is a request that came before a login.", "mechanism", "result")
	loggedIn          = gauge("echolog_sessions", "Open connections, by how they logged in. Those under \"anonymous\" did not, and --require-auth would refuse them.", "mechanism")
	awaitingLogin     = gauge("echolog_connections_awaiting_login", "Connections that must log in, or have begun to.")
	endedSessions     = counter("echolog_sessions_ended_total", "Connections closed because they did not log in in time, or their login no longer holds.", "reason")
	issuerFetchErrors = counter("echolog_oidc_fetch_failures_total", "Attempts to fetch the OIDC issuer's keys that failed.")
)

func (s scrape) logins() {
	stats := s.Core.LoginStats()
	for _, mechanism := range stats.Mechanisms {
		s.put(logins, mechanism.Succeeded, mechanism.Name, "success")
		s.put(logins, mechanism.Renewed, mechanism.Name, "renewal")
		s.put(logins, mechanism.Failed, mechanism.Name, "failure")
		s.put(loggedIn, mechanism.Sessions, mechanism.Name)
	}
	for why := range session.Endings {
		s.put(endedSessions, stats.Ended[why], why.String())
	}
	s.put(awaitingLogin, stats.Waiting)
	s.put(issuerFetchErrors, stats.IssuerFailures)
}
