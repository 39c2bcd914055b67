package metafile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/echolog/echolog/internal/feature"
)

// The file has two buckets. The first maps a path to its node, and its name has the
// format's version. The second has one value, the seal, which each write replaces:
//
//	transaction (8) | sum of the nodes' checksums (8) | CRC-32C of those two (4)
//
// The first release ignores the seal and leaves it behind when it writes. The transaction
// tells such a seal from one that the nodes no longer match.
const (
	nodesBucket = "nodes-v1"
	sealBucket  = "seal"
	sealKey     = "nodes"
	sealBytes   = 20
)

var (
	format     = feature.NewFormat("metadata file", feature.Level1)
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// checksum is 0 for a node that does not exist.
func checksum(path string, node []byte) uint64 {
	if node == nil {
		return 0
	}
	sum := crc32.Checksum(append([]byte(path), 0), castagnoli)
	return 1<<32 + uint64(crc32.Update(sum, castagnoli, node))
}

func encodeSeal(transaction, sum uint64) []byte {
	seal := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, transaction), sum)
	return binary.BigEndian.AppendUint32(seal, crc32.Checksum(seal, castagnoli))
}

func sumOf(nodes map[string][]byte) (sum uint64) {
	for path, node := range nodes {
		sum += checksum(path, node)
	}
	return sum
}

// checkVersion comes before the seal's check, since a later version must seal its nodes
// differently. So a later name over nodes that bear this version's seal is only damage.
func (c contents) checkVersion() error {
	for name, nodes := range c.buckets {
		var version int64
		if _, err := fmt.Sscanf(name, "nodes-v%d", &version); err != nil || version <= int64(format.Newest()) {
			continue
		}
		if !bytes.Equal(c.buckets[sealBucket][sealKey], encodeSeal(c.transaction, sumOf(nodes))) {
			return format.Check(version)
		}
	}
	return nil
}

// nodes returns the nodes and the sum of their checksums, if the seal agrees.
func (c contents) nodes() (nodes map[string][]byte, sum uint64, err error) {
	if err := c.checkVersion(); err != nil {
		return nil, 0, err
	}
	nodes = c.buckets[nodesBucket]
	sum = sumOf(nodes)
	if seals, sealed := c.buckets[sealBucket]; sealed {
		seal := seals[sealKey]
		if len(seal) != sealBytes || crc32.Checksum(seal[:sealBytes-4], castagnoli) != binary.BigEndian.Uint32(seal[sealBytes-4:]) {
			return nil, 0, errors.New("its seal fails its checksum")
		}
		transaction := binary.BigEndian.Uint64(seal)
		if transaction > c.transaction || transaction == c.transaction && binary.BigEndian.Uint64(seal[8:]) != sum {
			return nil, 0, errors.New("its nodes fail their checksum")
		}
	}
	for name := range c.buckets {
		if name != nodesBucket && name != sealBucket {
			return nil, 0, fmt.Errorf("it holds %.64q, which is no release's metadata", name)
		}
	}
	if nodes == nil {
		return nil, 0, errors.New("it holds no nodes")
	}
	return nodes, sum, nil
}
