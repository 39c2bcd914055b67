package broker

import "github.com/echolog/echolog/zkmeta"

// inventory returns what the disk says of its logs, for a rebuild. It is not nil.
func (b *Broker) inventory() ([]zkmeta.StoredPartition, error) {
	identities, err := b.config.Dir.Identities()
	if err != nil {
		return nil, err
	}
	stored := make([]zkmeta.StoredPartition, len(identities))
	for i, identity := range identities {
		stored[i] = zkmeta.StoredPartition{
			Partition: identity.Partition, Topic: identity.Topic, Partitions: identity.Partitions, Replicas: identity.Replicas, Settings: identity.Settings,
		}
		placement, err := b.config.Dir.Placement(identity.Partition)
		if err != nil {
			return nil, err
		}
		if placement.Generation > 0 {
			stored[i].Placement = &placement
		}
	}
	return stored, nil
}
