package broker

import (
	"context"
	"sync"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/replica"
)

// PartitionRef names a partition as its reader does: by its topic's name, or else by that topic's id.
type PartitionRef struct {
	TopicName string
	codec.PartitionID
}

// Reader is a client whose fetch is served. It is asked about a partition before that is looked for.
type Reader interface {
	MayRead(PartitionRef) error
}

// mayRead takes a nil reader for the broker itself.
func mayRead(reader Reader, ref PartitionRef) error {
	if reader == nil {
		return nil
	}
	return reader.MayRead(ref)
}

// Position is where a reader stands in a partition, and how much it takes at once.
type Position struct {
	LeaderEpoch int32
	Offset      int64
	MaxBytes    int32
}

// News is one partition of a fetch's reply.
type News struct {
	Ref PartitionRef
	codec.Fetched
}

// FetchSession keeps a reader's positions from one fetch to the next, and watches
// their partitions meanwhile. A fetch then looks only at those that are due, so its
// cost does not grow with the partitions in which nothing happens.
//
// A partition is due after a commit, a marker, a change of role or a move of its reader, and for as
// long as it has an error or unread records. All are due when the view changes, and while
// the lease is lapsed. The methods are for one goroutine at a time.
type FetchSession struct {
	broker  *Broker
	reader  Reader
	cursors map[PartitionRef]*cursor
	// cluster is the one in which the cursors found their sources.
	cluster *Cluster
	// serving are the cursors of the fetch under way, in the order of its partitions.
	serving []*cursor

	changed replica.Signal
	// mu is taken under a partition's mutex. It guards due, and each cursor's isDue.
	mu  sync.Mutex
	due []*cursor
}

// cursor is one partition of a session.
type cursor struct {
	session  *FetchSession
	ref      PartitionRef
	position Position
	// source is being watched. It is nil if this broker has no replica.
	source *replica.Partition
	// told are the bounds that the reader last heard of.
	toldStartOffset, toldHighWatermark, toldStableOffset int64
	isDue, isServed, forgotten                           bool
}

// NewFetchSession returns a session with no partitions. Close it.
func (b *Broker) NewFetchSession(reader Reader) *FetchSession {
	return &FetchSession{broker: b, reader: reader, cursors: make(map[PartitionRef]*cursor), cluster: b.Cluster(), changed: make(replica.Signal, 1)}
}

// Len counts the partitions.
func (s *FetchSession) Len() int { return len(s.cursors) }

// Has reports whether a partition is in the session.
func (s *FetchSession) Has(ref PartitionRef) bool { return s.cursors[ref] != nil }

// Seek moves the reader in a partition, which joins the session if it is new.
func (s *FetchSession) Seek(ref PartitionRef, position Position) {
	c := s.cursors[ref]
	if c == nil {
		c = &cursor{session: s, ref: ref, toldStartOffset: codec.NoOffset, toldHighWatermark: codec.NoOffset}
		s.cursors[ref] = c
	}
	c.position = position
	c.Changed()
}

// Forget takes a partition out of the session.
func (s *FetchSession) Forget(ref PartitionRef) {
	if c := s.cursors[ref]; c != nil {
		c.watch(nil)
		c.forgotten = true
		delete(s.cursors, ref)
	}
}

// LookAgain makes all partitions due, also those that the last fetch had found before the view changed.
func (s *FetchSession) LookAgain() { s.cluster = nil }

// Close forgets all partitions.
func (s *FetchSession) Close() {
	for ref := range s.cursors {
		s.Forget(ref)
	}
}

// Fetch is FetchWithin for the session's partitions; request names none. It returns
// those that have batches, an error, or other bounds than the reader has heard of.
func (s *FetchSession) Fetch(ctx context.Context, share ReplyShare, request codec.FetchRequest) (news []News, release func()) {
	results, release := (&fetch{broker: s.broker, share: share, request: request, session: s}).serve(ctx)
	return s.finish(results, request.Uncommitted), release
}

// finish picks the news from a fetch's results, and keeps those partitions due that are not at rest.
func (s *FetchSession) finish(results []codec.Fetched, uncommitted bool) (news []News) {
	for i, c := range s.serving {
		result := results[i]
		c.isServed = false
		moved := result.StartOffset != c.toldStartOffset || result.HighWatermark != c.toldHighWatermark || result.StableOffset != c.toldStableOffset
		if result.Err != nil || len(result.Batches) > 0 || result.ReadFrom != 0 || moved {
			news = append(news, News{Ref: c.ref, Fetched: result})
		}
		if c.toldStartOffset, c.toldHighWatermark, c.toldStableOffset = result.StartOffset, result.HighWatermark, result.StableOffset; result.Err != nil {
			c.toldHighWatermark = codec.NoOffset // So that the end of the error is news.
		}
		if result.Err != nil || result.ReadFrom != 0 || c.position.Offset < endOf(&result, uncommitted) {
			c.Changed()
		}
	}
	s.serving = nil
	return news
}

// addDue adds to f the partitions that have become due.
func (s *FetchSession) addDue(ctx context.Context, f *fetch) {
	if cluster := s.broker.Cluster(); cluster != s.cluster || !s.broker.Leased() {
		s.cluster = cluster
		for _, c := range s.cursors {
			c.Changed()
		}
	}
	for _, c := range s.takeDue() {
		if c.forgotten || c.isServed {
			continue
		}
		id, source, err := s.find(ctx, c.ref)
		c.watch(source) // Before the first look, so that no commit goes unnoticed.
		c.isServed, s.serving = true, append(s.serving, c)
		f.sources = append(f.sources, source)
		f.results = append(f.results, codec.Fetched{Partition: id, Err: err, StartOffset: codec.NoOffset, HighWatermark: codec.NoOffset, StableOffset: codec.NoOffset})
		f.request.Partitions = append(f.request.Partitions,
			codec.FetchPartition{Partition: id, LeaderEpoch: c.position.LeaderEpoch, Offset: c.position.Offset, MaxBytes: c.position.MaxBytes})
	}
}

func (s *FetchSession) find(ctx context.Context, ref PartitionRef) (id codec.PartitionID, source *replica.Partition, err error) {
	if err := mayRead(s.reader, ref); err != nil {
		return ref.PartitionID, nil, err
	}
	if id, err = s.broker.ResolveRef(ref); err == nil {
		source, err = s.broker.readyPartition(ctx, id)
	}
	return id, source, err
}

func (s *FetchSession) takeDue() []*cursor {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.changed:
	default:
	}
	due := s.due
	for _, c := range due {
		c.isDue = false
	}
	s.due = nil
	return due
}

// Changed makes the cursor due, and wakes a fetch that waits.
func (c *cursor) Changed() {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.isDue {
		c.isDue, s.due = true, append(s.due, c)
		s.changed.Changed()
	}
}

func (c *cursor) watch(source *replica.Partition) {
	if source == c.source {
		return
	}
	if c.source != nil {
		c.source.Unwatch(c)
	}
	if c.source = source; source != nil {
		source.Watch(c)
	}
}

// ResolveRef returns the id of a partition. It does not block.
func (b *Broker) ResolveRef(ref PartitionRef) (codec.PartitionID, error) {
	if ref.Topic != (codec.TopicID{}) {
		return ref.PartitionID, nil
	}
	return b.Resolve(ref.TopicName, ref.Index)
}
