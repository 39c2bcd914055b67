package policy_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/policy"
)

var alice = policy.Identity{Principal: "User:alice", Host: netip.MustParseAddr("10.1.2.3")}

func topic(name string) codec.Resource { return codec.Resource{Type: codec.ResourceTopic, Name: name} }

// acl reads "allow alice read orders", with an optional host. A name that ends in "..." is a prefix.
func acl(t testing.TB, text string) (a codec.ACL) {
	words := append(strings.Fields(text), "*")
	require.NoError(t, a.Permission.UnmarshalText([]byte(words[0])))
	require.NoError(t, a.Operation.UnmarshalText([]byte(words[2])))
	name, prefixed := strings.CutSuffix(words[3], "...")
	if a.Principal, a.Resource, a.Host, a.Pattern = "User:"+words[1], topic(name), words[4], codec.PatternLiteral; prefixed {
		a.Pattern = codec.PatternPrefixed
	}
	return a
}

func with(t testing.TB, p *policy.Policy, change codec.PolicyChange) *policy.Policy {
	change.AllOrNone = true
	next, _, err := p.With(change, p.Revision()+1, fmt.Append(nil, "secret ", p.Revision()))
	require.NoError(t, err)
	return next
}

func policyOf(t testing.TB, texts ...string) *policy.Policy {
	var change codec.PolicyChange
	for _, text := range texts {
		change.AddACLs = append(change.AddACLs, acl(t, text))
	}
	return with(t, nil, change)
}

func TestWhatACLsAllowOnOrders(t *testing.T) {
	for acls, want := range map[string]string{
		"allow bob all orders":                                   "",
		"allow alice read order; allow alice read orders2...":    "",
		"allow alice read orders":                                "read describe",
		"allow * write ord...":                                   "write describe",
		"allow alice delete orders...":                           "delete describe",
		"allow alice alter *":                                    "alter describe",
		"allow alice read *...":                                  "",
		"allow alice create orders":                              "create",
		"allow alice alter-configs orders":                       "describe-configs alter-configs",
		"allow alice read orders; deny * read o...":              "describe",
		"allow alice read orders; deny alice describe *":         "read",
		"allow alice all orders; deny alice all *":               "",
		"allow alice read orders 10.1.2.4":                       "",
		"allow alice create orders 10.1.2.3":                     "create",
		"allow alice create orders ::ffff:10.1.2.3":              "create",
		"allow alice create orders 10.1.0.0/16":                  "create",
		"allow alice create orders ::/0":                         "",
		"allow alice create *; deny alice all * 10.2.0.0/16":     "create",
		"allow alice create *; deny * all * ::ffff:10.0.0.0/104": "",
	} {
		p := policyOf(t, strings.Split(acls, ";")...)
		var got []string
		for operation := codec.OpRead; operation <= codec.OpAlterConfigs; operation++ {
			if p.Operations(alice, topic("orders")).Has(operation) {
				got = append(got, operation.String())
			}
		}
		require.Equal(t, want, strings.Join(got, " "), acls)
		require.Zero(t, p.Operations(alice, codec.Resource{Type: codec.ResourceGroup, Name: "orders"}), acls)
	}
	require.Zero(t, (*policy.Policy)(nil).Operations(alice, topic("orders")))
	require.Zero(t, policy.Awaiting([]int32{1}).Operations(alice, topic("orders")))
}

// The index must agree with a plain walk over the ACLs that a filter finds.
func TestTheIndexAgreesWithAWalk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	names := []string{"a", "ab", "abc", "b", "ac", "abd", "abcd", "ax", "bx", "x"}
	for range 300 {
		var texts []string
		for range random.IntN(6) {
			texts = append(texts, strings.Join([]string{
				pick("allow", "allow", "deny"), pick("alice", "*", "bob"), pick("write", "all", "create"), pick("*", "a", "a...", "ab", "ab...", "abc...", "b", "b..."),
			}, " "))
		}
		p, some := policyOf(t, texts...), false
		for _, name := range names {
			has := map[codec.Permission]bool{}
			for _, a := range p.ACLs(codec.ACLFilter{Resource: topic(name), Pattern: codec.PatternMatch}) {
				has[a.Permission] = has[a.Permission] || a.Principal != "User:bob" && a.Operation != codec.OpCreate
			}
			want := has[codec.Allow] && !has[codec.Deny]
			require.Equal(t, want, p.Operations(alice, topic(name)).Has(codec.OpWrite), "%s under %q", name, texts)
			some = some || want
		}
		require.Equal(t, some, p.AllowsOnSome(alice, codec.OpWrite, codec.ResourceTopic), texts)
	}
}

func TestACLsThatCouldNeverMatchAreRefused(t *testing.T) {
	for remedy, spoil := range map[string]func(*codec.ACL){
		"one operation":       func(a *codec.ACL) { a.Operation = 1 },
		"one resource type":   func(a *codec.ACL) { a.Type = 99 },
		"one permission":      func(a *codec.ACL) { a.Permission = 0 },
		"literal or prefixed": func(a *codec.ACL) { a.Pattern = codec.PatternMatch },
		"1 to 255":            func(a *codec.ACL) { a.Name = "" },
		`"a\x1b"`:             func(a *codec.ACL) { a.Name = "a\x1b" },
		"kafka-cluster":       func(a *codec.ACL) { a.Type = codec.ResourceCluster },
		"User:NAME":           func(a *codec.ACL) { a.Principal = "alice" },
		"ANONYMOUS":           func(a *codec.ACL) { a.Principal = "User:ANONYMOUS" },
		"IP address":          func(a *codec.ACL) { a.Host = "localhost" },
		"fe80::1%eth0":        func(a *codec.ACL) { a.Host = "fe80::1%eth0" },
		"/64":                 func(a *codec.ACL) { a.Host = "::ffff:1.2.3.4/64" },
	} {
		bad, good := acl(t, "deny alice read orders"), acl(t, "allow bob read orders")
		spoil(&bad)
		change := codec.PolicyChange{AddACLs: []codec.ACL{bad, good}}
		next, outcome, err := (*policy.Policy)(nil).With(change, 1, nil)
		require.NoError(t, err)
		require.ErrorContains(t, outcome.AddACLs[0], remedy)
		require.Equal(t, []codec.ACL{good}, next.ACLs(codec.ACLFilter{}))

		change.AllOrNone = true
		next, _, err = (*policy.Policy)(nil).With(change, 1, nil)
		require.ErrorIs(t, err, errcode.InvalidRequest)
		require.Nil(t, next)
	}
}

func TestFiltersSelectAndRemove(t *testing.T) {
	p := policyOf(t, "allow alice read orders", "allow bob read orders...", "deny alice write *", "allow alice read other")
	for want, filter := range map[string]codec.ACLFilter{
		"* orders orders other": {},
		"orders orders":         {Resource: topic("orders")},
		"orders":                {Resource: topic("orders"), Pattern: codec.PatternPrefixed},
		"* orders":              {Resource: topic("orders-eu"), Pattern: codec.PatternMatch},
		"orders other":          {Principal: "User:alice", Permission: codec.Allow},
		"":                      {Operation: 1},
	} {
		next, outcome, err := p.With(codec.PolicyChange{RemoveACLs: []codec.ACLFilter{filter}}, 2, nil)
		require.NoError(t, err)
		var names []string
		for _, removed := range outcome.Removed[0] {
			names = append(names, removed.Name)
		}
		require.Equal(t, want, strings.Join(names, " "))
		require.Equal(t, want == "", outcome.RemoveACLs[0] != nil)
		require.Empty(t, next.ACLs(filter))
		require.Len(t, next.ACLs(codec.ACLFilter{}), 4-len(names))
	}
	require.Len(t, p.ACLs(codec.ACLFilter{}), 4, "a policy never changes")
	require.Same(t, p, with(t, p, codec.PolicyChange{AddACLs: p.ACLs(codec.ACLFilter{})}))
}

func credential(mechanism codec.ScramMechanism, salt string) []codec.Credential {
	key := make([]byte, 32*mechanism)
	return []codec.Credential{{Mechanism: mechanism, Iterations: policy.MinIterations, Salt: []byte(salt), StoredKey: key, ServerKey: key}}
}

func TestAUsersLife(t *testing.T) {
	var p *policy.Policy
	change := func(change codec.UserChange) errcode.Code {
		next, outcome, err := p.With(codec.PolicyChange{Users: []codec.UserChange{change}}, p.Revision()+1, fmt.Append(nil, "secret ", p.Revision()))
		require.NoError(t, err)
		require.Equal(t, outcome.Users[0] != nil, next == p)
		p = next
		return errcode.Of(outcome.Users[0])
	}
	first, second := credential(codec.ScramSHA256, "a"), credential(codec.ScramSHA512, "b")
	require.Equal(t, errcode.ResourceNotFound, change(codec.UserChange{Name: "a", Set: first, MustExist: true}))
	require.Equal(t, errcode.UnacceptableCredential, change(codec.UserChange{Name: "*", Set: first}))
	require.Equal(t, errcode.UnacceptableCredential, change(codec.UserChange{Name: "a", Set: credential(codec.ScramSHA256, "")}))
	require.Equal(t, errcode.UnsupportedMechanism, change(codec.UserChange{Name: "a", Set: credential(3, "a")}))
	require.Equal(t, errcode.OK, change(codec.UserChange{Name: "a", Set: second, MustBeNew: true}))
	require.Equal(t, errcode.DuplicateResource, change(codec.UserChange{Name: "a", Set: first, MustBeNew: true}))
	require.Equal(t, errcode.ResourceNotFound, change(codec.UserChange{Name: "a", Remove: []codec.ScramMechanism{codec.ScramSHA256}}))
	require.Equal(t, errcode.OK, change(codec.UserChange{Name: "a", Set: first}))
	require.Equal(t, []codec.User{{Name: "a", Credentials: slices.Concat(first, second), Created: 1}}, p.Users())

	require.Equal(t, errcode.OK, change(codec.UserChange{Name: "a", Delete: true}))
	require.Empty(t, p.Users())
	require.Equal(t, errcode.OK, change(codec.UserChange{Name: "a", Set: first}))
	require.EqualValues(t, 4, p.Users()[0].Created, "it is another user")
	require.Equal(t, "secret 0", string(p.Secret()))

	require.Equal(t, errcode.OK, change(codec.UserChange{Name: codec.AdminUser, Set: first}))
	require.Equal(t, errcode.InvalidRequest, change(codec.UserChange{Name: codec.AdminUser, Delete: true}))
	require.Equal(t, errcode.InvalidRequest, change(codec.UserChange{Name: codec.AdminUser, Remove: []codec.ScramMechanism{codec.ScramSHA256}}))
}

func TestAQuotaEndsWithItsLastLimit(t *testing.T) {
	entity := codec.QuotaEntity{ClientID: codec.QuotaName{Scope: codec.QuotaDefault}}
	p := with(t, nil, codec.PolicyChange{Quotas: []codec.QuotaChange{{QuotaEntity: entity, ProduceRate: new(int64(5))}, {QuotaEntity: entity, Connections: new(int64(2))}}})
	require.Equal(t, []codec.Quota{{QuotaEntity: entity, ProduceRate: 5, Connections: 2}}, p.Quotas())
	_, outcome, _ := p.With(codec.PolicyChange{Quotas: []codec.QuotaChange{{ProduceRate: new(int64(1))}, {QuotaEntity: entity, ConsumeRate: new(int64(-1))}}}, 2, nil)
	require.ErrorContains(t, outcome.Quotas[0], "needs a user or a client id")
	require.ErrorContains(t, outcome.Quotas[1], "above 0")
	require.Empty(t, with(t, p, codec.PolicyChange{Quotas: []codec.QuotaChange{{QuotaEntity: entity, ProduceRate: new(int64(0)), Connections: new(int64(0))}}}).Quotas())
}

func fullPolicy(t testing.TB) *policy.Policy {
	acls := slices.Repeat([]codec.ACL{acl(t, "allow alice write x")}, policy.MaxACLs)
	for i := range acls {
		if acls[i].Name = fmt.Sprint("team-", i); i%10 == 0 {
			acls[i].Principal, acls[i].Pattern = codec.AnyUser, codec.PatternPrefixed
		}
	}
	return policy.New(policy.Contents{Revision: 1, ACLs: acls})
}

func TestAFullPolicyRefusesMoreAndDecidesWithoutAllocating(t *testing.T) {
	p := fullPolicy(t)
	_, _, err := p.With(codec.PolicyChange{AddACLs: []codec.ACL{acl(t, "allow bob read x")}, AllOrNone: true}, 2, nil)
	require.ErrorContains(t, err, "20000 ACLs, which is the limit")
	require.Zero(t, testing.AllocsPerRun(10, func() { p.Operations(alice, topic("team-12345")) }))
}

func BenchmarkDecision(b *testing.B) {
	for name, p := range map[string]*policy.Policy{"one ACL": policyOf(b, "allow alice write team-12345"), "20000 ACLs": fullPolicy(b)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !p.Operations(alice, topic("team-12345")).Has(codec.OpWrite) {
					b.Fatal("denied")
				}
			}
		})
	}
}

// FuzzACL takes an ACL as the native protocol and the store have it. One that is accepted must apply to its own resource and host.
func FuzzACL(f *testing.F) {
	f.Add(codec.AppendJSON(nil, acl(f, "allow alice read orders... 10.0.0.0/8")))
	f.Add(codec.AppendJSON(nil, acl(f, "allow * all * ::1")))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := codec.ParseJSON[codec.ACL](data)
		if err != nil || policy.CheckACL(a) != nil {
			return
		}
		again, err := codec.ParseJSON[codec.ACL](codec.AppendJSON(nil, a))
		require.NoError(t, err)
		require.Equal(t, a, again)
		address, _, _ := strings.Cut(a.Host, "/")
		host, _ := netip.ParseAddr(address)
		p := policy.New(policy.Contents{ACLs: []codec.ACL{a}})
		require.Equal(t, a.Permission == codec.Allow, p.Operations(policy.Identity{Principal: a.Principal, Host: host.Unmap()}, a.Resource).Has(a.Operation))
	})
}
