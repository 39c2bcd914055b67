package broker

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta"
	"github.com/echolog/echolog/zkmeta/tree"
)

// The test plays the monitor of broker 2 and the source of views, and so fixes the order of a race.
func TestMetadataThatOvertakesTheNewsOfADeathNamesTheNewLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &Broker{config: Config{PeerListener: struct{ net.Listener }{}}}
		one, two := codec.Member{ID: 1, Epoch: 1}, codec.Member{ID: 2, Epoch: 2}
		show := func(leader codec.Member, live ...codec.Member) {
			view := &zkmeta.View{Self: one, Brokers: map[int32]zkmeta.Broker{}, Topics: map[string]*zkmeta.Topic{
				"orders": {Name: "orders", Partitions: []tree.PartitionState{{Replicas: []int32{2, 1}, Leader: leader}}},
			}}
			for _, member := range live {
				view.Brokers[member.ID] = zkmeta.Broker{Member: member, Addresses: []string{"broker:1"}}
			}
			b.publish(&Cluster{View: view})
			synctest.Wait()
		}
		leaders := make(chan int32, 1)
		ask := func() {
			leaders <- b.Metadata(t.Context(), 0, codec.MetadataRequest{Topics: []string{"orders"}}).Topics[0].Partitions[0].Leader
		}
		show(two, one, two)
		check := newLifeCheck()
		b.failover.addCheck(check)

		// A broker that is silent delays the first request, and no later one.
		check.begin()
		began := time.Now()
		for range 3 {
			ask()
			require.Equal(t, two.ID, <-leaders)
			time.Sleep(time.Millisecond)
		}
		require.Less(t, time.Since(began), 2*lifeCheckTime)
		check.end()

		go ask()
		synctest.Wait()
		b.failover.setHungUp(two, true)
		check.disconnect()
		synctest.Wait()
		show(two, one)
		show(codec.NoMember, one)
		require.Empty(t, leaders)
		show(one, one)
		require.Equal(t, one.ID, <-leaders)
	})
}
