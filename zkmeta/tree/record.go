package tree

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/feature"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/internal/settings"
)

// ErrUnreadable marks stored data that this release cannot use. If a later
// release wrote it, the error is a feature.ErrNewer as well.
var ErrUnreadable = errors.New("unreadable metadata")

func unreadable(path string, cause error) error {
	return fmt.Errorf("%w at %.128q: %w", ErrUnreadable, path, cause)
}

// Record is the data of a node that is small or seldom written, and so is
// kept as JSON that an operator can read:
//
//	{"version": 1, "data": {...}}
type Record interface{ format() feature.Format }

// leveled is a Record with more than one version. Its contents say which it needs.
type leveled interface{ level() feature.Level }

var (
	clusterFormat      = feature.NewFormat("cluster record", feature.Level1, feature.Level2)
	registrationFormat = feature.NewFormat("registration", feature.Level1)
	claimFormat        = feature.NewFormat("controller claim", feature.Level1)
	producerIDsFormat  = feature.NewFormat("producer id record", feature.Level1)
	topicFormat        = feature.NewFormat("topic record", feature.Level1, feature.Level2)
	inventoryFormat    = feature.NewFormat("inventory", feature.Level1, feature.Level2)
	changesFormat      = feature.NewFormat("list of changes", feature.Level1, feature.Level2)
)

func (Cluster) format() feature.Format         { return clusterFormat }
func (Registration) format() feature.Format    { return registrationFormat }
func (ControllerClaim) format() feature.Format { return claimFormat }
func (ProducerIDs) format() feature.Format     { return producerIDsFormat }
func (TopicRecord) format() feature.Format     { return topicFormat }
func (Inventory) format() feature.Format       { return inventoryFormat }
func (Changes) format() feature.Format         { return changesFormat }

func (c Cluster) level() feature.Level { return c.FeatureLevel }
func (c Changes) level() feature.Level { return c.FeatureLevel }

func (r TopicRecord) level() feature.Level { return r.Settings.Level() }

func (i Inventory) level() feature.Level {
	level := feature.Level1
	for _, p := range i.Partitions {
		if level = max(level, p.Settings.Level()); p.Placement != nil {
			level = max(level, feature.Level2)
		}
	}
	return level
}

func levelOf(record Record) feature.Level {
	if r, ok := record.(leveled); ok {
		return r.level()
	}
	return feature.Level1
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Encode returns the stored form of a record.
func Encode[R Record](record R) []byte {
	data, err := json.Marshal(envelope[R]{Version: record.format().At(levelOf(record)), Data: record})
	if err != nil {
		panic(err) // No Record has a field that JSON cannot hold.
	}
	return data
}

// Decode reads the record stored at path. Errors are ErrUnreadable.
func Decode[R Record](path string, data []byte) (R, error) {
	record, err := unwrap[R](data)
	if err == nil {
		err = levelOf(record).Check()
	}
	if err != nil {
		return record, unreadable(path, err)
	}
	return record, nil
}

// unwrap reads a sound record in one pass. Of any other it checks the version
// first, since a later release's fields may not fit R.
func unwrap[R Record](data []byte) (record R, err error) {
	var whole envelope[*R]
	if json.Unmarshal(data, &whole) == nil && whole.Data != nil && record.format().Check(int64(whole.Version)) == nil {
		return *whole.Data, nil
	}
	var stored envelope[json.RawMessage]
	if err = json.Unmarshal(data, &stored); err == nil {
		err = record.format().Check(int64(stored.Version))
	}
	if err == nil {
		err = json.Unmarshal(stored.Data, &record)
	}
	return record, err
}

// Cluster is at ClusterPath.
type Cluster struct {
	ID string `json:"id"`
	// FeatureLevel is here to turn away a release that lacks it, before that registers.
	FeatureLevel feature.Level `json:"feature_level,omitempty"`
	// ExpireOffsets says that committed offsets expire unless the operator says otherwise. Only a
	// new cluster gets it: in an older one, people may rely on their offsets staying.
	ExpireOffsets bool `json:"expire_offsets,omitempty"`
}

// Registration is a live broker's ephemeral node. The broker's epoch is the
// transaction that created it.
type Registration struct {
	ID          int32    `json:"id"`
	Addresses   []string `json:"addresses"`
	PeerAddress string   `json:"peer_address"`
	Rack        string   `json:"rack,omitempty"`
	// TLSListeners are indexes into Addresses. The first release ignores it and PeerTLS.
	TLSListeners []int `json:"tls_listeners,omitempty"`
	PeerTLS      bool  `json:"peer_tls,omitempty"`
	// SessionMillis tells a successor how long the node can outlive its broker.
	SessionMillis int64        `json:"session_ms"`
	Levels        BrokerLevels `json:"feature_levels,omitzero"`
}

// BrokerLevels are a broker's feature levels. The first release registers none, which means level 1.
type BrokerLevels struct {
	// InUse is the highest level at which the broker may have stored anything.
	InUse feature.Level `json:"in_use"`
	// Highest is the last level that its release supports.
	Highest feature.Level `json:"highest"`
}

// ControllerClaim is the controller's ephemeral node.
type ControllerClaim struct {
	Controller codec.Member `json:"controller"`
}

// ProducerIDs is at ProducerIDsPath.
type ProducerIDs struct {
	// Next is above every id that was given out.
	Next int64 `json:"next"`
}

// TopicRecord makes a topic exist. Entries of its pages at or past Partitions
// do not count, so the pages can be written first, in any number of writes.
type TopicRecord struct {
	ID         codec.TopicID   `json:"id"`
	Name       string          `json:"name"`
	Partitions int32           `json:"partitions"`
	Settings   settings.Values `json:"settings"`
	// Reassigned are the partitions that a rebuild found on no disk, and that the operator
	// then gave up. They have new replicas, and any other broker removes its log of them.
	Reassigned []int32 `json:"reassigned,omitempty"`
	// RemoveFrom, unless empty, says that the topic is deleted, and which brokers may still have its files.
	RemoveFrom []int32 `json:"remove_from,omitempty"`
}

// Deleted reports whether the record only waits for brokers to remove files.
func (r TopicRecord) Deleted() bool { return len(r.RemoveFrom) > 0 }

// DecodeTopic reads a TopicRecord, and checks what later code relies on.
func DecodeTopic(path string, data []byte) (TopicRecord, error) {
	record, err := Decode[TopicRecord](path, data)
	if err != nil {
		return record, err
	}
	if err := naming.CheckTopic(record.Name); err != nil {
		return record, unreadable(path, err)
	}
	if path != TopicPath(record.ID) || record.Partitions < 1 || record.Partitions > MaxTopicPartitions {
		return record, unreadable(path, fmt.Errorf("it describes topic %s with %d partitions", record.ID, record.Partitions))
	}
	return record, nil
}

// Inventory is a broker's list of logs that the store has lost track of. The
// controller deletes it once it has registered them.
type Inventory struct {
	Partitions []StoredPartition `json:"partitions"`
}

// StoredPartition is what a broker's disk says about one of its logs.
type StoredPartition struct {
	Partition  codec.PartitionID `json:"partition"`
	Topic      string            `json:"topic"`
	Partitions int32             `json:"partitions"`
	Replicas   []int32           `json:"replicas"`
	Settings   settings.Values   `json:"settings"`
	// Placement is set if the partition has moved, and then overrules Replicas.
	Placement *codec.Placement `json:"placement,omitempty"`
}

// Changes is the one node that brokers watch for topics and partition states.
// Every write to those adds a revision to it, in the same transaction.
type Changes struct {
	Revision int64 `json:"revision"`
	// Recent has the paths that the last revisions wrote, oldest first.
	Recent [][]string `json:"recent,omitempty"`
	// FeatureLevel repeats the Cluster's, so that brokers learn of a raise at once.
	// One that lacks the new level stops at its next read.
	FeatureLevel feature.Level `json:"feature_level,omitempty"`
	// Directives are here since they are small, and every broker needs them at once.
	Directives Directives `json:"directives,omitzero"`
}

const (
	maxRecentRevisions = 128
	maxRecentPaths     = 2048
)

// With returns the Changes after a write to paths.
func (c Changes) With(paths []string) Changes {
	first, total := len(c.Recent), len(paths)
	for first > 0 && len(c.Recent)-first+1 < maxRecentRevisions && total+len(c.Recent[first-1]) <= maxRecentPaths {
		first--
		total += len(c.Recent[first])
	}
	c.Revision, c.Recent = c.Revision+1, append(slices.Clone(c.Recent[first:]), paths)
	return c
}

// Since returns the paths written after a revision, or false if they are no longer all listed.
func (c Changes) Since(revision int64) ([]string, bool) {
	behind := c.Revision - revision
	if behind < 0 || behind > int64(len(c.Recent)) {
		return nil, false
	}
	paths := slices.Concat(c.Recent[len(c.Recent)-int(behind):]...)
	slices.Sort(paths)
	return slices.Compact(paths), true
}
