package server

import (
	"cmp"
	"fmt"

	"github.com/echolog/echolog/internal/settings"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	clusterReplicas = 3
	maxReplicas     = 16
)

func (c Config) topicDefaults() (settings.TopicDefaults, error) {
	partitions, replicas := cmp.Or(c.DefaultPartitions, 1), cmp.Or(c.DefaultReplicas, clusterReplicas)
	if c.ZooKeeper == "" {
		replicas = cmp.Or(c.DefaultReplicas, 1)
	}
	defaults, err := settings.NewTopicDefaults(partitions, replicas, c.TopicDefaults)
	switch {
	case partitions < 1 || partitions > tree.MaxTopicPartitions:
		err = fmt.Errorf("default-partitions is %d; a topic has 1 to %d", partitions, tree.MaxTopicPartitions)
	case replicas < 1 || replicas > maxReplicas:
		err = fmt.Errorf("default-replicas is %d; a partition has 1 to %d", replicas, maxReplicas)
	case replicas > 1 && c.ZooKeeper == "":
		err = fmt.Errorf("default-replicas is %d, and a single broker has one replica; leave it out, or give zookeeper", replicas)
	case err != nil:
		err = fmt.Errorf("topic-defaults: %w", err)
	}
	return defaults, err
}
