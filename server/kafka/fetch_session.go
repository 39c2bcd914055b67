package kafka

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/server/session"
)

// In a fetch session (KIP-227), a request names only the partitions in which its
// reader has moved, and a reply only those with news. Its epoch counts the requests,
// so that a lost one is noticed.
//
// Ours belong to one connection, so no client can touch another's, and none outlives its
// client. One that dials again is told that its session is gone, and opens another.
const (
	noSession        = 0
	openingEpoch     = 0
	sessionlessEpoch = -1
	// maxFetchSessions bounds those of one connection. A client needs one.
	maxFetchSessions = 8

	errFetchSessionNotFound errcode.Code = 70
	errFetchSessionEpoch    errcode.Code = 71
	errFetchSessionTopicID  errcode.Code = 106
)

type fetchSession struct {
	*session.FetchSession

	id, nextEpoch int32
	byTopicID     bool
}

// fetchSessions are those of a connection, the oldest first.
type fetchSessions []*fetchSession

func (all *fetchSessions) find(id int32) *fetchSession {
	if i := slices.IndexFunc(*all, func(s *fetchSession) bool { return s.id == id }); i >= 0 {
		return (*all)[i]
	}
	return nil
}

func (all *fetchSessions) close(id int32) {
	if closed := all.find(id); closed != nil {
		closed.Close()
		*all = slices.DeleteFunc(*all, func(s *fetchSession) bool { return s == closed })
	}
}

func (all *fetchSessions) open(caller *session.Session, byTopicID bool) *fetchSession {
	if len(*all) == maxFetchSessions {
		all.close((*all)[0].id)
	}
	opened := &fetchSession{FetchSession: caller.OpenFetchSession(), nextEpoch: 1, byTopicID: byTopicID}
	for opened.id == noSession || all.find(opened.id) != nil {
		opened.id = rand.Int32()
	}
	*all = append(*all, opened)
	return opened
}

// seek reports false if there is no room for a partition.
func (s *fetchSession) seek(request *kmsg.FetchRequest) bool {
	for ref, position := range positionsOf(request) {
		if !s.Seek(ref, position) {
			return false
		}
	}
	return true
}

// fetchOpeningSession returns noSession, and has fetched nothing, if there is no room for one.
// Every partition is news to a new session, so the reply is a full one.
func (c *call) fetchOpeningSession(request *kmsg.FetchRequest, query codec.FetchRequest) (sessionID int32, news []session.News) {
	s := c.fetchSessions.open(c.Session, request.Version >= fetchByIDVersion)
	ok := s.seek(request)
	if s.Empty() {
		query.MaxWaitMillis = 0
	}
	if ok {
		news, ok = c.FetchNews(s.FetchSession, query)
	}
	if !ok {
		c.fetchSessions.close(s.id)
		return noSession, nil
	}
	return s.id, news
}

func (c *call) fetchInSession(request *kmsg.FetchRequest, query codec.FetchRequest) (sessionID int32, news []session.News, err error) {
	s := c.fetchSessions.find(request.SessionID)
	switch {
	case s == nil:
		return noSession, nil, errFetchSessionNotFound
	case s.nextEpoch != request.SessionEpoch:
		return noSession, nil, errFetchSessionEpoch
	case s.byTopicID != (request.Version >= fetchByIDVersion):
		return noSession, nil, errFetchSessionTopicID
	}
	s.nextEpoch = s.nextEpoch%math.MaxInt32 + 1
	ok := s.seek(request)
	for _, topic := range request.ForgottenTopics {
		for _, index := range topic.Partitions {
			s.Forget(refOf(topic.Topic, topic.TopicID, index))
		}
	}
	if ok && s.Empty() {
		c.fetchSessions.close(s.id)
		return noSession, nil, nil
	}
	if ok {
		news, ok = c.FetchNews(s.FetchSession, query)
	}
	if !ok { // The client starts afresh, and is served without a session.
		c.fetchSessions.close(s.id)
		return noSession, nil, errFetchSessionNotFound
	}
	return s.id, news, nil
}
