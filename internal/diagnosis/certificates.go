package diagnosis

import (
	"fmt"
	"time"
)

// The shipped alerts fire at the same times.
const renewSoon, renewNow = 14 * 24 * time.Hour, 6 * time.Hour

func (e *examination) checkCertificates() {
	for id, c := range e.conditions {
		if c.CertificateRefused {
			e.add(Finding{
				Kind: "certificate-not-loaded", Severity: Warning, Brokers: []int32{id}, Runbook: "docs/tls.md",
				Problem: fmt.Sprintf("broker %d cannot load its changed TLS files; it goes on with the former ones, but would not start", id),
				Remedy:  "Its log says why. It loads them by itself once they are mended.",
			})
		}
		if c.CertificateLeftSeconds == nil || *c.CertificateLeftSeconds >= int64(renewSoon.Seconds()) {
			continue
		}
		left := time.Duration(*c.CertificateLeftSeconds) * time.Second
		finding := Finding{
			Kind: "certificate-expiring", Severity: Warning, Brokers: []int32{id}, Runbook: "docs/tls.md",
			Problem: fmt.Sprintf("a certificate or CA of broker %d expires in %v, and then no new connection can be made", id, left.Round(time.Minute)),
			Remedy:  "Renew it, which needs no restart.",
		}
		if left < renewNow {
			finding.Severity = Critical
		}
		if left <= 0 {
			finding.Problem = fmt.Sprintf("a certificate or CA of broker %d has expired, so no new connection can be made with it", id)
		}
		e.add(finding)
	}
}
