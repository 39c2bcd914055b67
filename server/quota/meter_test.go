package quota

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/policy"
)

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	alice = Caller{"alice", "billing"}

	absent, anyName = codec.QuotaName{}, codec.QuotaName{Scope: codec.QuotaDefault}
)

func named(name string) codec.QuotaName { return codec.QuotaName{Scope: codec.QuotaNamed, Name: name} }

func with(quotas ...codec.Quota) *policy.Policy { return policy.New(policy.Contents{Quotas: quotas}) }

func produceQuota(user, clientID codec.QuotaName, rate int64) codec.Quota {
	return codec.Quota{QuotaEntity: codec.QuotaEntity{User: user, ClientID: clientID}, ProduceRate: rate}
}

func bound(t *testing.T, l *Ledger, current *policy.Policy, caller Caller) *Meter {
	m := l.NewMeter()
	_, err := m.Bind(current, caller, start)
	require.NoError(t, err)
	return m
}

func TestTheMostSpecificQuotaSetsEachLimit(t *testing.T) {
	user, clientID := named("alice"), named("billing")
	var quotas []codec.Quota
	for rank, entity := range [][2]codec.QuotaName{
		{user, clientID}, {user, anyName}, {user, absent}, {anyName, clientID}, {anyName, anyName}, {anyName, absent}, {absent, clientID}, {absent, anyName},
	} {
		quotas = append(quotas, produceQuota(entity[0], entity[1], int64(rank+1)))
	}
	quotas[len(quotas)-1].ConsumeRate = 99
	for rank := range quotas {
		m := bound(t, new(Ledger), with(append([]codec.Quota(nil), quotas[rank:]...)...), alice)
		require.EqualValues(t, rank+1, m.Rate(Produce))
		require.EqualValues(t, 99, m.Rate(Consume))
	}
	require.Zero(t, bound(t, new(Ledger), with(quotas[:3]...), Caller{"bob", "billing"}).Rate(Produce))
}

func TestWhoSharesARate(t *testing.T) {
	for _, c := range []struct {
		user, clientID codec.QuotaName
		other          Caller
		shares         bool
	}{
		{named("alice"), absent, Caller{"alice", "other"}, true},
		{anyName, absent, Caller{"alice", "other"}, true},
		{anyName, absent, Caller{"bob", "billing"}, false},
		{named("alice"), anyName, Caller{"alice", "other"}, false},
		{absent, named("billing"), Caller{"bob", "billing"}, true},
	} {
		l, current := new(Ledger), with(produceQuota(c.user, c.clientID, 100))
		require.Equal(t, 2*time.Second, bound(t, l, current, alice).Charge(Produce, 300, start), "one second's worth is saved up")
		require.Equal(t, c.shares, bound(t, l, current, c.other).Enter(Produce, start) > 0, "%+v", c)
	}
}

func TestConnectionsThatWaitForTheirTurnsKeepTheRateAndShareItEvenly(t *testing.T) {
	const rate, maxRequest, seconds = 10_000, 3_000, 600
	random := rand.New(rand.NewPCG(1, 1))
	l, current := new(Ledger), with(produceQuota(named("alice"), absent, rate))
	meters, sent, total := make([]*Meter, 5), make([]int, 5), 0
	for i := range meters {
		meters[i] = bound(t, l, current, alice)
	}
	for now := start; now.Before(start.Add(seconds * time.Second)); now = now.Add(10 * time.Millisecond) {
		for i, m := range meters {
			if size := 1 + random.IntN(maxRequest); m.Wait(Produce, now) == 0 {
				m.Charge(Produce, size, now)
				sent[i], total = sent[i]+size, total+size
			}
		}
		require.LessOrEqual(t, float64(total), rate*(now.Sub(start)+burst).Seconds()+float64(len(meters)*maxRequest))
	}
	for _, bytes := range sent {
		require.InEpsilon(t, rate*seconds/len(meters), bytes, 0.1)
	}
}

func TestADebtOutlastsItsConnectionButNotItsQuota(t *testing.T) {
	l, current := new(Ledger), with(produceQuota(named("alice"), absent, 1))
	first := bound(t, l, current, alice)
	require.Equal(t, maxDebt, first.Charge(Produce, 100<<20, start))
	first.Close(start)

	second := bound(t, l, current, alice)
	require.Equal(t, maxDebt, second.Enter(Produce, start))
	require.Zero(t, second.Enter(Produce, start))
	_, err := second.Bind(with(produceQuota(named("alice"), absent, 1), produceQuota(named("bob"), absent, 5)), alice, start)
	require.NoError(t, err)
	require.Equal(t, maxDebt, second.Wait(Produce, start), "somebody else's quota changed")
	rated, err := second.Bind(with(), alice, start)
	require.NoError(t, err)
	require.False(t, rated)
	require.Zero(t, second.Wait(Produce, start))
}

func TestAccountsWithNoConnectionAreBoundedAndSwept(t *testing.T) {
	l, current := new(Ledger), with(produceQuota(absent, anyName, 100))
	for i := range maxIdleAccounts + 100 {
		m := bound(t, l, current, Caller{"alice", fmt.Sprint(i)})
		m.Charge(Produce, 200, start)
		m.Close(start)
	}
	require.Len(t, l.accounts, maxIdleAccounts)
	bound(t, l, current, alice).Close(start.Add(time.Minute))
	require.Empty(t, l.accounts)
	require.Zero(t, l.idle)
}

func TestConnectionsPastTheLimitAreRefusedAlsoWhenItIsLowered(t *testing.T) {
	limited := func(count int64) *policy.Policy {
		return with(codec.Quota{QuotaEntity: codec.QuotaEntity{User: anyName}, Connections: count})
	}
	l, two, one := new(Ledger), limited(2), limited(1)
	first, second, third := bound(t, l, two, alice), bound(t, l, two, alice), l.NewMeter()
	for range 2 {
		_, err := third.Bind(two, alice, start)
		require.ErrorContains(t, err, "a quota of 2 connections")
	}
	_, err := first.Bind(one, alice, start)
	require.Error(t, err)
	_, err = second.Bind(one, alice, start)
	require.NoError(t, err)
	second.Close(start)
	bound(t, l, one, alice)
	for range 3 {
		bound(t, l, one, Caller{User: codec.AdminUser})
	}
	require.EqualValues(t, 3, l.Stats().RefusedConnections)
}
