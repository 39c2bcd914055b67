package faultfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const sectorBytes = 512

// node is a file or a directory: what a process sees, what the disk holds, and
// the changes that lead from the second to the first.
type node struct {
	data, durableData []byte
	edits             []edit

	entries, durableEntries map[string]*node
	links                   []link

	// badSectors has the positions at which they begin.
	badSectors []int64
	unlinked   bool
	// lastSync is the file system's count of syncs at this node's latest.
	lastSync int
}

// edit writes data at position or, without data, makes position the size.
type edit struct {
	position int64
	data     []byte
}

// link is one atomic change to a directory.
type link struct {
	remove, add string
	node        *node
}

func newDirectory() *node {
	return &node{entries: map[string]*node{}, durableEntries: map[string]*node{}}
}

func resize(data []byte, sizeBytes int64) []byte {
	if sizeBytes <= int64(len(data)) {
		return data[:sizeBytes]
	}
	if sizeBytes > int64(cap(data)) { // append would grow a large file by a quarter, and so copy it often.
		data = append(make([]byte, 0, max(sizeBytes, 2*int64(cap(data)))), data...)
	}
	return append(data, make([]byte, sizeBytes-int64(len(data)))...)
}

func (e edit) apply(data []byte) []byte {
	if e.data == nil {
		return resize(data, e.position)
	}
	data = resize(data, max(int64(len(data)), e.position+int64(len(e.data))))
	copy(data[e.position:], e.data)
	return data
}

// tear applies some of a write: its first bytes, or any of its sectors.
func (e edit) tear(data []byte, random *rand.Rand) []byte {
	if random.IntN(2) == 0 {
		keptBytes := random.IntN(len(e.data))
		if e.position >= int64(len(data)) {
			// The size reached the disk before the data, so the blocks show their old contents.
			for i := keptBytes; i < len(e.data); i++ {
				e.data[i] = byte(random.Uint32())
			}
			return e.apply(data)
		}
		return edit{e.position, e.data[:keptBytes]}.apply(data)
	}
	for len(e.data) > 0 {
		count := min(int64(len(e.data)), sectorBytes-e.position%sectorBytes)
		if random.IntN(2) == 0 {
			data = edit{e.position, e.data[:count]}.apply(data)
		}
		e = edit{e.position + count, e.data[count:]}
	}
	return data
}

func (l link) apply(entries map[string]*node) {
	delete(entries, l.remove)
	if l.node != nil {
		entries[l.add] = l.node
	}
}

func (n *node) relink(l link) {
	l.apply(n.entries)
	n.links = append(n.links, l)
}

func (n *node) persist() {
	for _, e := range n.edits {
		n.durableData = e.apply(n.durableData)
	}
	for _, l := range n.links {
		l.apply(n.durableEntries)
	}
	n.edits, n.links = nil, nil
}

// losePower keeps each unsynced change, or not, regardless of the others.
func (n *node) losePower(random *rand.Rand) {
	keptQuarters := random.IntN(5)
	for _, e := range n.edits {
		switch {
		case random.IntN(4) < keptQuarters:
			n.durableData = e.apply(n.durableData)
		case len(e.data) > 0 && random.IntN(2) == 0:
			n.durableData = e.tear(n.durableData, random)
		}
	}
	for _, l := range n.links {
		if random.IntN(4) < keptQuarters {
			// A rename that survives takes the file from whatever name it had.
			maps.DeleteFunc(n.durableEntries, func(_ string, other *node) bool { return other == l.node })
			l.apply(n.durableEntries)
		}
	}
	n.data, n.entries = slices.Clone(n.durableData), maps.Clone(n.durableEntries)
	n.edits, n.links, n.unlinked = nil, nil, false
}

// walk visits n and then, in order of name, what lies below it.
func (n *node) walk(name string, visit func(name string, n *node)) {
	visit(name, n)
	if n.entries == nil {
		return
	}
	for _, child := range slices.Sorted(maps.Keys(n.entries)) {
		n.entries[child].walk(name+"/"+child, visit)
	}
}
