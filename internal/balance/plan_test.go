package balance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

const (
	seeds = 60
	mib   = 1 << 20
)

// grown is a cluster whose partitions lie at random on the first few of its brokers.
func grown(random *rand.Rand, used, brokers, racks, partitions int) Cluster {
	var c Cluster
	for i := range brokers {
		c.Brokers = append(c.Brokers, Broker{ID: int32(i + 1), Rack: fmt.Sprint(i % racks), RoomBytes: math.MaxInt64 / 2})
	}
	for topic := 0; len(c.Partitions) < partitions; topic++ {
		replicas, typicalBytes := 1+random.IntN(min(used, 3)), random.Int64N(4)*100*mib
		for index := range min(1+random.IntN(partitions/3+1), partitions-len(c.Partitions)) {
			p := Partition{Topic: fmt.Sprint("t", topic), Index: int32(index), Bytes: typicalBytes + random.Int64N(typicalBytes+1)}
			for _, i := range random.Perm(used)[:replicas] {
				p.Replicas = append(p.Replicas, int32(i+1))
			}
			c.Partitions = append(c.Partitions, p)
		}
	}
	return c
}

func eachSeed(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

// after returns the cluster once the moves are done, and how many replicas they copy.
func after(t *testing.T, c Cluster, moves []Move) (_ Cluster, copies int) {
	t.Helper()
	require.NoError(t, CheckRoom(c, moves))
	c.Partitions = slices.Clone(c.Partitions)
	for _, move := range moves {
		p := &c.Partitions[move.Partition]
		if slices.Equal(p.Replicas, move.To) || len(slices.Compact(slices.Sorted(slices.Values(move.To)))) != len(move.To) {
			t.Fatalf("%v moves to %v", p, move.To)
		}
		for _, id := range move.To {
			copies += rank(!slices.Contains(p.Replicas, id))
		}
		p.Replicas = move.To
	}
	return c, copies
}

// shares are by broker, whose ids count from 1.
func shares(c Cluster) (replicas, leaders, bytes []int64) {
	replicas, leaders, bytes = make([]int64, len(c.Brokers)), make([]int64, len(c.Brokers)), make([]int64, len(c.Brokers))
	for _, p := range c.Partitions {
		leaders[p.Replicas[0]-1]++
		for _, id := range p.Replicas {
			replicas[id-1]++
			bytes[id-1] += p.Bytes
		}
	}
	return replicas, leaders, bytes
}

func gap(values []int64) int64 { return slices.Max(values) - slices.Min(values) }

func sum(values []int64) (total int64) {
	for _, value := range values {
		total += value
	}
	return total
}

func racksOf(c Cluster, p Partition) int {
	racks := map[string]bool{}
	for _, id := range p.Replicas {
		racks[c.Brokers[id-1].Rack] = true
	}
	return len(racks)
}

func TestRebalanceEvensOutReplicasBytesAndLeaders(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		used := 1 + random.IntN(5)
		c := grown(random, used, used+random.IntN(4), 1, 150+random.IntN(100))
		done, _ := after(t, c, Rebalance(c))
		replicas, leaders, bytes := shares(done)
		require.LessOrEqual(t, gap(replicas), int64(1))
		require.LessOrEqual(t, gap(leaders), int64(1))
		require.LessOrEqual(t, gap(bytes), sum(bytes)/int64(len(bytes))/10)
		for i, p := range done.Partitions {
			require.Equal(t, len(c.Partitions[i].Replicas), len(p.Replicas))
		}
		require.Empty(t, Rebalance(done))
	})
}

func TestRebalanceOfEqualPartitionsCopiesTheFewestPossible(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		used := 1 + random.IntN(5)
		c := grown(random, used, used+random.IntN(4), 1, 1+random.IntN(100))
		for i := range c.Partitions {
			c.Partitions[i].Bytes = 100 * mib
		}
		// The fullest brokers keep the remainder.
		replicas, _, _ := shares(c)
		slices.Sort(replicas)
		fewest, total, brokers := int64(0), sum(replicas), int64(len(replicas))
		for i, held := range replicas {
			fewest += max(held-(total+int64(i))/brokers, 0)
		}
		_, copies := after(t, c, Rebalance(c))
		require.EqualValues(t, fewest, copies)
	})
}

func TestRebalanceSpreadsOverRacks(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		racks := 2 + random.IntN(3)
		c := grown(random, 4, 4+random.IntN(5), racks, 1+random.IntN(100))
		done, _ := after(t, c, Rebalance(c))
		for _, p := range done.Partitions {
			require.Equal(t, min(racks, len(p.Replicas)), racksOf(done, p), "%v", p)
		}
		require.Empty(t, Rebalance(done))
	})
}

func TestRebalanceKeepsToRoomPinsAndDrains(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := grown(random, 4, 7, 1+random.IntN(3), 60)
		c.Brokers[0].Drained, c.Brokers[4].RoomBytes, c.Brokers[5].RoomBytes = true, random.Int64N(1000*mib), -1
		for i := range c.Partitions {
			c.Partitions[i].Pinned = random.IntN(5) == 0
		}
		done, _ := after(t, c, Rebalance(c))
		for i, p := range done.Partitions {
			if p.Pinned {
				require.Equal(t, c.Partitions[i], p)
			} else {
				require.NotContains(t, p.Replicas, int32(1))
			}
		}
	})
}

func TestANewBrokerGetsItsShareOfEachTopic(t *testing.T) {
	c := grown(nil, 3, 4, 1, 0)
	for topic, count := range []int32{48, 12, 4} {
		for index := range count {
			c.Partitions = append(c.Partitions, Partition{
				Topic: fmt.Sprint(topic), Index: index, Bytes: int64(topic) * 100 * mib, Replicas: []int32{index%3 + 1, (index+1)%3 + 1, (index+2)%3 + 1},
			})
		}
	}
	moves, got := Rebalance(c), map[string]int{}
	for _, move := range moves {
		require.Contains(t, move.To, int32(4), "only what the new broker gets is touched")
		got[c.Partitions[move.Partition].Topic]++
	}
	require.Equal(t, map[string]int{"0": 36, "1": 9, "2": 3}, got)
}

func TestOneHugePartitionCausesNoShuffle(t *testing.T) {
	c := grown(nil, 2, 2, 1, 0)
	for index := range int32(20) {
		c.Partitions = append(c.Partitions, Partition{Index: index, Bytes: int64(index) * mib, Replicas: []int32{index%2 + 1}})
	}
	c.Partitions[0].Bytes = 100_000 * mib
	require.Empty(t, Rebalance(c))
}

func TestDrainMovesOnlyThatBrokersReplicas(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		c := grown(random, 6, 6, 3, 60)
		c, _ = after(t, c, Rebalance(c))
		replicas, _, _ := shares(c)
		given := c
		if down := random.IntN(2) == 0; down {
			given.Brokers = c.Brokers[1:]
		}
		moves, err := Drain(given, 1)
		require.NoError(t, err)
		done, copies := after(t, c, moves)
		require.EqualValues(t, replicas[0], copies)
		require.Len(t, moves, copies)
		for _, p := range done.Partitions {
			require.NotContains(t, p.Replicas, int32(1))
			require.Equal(t, len(p.Replicas), racksOf(done, p))
		}
	})
}

func TestSetReplicasOnlyAddsOrOnlyRemoves(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		c, count := grown(random, 6, 6, 3, 60), 1+random.IntN(6)
		c, _ = after(t, c, Rebalance(c))
		moves, err := SetReplicas(c, "t0", count)
		require.NoError(t, err)
		done, _ := after(t, c, moves)
		for i, p := range done.Partitions {
			before := c.Partitions[i].Replicas
			if p.Topic != "t0" {
				require.Equal(t, before, p.Replicas)
				continue
			}
			require.Len(t, p.Replicas, count)
			require.Equal(t, before[0], p.Replicas[0])
			require.Equal(t, min(count, 3), racksOf(done, p))
			require.Len(t, slices.Compact(slices.Sorted(slices.Values(slices.Concat(before, p.Replicas)))), max(count, len(before)))
		}
	})
}

func TestFewerReplicasDropsTheDeadOneFirst(t *testing.T) {
	c := grown(nil, 2, 2, 1, 0)
	c.Partitions = []Partition{{Topic: "t", Replicas: []int32{9, 1, 2}}}
	moves, err := SetReplicas(c, "t", 2)
	require.NoError(t, err)
	require.Equal(t, []Move{{To: []int32{1, 2}}}, moves)
}

func TestPlansThatCannotWorkAreRefused(t *testing.T) {
	c := grown(nil, 3, 3, 1, 0)
	c.Partitions = []Partition{{Topic: "t", Replicas: []int32{1, 2}, Bytes: 3 * mib}, {Topic: "t", Index: 1, Replicas: []int32{1, 2}, Bytes: 3 * mib}}
	_, err := SetReplicas(c, "t", 4)
	require.ErrorIs(t, err, errcode.InvalidReplicas)
	require.ErrorContains(t, err, "too few brokers")

	c.Brokers[2].RoomBytes = 5 * mib
	_, err = Drain(c, 1)
	require.ErrorContains(t, err, "has 3.0 MiB, and the most room that the plan leaves is 2.0 MiB, on broker 3")
	require.NoError(t, CheckRoom(c, []Move{{0, []int32{2, 3}}}))
	require.ErrorContains(t, CheckRoom(c, []Move{{0, []int32{2, 3}}, {1, []int32{3}}}), "broker 3 has too little disk: it would get 6.0 MiB")

	c.Brokers[2].Drained = true
	_, err = Drain(c, 1)
	require.ErrorContains(t, err, "too few brokers")
}

func BenchmarkRebalanceOf10000Partitions(b *testing.B) {
	for _, shape := range [][3]int{{3, 5, 1}, {6, 9, 3}, {40, 50, 4}} {
		b.Run(fmt.Sprintf("%d to %d brokers in %d racks", shape[0], shape[1], shape[2]), func(b *testing.B) {
			c := grown(rand.New(rand.NewPCG(1, 0)), shape[0], shape[1], shape[2], 10_000)
			for b.Loop() {
				b.ReportMetric(float64(len(Rebalance(c))), "moves")
			}
		})
	}
}
