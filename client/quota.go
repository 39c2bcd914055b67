package client

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

// DefaultName, as the user or client id of a quota, stands for each one that has no quota of its own.
const DefaultName = "<default>"

// QuotaSubject says whom a quota is for: a user, a client id, or a user's client id.
// Callers that have not logged in are the user ANONYMOUS.
type QuotaSubject struct{ User, ClientID string }

// Quota limits its subject on each broker. A limit of 0 is not set. Rates are in bytes per second.
type Quota struct {
	QuotaSubject
	ProduceRate, ConsumeRate, Connections int64
}

// QuotaChange keeps each limit that is nil, and removes each that is 0. A quota ends with its last limit.
type QuotaChange struct{ ProduceRate, ConsumeRate, Connections *int64 }

// Quotas lists the cluster's quotas.
func (c *Client) Quotas(ctx context.Context) ([]Quota, error) {
	reply, err := callAny[codec.Quotas](ctx, c, codec.TypeListQuotas, codec.Empty{})
	var quotas []Quota
	for _, q := range reply.Quotas {
		subject := QuotaSubject{formatQuotaName(q.User), formatQuotaName(q.ClientID)}
		quotas = append(quotas, Quota{subject, q.ProduceRate, q.ConsumeRate, q.Connections})
	}
	return quotas, err
}

// ChangeQuota takes effect on open connections too.
func (c *Client) ChangeQuota(ctx context.Context, subject QuotaSubject, change QuotaChange) error {
	_, err := callAny[codec.Empty](ctx, c, codec.TypeChangeQuota, codec.QuotaChange{
		QuotaEntity: codec.QuotaEntity{User: parseQuotaName(subject.User), ClientID: parseQuotaName(subject.ClientID)},
		ProduceRate: change.ProduceRate, ConsumeRate: change.ConsumeRate, Connections: change.Connections,
	})
	return err
}

func parseQuotaName(name string) codec.QuotaName {
	switch name {
	case "":
		return codec.QuotaName{}
	case DefaultName:
		return codec.QuotaName{Scope: codec.QuotaDefault}
	}
	return codec.QuotaName{Scope: codec.QuotaNamed, Name: name}
}

func formatQuotaName(name codec.QuotaName) string {
	if name.Scope == codec.QuotaDefault {
		return DefaultName
	}
	return name.Name
}

// throttle is the moment until which a quota holds work back. That wait is no silence, and no lack of progress.
type throttle struct{ until atomic.Pointer[time.Time] }

func (t *throttle) extend(until time.Time) {
	if !t.holds(until) {
		t.until.Store(&until)
	}
}

func (t *throttle) holds(now time.Time) bool {
	until := t.until.Load()
	return until != nil && now.Before(*until)
}

// excuse leaves the clock of work running that has met any error but the quota itself.
func (t *throttle) excuse(work *patience, now time.Time) {
	if (work.cause == nil || errors.Is(work.cause, errcode.OverQuota)) && t.holds(now) {
		work.since = now
	}
}

func (k *conn) noteThrottled(frame *buffer.Buffer) error {
	defer frame.Release()
	notice, err := codec.ParseJSON[codec.Throttled](frame.B)
	if err != nil {
		return errNotNative
	}
	wait := time.Duration(notice.Millis) * time.Millisecond
	k.throttle.extend(time.Now().Add(wait))
	k.client.throttles[k.route.lane].extend(time.Now().Add(wait))
	if tell := k.client.config.OnThrottle; tell != nil {
		tell(wait)
	}
	return nil
}

// awaitReading returns once the brokers have read the batches that were sent with no ack. A quota
// keeps those in the sockets, and a socket that is closed drops them at the broker's next notice.
func (c *Client) awaitReading(ctx context.Context) error {
	var unread []*conn
	c.mu.Lock()
	for _, k := range c.conns {
		if k.oneWays.Load() > k.oneWaysRead.Load() {
			unread = append(unread, k)
		}
	}
	c.mu.Unlock()
	for _, k := range unread {
		sent := k.oneWays.Load()
		// A broker reads in order. If the connection fails, nothing tells what it has stored, as ever.
		if _, err := callOn[codec.MetadataReply](ctx, k, codec.TypeMetadata, codec.MetadataRequest{}); ctx.Err() != nil && err != nil {
			return ctx.Err()
		}
		k.oneWaysRead.Store(sent)
	}
	return nil
}
