package tree

import "github.com/echolog/echolog/internal/feature"

// FoundingPath holds a Founding while a single broker's tree is copied into ZooKeeper.
// The write that creates ClusterPath removes it.
const FoundingPath = "/founding"

var foundingFormat = feature.NewFormat("founding record", feature.Level1)

// Founding reserves a store for one cluster.
type Founding struct {
	ClusterID string `json:"cluster_id"`
}

func (Founding) format() feature.Format { return foundingFormat }
