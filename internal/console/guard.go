package console

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	maxConnections = 256
	maxRequests    = 64
	// maxStreams bounds the requests that read records. It is below a browser's
	// 6 connections to one host, so that streams cannot starve its other tabs.
	maxStreams     = 4
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 2 << 20
	// requestTimeout bounds the work of a request that is not a stream.
	requestTimeout = 30 * time.Second
	// socketTimeout is how long a browser has to send a request, or to take a reply.
	socketTimeout = 15 * time.Second
	// streamWait lets a stream that was just cancelled give up its place.
	streamWait = time.Second
)

// contentPolicy lets the page run only its own files. With no trusted types, the
// browser itself refuses to turn a string into markup or code.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// pageHeader marks the page's own requests. Another site could add it only after
// a CORS preflight, which the console never grants.
const pageHeader = "Echolog-Console"

var replyHeaders = map[string]string{
	"Content-Security-Policy":      contentPolicy,
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Referrer-Policy":              "no-referrer",
	"Cache-Control":                "no-store",
}

// guard stands before every request.
func (c *console) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range replyHeaders {
			w.Header().Set(name, value)
		}
		if host := (&url.URL{Host: r.Host}).Hostname(); !c.knowsHost(host) {
			fail(w, refusef(http.StatusForbidden, "the console is not known as %.255q; open it by its IP address or as localhost, or start it with --allow-host", host))
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		next.ServeHTTP(w, r)
	})
}

// knowsHost stops DNS rebinding, in which another site points its own name at the
// console. No site can do that to an IP address. The port is free, for tunnels.
func (c *console) knowsHost(host string) bool {
	_, notAddress := netip.ParseAddr(host)
	same := func(name string) bool { return name != "" && strings.EqualFold(name, host) }
	return notAddress == nil || same("localhost") || slices.ContainsFunc(c.Hosts, same)
}

func (c *console) fromOwnPage(next http.Handler) http.Handler {
	var origins http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The library lets any GET pass, but other sites must not read either.
		asChange := r.WithContext(r.Context())
		asChange.Method = http.MethodPost
		if r.Header.Get(pageHeader) == "" || origins.Check(asChange) != nil {
			fail(w, refusef(http.StatusForbidden, "only the console's own page may ask this; scripts can use the echolog commands"))
			return
		}
		select {
		case c.requests <- struct{}{}:
			defer func() { <-c.requests }()
			next.ServeHTTP(w, r)
		default:
			fail(w, refusef(http.StatusTooManyRequests, "the console is serving %d requests, which is its limit; try again", maxRequests))
		}
	})
}

func (c *console) unlessReadOnly(next http.Handler) http.Handler {
	if !c.ReadOnly {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fail(w, refusef(http.StatusForbidden, "this console changes nothing; start one without --read-only"))
	})
}

func (c *console) streaming(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case c.streams <- struct{}{}:
			defer func() { <-c.streams }()
			next.ServeHTTP(w, r)
		case <-time.After(streamWait):
			fail(w, refusef(http.StatusTooManyRequests, "%d pages are reading records, which is the limit; stop one that follows or searches", maxStreams))
		}
	})
}

// limitConnections returns an http.Server's ConnState, which closes those past the limit at once.
func limitConnections() func(net.Conn, http.ConnState) {
	var open atomic.Int32
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			open.Add(-1)
		} else if state == http.StateNew && open.Add(1) > maxConnections {
			_ = conn.Close()
		}
	}
}
