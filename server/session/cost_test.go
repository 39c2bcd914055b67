package session_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

type certifiedSocket struct{ noSocket }

func (certifiedSocket) Certificate() *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: "shop"}, NotAfter: time.Now().Add(time.Hour)}
}

// openAndEnforced returns an anonymous session of an open core, and one of a user under so many ACLs. Both have one broker.
func openAndEnforced(t testing.TB, acls int) (sessions map[string]*session.Session, id codec.PartitionID) {
	core, b := startCore(t)
	topic, err := b.CreateTopic(t.Context(), codec.CreateTopicRequest{Name: "orders"})
	require.NoError(t, err)
	var change codec.PolicyChange
	allow := func(resource codec.Resource, pattern codec.Pattern) {
		change.AddACLs = append(change.AddACLs, codec.ACL{Resource: resource, Pattern: pattern, Principal: "User:shop", Host: "127.0.0.0/8", Operation: codec.OpAll, Permission: codec.Allow})
	}
	allow(session.Topic("ord"), codec.PatternPrefixed)
	allow(session.TransactionalID("shop-1"), codec.PatternLiteral)
	for i := range acls - 2 {
		allow(session.Topic(fmt.Sprint("t", i)), codec.PatternLiteral+codec.Pattern(i%2))
	}
	_, err = b.ChangePolicy(t.Context(), change)
	require.NoError(t, err)
	enforcing := session.NewCore(session.Config{Broker: b, DecodedBytes: 1 << 20, RequireAuth: true, Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(enforcing.Close)
	user := enforcing.Open(certifiedSocket{noSocket{t.Context()}}, session.Protocol{Observe: func(string, errcode.Code, time.Duration) {}})
	require.ErrorIs(t, user.Authorize(codec.OpWrite, session.Topic("other")), errcode.TopicDenied)
	return map[string]*session.Session{"open": open(t, core), "enforced": user}, codec.PartitionID{Topic: topic.ID}
}

func TestTheChecksOfAProduceAndAFetchDoNotAllocate(t *testing.T) {
	sessions, id := openAndEnforced(t, 10)
	claim := []byte("shop-1")
	for name, s := range sessions {
		var errs [4]error
		require.Zero(t, testing.AllocsPerRun(100, func() {
			errs[0] = s.AuthorizeClaim(claim)
			_, errs[1] = s.ResolveRef(codec.OpWrite, session.PartitionRef{TopicName: "orders"})
			errs[2] = s.AuthorizeByID(codec.OpWrite, id.Topic)
			errs[3] = s.MayRead(session.PartitionRef{PartitionID: id})
		}), name)
		require.Zero(t, errs)
	}
}

// BenchmarkAccess has the check that each batch and each partition of a fetch gets, and beside it
// a whole produce of 1 KB with 256 in flight.
func BenchmarkAccess(b *testing.B) {
	sessions, id := openAndEnforced(b, 20_000)
	for _, name := range []string{"open", "enforced"} {
		s := sessions[name]
		b.Run("check/"+name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := s.AuthorizeByID(codec.OpWrite, id.Topic); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("produce/"+name, func(b *testing.B) {
			var requests [256]codec.ProduceRequest
			for i := range requests {
				var builder codec.BatchBuilder
				builder.Reset(nil)
				builder.Add(1, nil, make([]byte, 1000), nil)
				requests[i] = codec.ProduceRequest{Partition: id, LeaderEpoch: codec.NoEpoch, Acks: codec.AcksLeader, Batch: builder.Finish(codec.CompressionNone, codec.NoProducer, -1, -1)}
			}
			owner, acks := buffer.Get(1), make(outcomes, len(requests))
			b.ReportAllocs()
			b.ResetTimer()
			for i := range b.N + len(requests) {
				if i >= len(requests) {
					if err := <-acks; err != nil {
						b.Fatal(err)
					}
				}
				if i < b.N {
					s.Produce(requests[i%len(requests)], owner, acks)
				}
			}
		})
	}
}
