package session

import (
	"context"
	"sync"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/broker"
)

// The words of a fetch session, for the adapters.
type (
	// PartitionRef names a partition by its topic's name, or else by that topic's id.
	PartitionRef = broker.PartitionRef
	// Position is where a reader stands in a partition.
	Position = broker.Position
	// News is one partition of a fetch's reply.
	News = broker.News
)

// cursorBytes stands for a partition of a fetch session, and for its part in a fetch.
const cursorBytes = 512

// FetchSession keeps a reader's positions between its fetches. It ends with its
// connection at the latest. All of them together may hold half of the memory for
// decoded requests; a reader that gets none names its partitions in each fetch.
type FetchSession struct {
	core *Core
	// unhook stops the connection's end from closing the session.
	unhook func() bool

	// mu keeps the connection's end apart from a fetch.
	mu sync.Mutex
	// cursors is nil once the session is closed.
	cursors      *broker.FetchSession
	chargedBytes int64
}

// OpenFetchSession returns a session with no partitions.
func (s *Session) OpenFetchSession() *FetchSession {
	f := &FetchSession{core: s.core, cursors: s.core.config.Broker.NewFetchSession(s)}
	s.core.tasks.Add(1)
	f.unhook = context.AfterFunc(s.conn.Context(), f.end)
	return f
}

// Close may be called more than once.
func (f *FetchSession) Close() {
	if f.unhook() {
		f.end()
	}
}

func (f *FetchSession) end() {
	defer f.core.tasks.Done()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursors.Close()
	f.cursors = nil
	f.charge(-f.chargedBytes)
}

func (f *FetchSession) charge(deltaBytes int64) {
	f.chargedBytes += deltaBytes
	f.core.waitingBytes.Add(deltaBytes)
	f.core.fetchSessionBytes.Add(deltaBytes)
	f.core.decoded.Add(deltaBytes)
}

func bytesOf(ref PartitionRef) int64 { return int64(cursorBytes + len(ref.TopicName)) }

// Seek moves the reader in a partition. It reports false if that is new, and there is no room for it.
func (f *FetchSession) Seek(ref PartitionRef, position Position) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cursors == nil {
		return false
	}
	if !f.cursors.Has(ref) {
		if f.cursors.Len() >= maxNamed || f.core.fetchSessionBytes.Load()+bytesOf(ref) > f.core.config.DecodedBytes/2 {
			return false
		}
		f.charge(bytesOf(ref))
	}
	f.cursors.Seek(ref, position)
	return true
}

// Forget takes a partition out of the session.
func (f *FetchSession) Forget(ref PartitionRef) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cursors != nil && f.cursors.Has(ref) {
		f.cursors.Forget(ref)
		f.charge(-bytesOf(ref))
	}
}

// Empty reports whether the session has no partitions.
func (f *FetchSession) Empty() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.cursors == nil || f.cursors.Len() == 0
}

// FetchNews is Fetch for a session's partitions; request names none. It returns those
// of which the reader has something to learn. ok is false if the session has ended.
func (c *Call) FetchNews(f *FetchSession, request codec.FetchRequest) (news []News, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cursors == nil {
		return nil, false
	}
	decidedBy := c.Policy()
	c.fetch(&request, func(found *findings) {
		news, c.releaseFetched = f.cursors.Fetch(c.ctx, c.replies, request)
		for i := range news {
			found.add(&news[i].Fetched)
		}
	})
	if c.Policy() != decidedBy {
		f.cursors.LookAgain()
		for i := range news {
			c.withhold(news[i].Ref, &news[i].Fetched)
		}
	}
	return news, true
}

// ResolveRef is ResolveFor for a topic that may be named by its id.
func (s *Session) ResolveRef(operation codec.Operation, ref PartitionRef) (codec.PartitionID, error) {
	id, err := s.core.config.Broker.ResolveRef(ref)
	if !s.judged() || err == nil && s.grantedByID(operation, id.Topic) {
		return id, err
	}
	if denial := s.authorizeRef(operation, ref); denial != nil {
		return ref.PartitionID, denial
	}
	return id, err
}

func (s *Session) authorizeRef(operation codec.Operation, ref PartitionRef) error {
	if ref.Topic != (codec.TopicID{}) {
		return s.AuthorizeByID(operation, ref.Topic)
	}
	return s.Authorize(operation, Topic(ref.TopicName))
}
