package client

import (
	"encoding/binary"
	"math"
)

// PartitionForKey returns where a Producer puts a key in a topic with so many partitions, which are at least 1.
func PartitionForKey(key []byte, partitions int32) int32 {
	return int32(partitionForKey(key, int(partitions)))
}

// partitionForKey places a key where Kafka's Java client does, so that
// producers of either protocol agree.
func partitionForKey(key []byte, partitions int) int {
	return int(murmur2(key)&math.MaxInt32) % partitions
}

// murmur2 is the 32-bit MurmurHash2, with Kafka's seed.
func murmur2(data []byte) uint32 {
	const (
		seed       = 0x9747b28c
		multiplier = 0x5bd1e995
	)
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(data) > 0 {
		for i, b := range data {
			hash ^= uint32(b) << (8 * i)
		}
		hash *= multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}

// stickyPartition returns the partition for a record with no key. Such records
// stay with one partition while it is busy, for up to a full batch, and then
// move to the next that is not in trouble.
func (p *Producer) stickyPartition(recordBytes int) *producedPartition {
	p.stickyBytes += recordBytes
	part := p.partitions[p.sticky]
	hasRoom := p.stickyBytes <= p.config.BatchBytes || part.openFor(recordBytes) != nil
	if hasRoom && len(part.batches) > 0 && part.cause == nil && p.sticky < p.partitionCount {
		return part
	}
	p.stickyBytes = recordBytes
	for range p.partitionCount {
		p.sticky = (p.sticky + 1) % p.partitionCount
		if _, err := p.view.leader(int32(p.sticky)); err == nil && p.partitions[p.sticky].cause == nil {
			break
		}
	}
	return p.partitions[p.sticky]
}
