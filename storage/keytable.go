package storage

import "crypto/sha256"

// keyTable maps keys to their latest offsets in fixed memory.
type keyTable struct {
	slots []keySlot
	keys  int
}

// keySlot holds 128 bits of a cryptographic hash in place of a key, so that nobody
// can craft one key to delete another.
type keySlot struct {
	hash [2]uint64
	// nextOffset follows the key's record, so 0 marks a free slot.
	nextOffset int64
}

const keySlotBytes = 24

func slotFor(key []byte, offset int64) keySlot {
	sum := sha256.Sum256(key)
	return keySlot{[2]uint64{bigEndian.Uint64(sum[:]), bigEndian.Uint64(sum[8:])}, offset + 1}
}

// newKeyTable fits in memoryBytes, but has room for at least one key and no
// more than it takes to hold maxKeys.
func newKeyTable(memoryBytes int, maxKeys int64) *keyTable {
	return &keyTable{slots: make([]keySlot, max(2, min(int64(memoryBytes/keySlotBytes), 2*maxKeys)))}
}

func (t *keyTable) empty() {
	clear(t.slots)
	t.keys = 0
}

func (t *keyTable) find(hash [2]uint64) *keySlot {
	for i := hash[0] % uint64(len(t.slots)); ; i = (i + 1) % uint64(len(t.slots)) {
		if slot := &t.slots[i]; slot.nextOffset == 0 || slot.hash == hash {
			return slot
		}
	}
}

// put reports false if the key is new and the table is full.
func (t *keyTable) put(key []byte, offset int64) bool {
	latest := slotFor(key, offset)
	slot := t.find(latest.hash)
	if slot.nextOffset == 0 {
		if t.keys == len(t.slots)*3/4 {
			return false
		}
		t.keys++
	}
	*slot = latest
	return true
}

func (t *keyTable) has(key []byte, offset int64) bool {
	asked := slotFor(key, offset)
	return t.find(asked.hash).nextOffset > asked.nextOffset
}

func (t *keyTable) failure() error { return nil }
func (t *keyTable) discard()       {}
