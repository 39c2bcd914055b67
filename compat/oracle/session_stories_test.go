package oracle

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchSession is a client's end of one.
type fetchSession struct {
	scene     *scene
	id, epoch int32
}

func inSession(id, epoch int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.SessionID, request.SessionEpoch = id, epoch
	return request
}

func (s *scene) openSession(places ...place) *fetchSession {
	response := s.ask("open a session", inSession(0, 0, s.fetch(places...))).(*kmsg.FetchResponse)
	return &fetchSession{s, response.SessionID, 0}
}

func (f *fetchSession) next(changed ...place) *kmsg.FetchRequest {
	f.epoch++
	return inSession(f.id, f.epoch, f.scene.fetch(changed...))
}

func (f *fetchSession) forget(topic string, indexes ...int32) *kmsg.FetchRequest {
	return edited(f.next(), func(r *kmsg.FetchRequest) {
		r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, TopicID: f.scene.id(topic), Partitions: indexes}}
	})
}

var sessionStories = []story{
	{"a session tells only what is new", on(kmsg.Fetch).from(7), func(s *scene) {
		t := s.topic("t", 3)
		s.write(t, 0, batchOf("a"))
		f := s.openSession(place{t, 0, 0}, place{t, 1, 0})
		s.ask("the same records, since the offset has not moved", f.next())
		s.ask("nothing new", f.next(place{t, 0, 1}))
		s.write(t, 1, batchOf("b"))
		s.ask("a write to one partition", f.next())
		s.ask("a partition is added", f.next(place{t, 1, 1}, place{t, 2, 0}))
		s.trim(t, 1)
		s.ask("the log start has moved", f.next())
		s.ask("a partition is forgotten", f.forget(t, 1, 9))
		s.write(t, 1, batchOf("c"))
		s.ask("a write to the forgotten partition", f.next())
		request := waiting(longMillis, 1, f.next())
		wait := s.send(s.conn(), s.frame(request), request)
		s.meanwhile(func() { s.write(t, 2, batchOf("d")) })
		wait.answer("a write ends a session's wait")
		s.ask("the last partitions are forgotten", f.forget(t, 0, 2))
		s.ask("a session that was emptied", f.next())
	}},
	{"session epochs", on(kmsg.Fetch).from(7), func(s *scene) {
		t := s.topic("t", 1)
		start := place{t, 0, 0}
		f := s.openSession(start)
		s.ask("an epoch ahead", inSession(f.id, 2, s.fetch()))
		s.ask("the right epoch", f.next())
		s.ask("that epoch again", inSession(f.id, 1, s.fetch()))
		s.ask("an epoch of -2", inSession(f.id, -2, s.fetch()))
		s.ask("an unknown session", inSession(f.id^1<<20, 1, s.fetch(start)))
		s.ask("an epoch without a session", inSession(0, 1, s.fetch(start)))
		second := s.ask("replace the session", inSession(f.id, 0, s.fetch(start))).(*kmsg.FetchResponse).SessionID
		s.ask("the replaced session", f.next())
		s.ask("close the session", inSession(second, -1, s.fetch(start)))
		s.ask("the closed session", inSession(second, 1, s.fetch()))
		s.ask("close it again", inSession(second, -1, s.fetch(start)))
		s.begin(s.openSession(start).next()).answer("a session on another connection")
		s.ask("a session of no partitions", inSession(0, 0, s.fetch()))
	}},
	{"errors in a session", on(kmsg.Fetch).from(7), func(s *scene) {
		t, u := s.topic("t", 1), s.topic("u", 1)
		f := s.openSession(place{t, 0, 5}, place{t, 1, 0}, place{u, 0, 0}, place{s.name("absent"), 0, 0})
		s.ask("errors are told again", f.next())
		s.ask("an offset is corrected", f.next(place{t, 0, 0}))
		s.ask("the unknown topic is forgotten", f.forget(s.name("absent"), 0))
		s.dropTopic(u)
		s.ask("a session's topic is deleted", f.next())
		s.topic("u", 1)
		s.ask("a session's topic is created again", f.next())
	}},
	{"partitions take turns", on(kmsg.Fetch).from(7), func(s *scene) {
		t := s.topic("t", 3)
		f := s.openSession(place{t, 0, 0}, place{t, 1, 0}, place{t, 2, 0})
		for partition := range int32(3) {
			s.write(t, partition, batchOf("a"))
		}
		turns := make(map[int32]bool)
		s.until("each partition has had a turn", func() bool {
			turns[s.served(edited(f.next(), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 }))[0]] = true
			return len(turns) == 3
		})
		s.ask("room for all", f.next())
	}},
	{"a session keeps to names or ids", on(kmsg.Fetch).newest(), func(s *scene) {
		f := s.openSession(place{s.topic("t", 1), 0, 0})
		request := edited(f.next(), func(r *kmsg.FetchRequest) { r.Version = 12 })
		s.askRaw("names in a session of ids", frameOf(request), request)
	}},
}
