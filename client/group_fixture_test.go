package client_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
)

// joinGroup makes a member of "g" that reads "t" unless config says otherwise.
func joinGroup(t *testing.T, c *client.Client, config client.GroupConfig) *client.GroupConsumer {
	config.Group, config.HeartbeatInterval = "g", 20*time.Millisecond
	if config.Topics == nil {
		config.Topics = []string{"t"}
	}
	g, err := c.NewGroupConsumer(testContext(t), config)
	require.NoError(t, err)
	t.Cleanup(func() {
		// The broker may be gone by now.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = g.Close(ctx)
	})
	return g
}

func pollGroup(t *testing.T, g *client.GroupConsumer, count int) []string {
	ctx := testContext(t)
	var values []string
	for len(values) < count {
		records, err := g.Poll(ctx, count-len(values))
		require.NoError(t, err)
		for _, record := range records {
			values = append(values, string(record.Value))
		}
	}
	return values
}

func pollGroupError(t *testing.T, g *client.GroupConsumer) error {
	for ctx := testContext(t); ; {
		if _, err := g.Poll(ctx, 0); err != nil {
			return err
		}
	}
}

func describeGroup(t *testing.T, c *client.Client) client.Group {
	group, err := c.DescribeGroup(testContext(t), "g")
	require.NoError(t, err)
	return group
}

func committedOffsets(t *testing.T, c *client.Client) (offsets []int64) {
	for _, p := range describeGroup(t, c).Partitions {
		offsets = append(offsets, p.Committed)
	}
	return offsets
}

// team is members that poll in the background, and what they were given.
type team struct {
	t      *testing.T
	client *client.Client

	mu      sync.Mutex
	values  []string
	owners  map[client.TopicPartition]*teamMember
	revoked int
}

type teamMember struct {
	*client.GroupConsumer
	leave func()
}

func newTeam(t *testing.T, c *client.Client) *team {
	return &team{t: t, client: c, owners: map[client.TopicPartition]*teamMember{}}
}

// add starts a member, and fails the test if it ever has a partition together with another.
func (team *team) add(config client.GroupConfig) *teamMember {
	m := &teamMember{}
	config.OnAssign = func(_ context.Context, partitions []client.TopicPartition) { team.transfer(partitions, nil, m) }
	config.OnRevoke = func(_ context.Context, partitions []client.TopicPartition) { team.transfer(partitions, m, nil) }
	config.OnLose = func(_ context.Context, partitions []client.TopicPartition) { team.t.Errorf("lost %v", partitions) }
	m.GroupConsumer = joinGroup(team.t, team.client, config)
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() { team.poll(ctx, m) })
	m.leave = sync.OnceFunc(func() {
		cancel()
		polling.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
		defer cancel()
		require.NoError(team.t, m.Close(ctx))
	})
	team.t.Cleanup(m.leave)
	return m
}

func (team *team) transfer(partitions []client.TopicPartition, from, to *teamMember) {
	team.mu.Lock()
	defer team.mu.Unlock()
	for _, partition := range partitions {
		if team.owners[partition] != from {
			team.t.Errorf("%v has two owners", partition)
		}
		if team.owners[partition] = to; to == nil {
			team.revoked++
		}
	}
}

func (team *team) poll(ctx context.Context, m *teamMember) {
	for {
		records, err := m.Poll(ctx, 7)
		if errors.Is(err, context.Canceled) {
			return
		} else if err != nil && !errors.Is(err, client.ErrUnknownTopic) {
			team.t.Errorf("poll: %v", err)
			return
		}
		team.mu.Lock()
		for _, record := range records {
			if team.owners[client.TopicPartition{Topic: record.Topic, Partition: record.Partition}] != m {
				team.t.Errorf("%q came outside OnAssign and OnRevoke", record.Value)
			}
			team.values = append(team.values, string(record.Value))
		}
		team.mu.Unlock()
	}
}

func (team *team) revocations() int {
	team.mu.Lock()
	defer team.mu.Unlock()
	return team.revoked
}

// requireValues waits for as many values as want has, which is sorted.
func (team *team) requireValues(want []string) {
	var got []string
	eventually(team.t, func() bool {
		team.mu.Lock()
		defer team.mu.Unlock()
		got = slices.Sorted(slices.Values(team.values))
		return len(got) >= len(want)
	})
	require.Equal(team.t, want, got)
}

// awaitShares waits until the members are stable with these numbers of partitions, least first.
func awaitShares(t *testing.T, want []int, members ...*teamMember) {
	eventually(t, func() bool {
		var sizes []int
		for _, m := range members {
			if partitions, stable := m.Assignment(); stable {
				sizes = append(sizes, len(partitions))
			}
		}
		slices.Sort(sizes)
		return slices.Equal(sizes, want)
	})
}
