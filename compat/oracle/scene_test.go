package oracle

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// scene is one telling of a story to one side.
type scene struct {
	*roles

	side *side
	// versions has the range of each API. A request goes out at the top of it.
	versions map[kmsg.Key]versionRange
	// version is that of the story's first API, which is api.
	version int16
	api     kmsg.Key
	replies []reply

	// user is whom connections to a secured side log in as. It is empty for admin.
	user string
	// node is the one that requests go to.
	node    int32
	conns   map[int32]conn
	opened  []conn
	stopped map[int32]bool
	// unsettled is set while Kafka's brokers may lag behind its controller.
	unsettled bool
	markers   int
}

// reply is what a side said at one step of a story.
type reply struct {
	// step says what was asked, in the story's words.
	step    string
	api     kmsg.Key
	version int16
	// response is nil if there is only a fact: a closed connection, or what the story noted.
	response kmsg.Response
	fact     string
	// canonical is false if the bytes are not what the response encodes to: a null list
	// where none may be, say, or bytes left over.
	canonical bool
	// ownOnly hides the topics and groups of other stories.
	ownOnly bool
	skipped bool
}

// stopped carries the reason for which a story cannot go on.
type stopped struct{ error }

func newScene(d *side, prefix string, versions map[kmsg.Key]versionRange) *scene {
	return &scene{roles: newRoles(d, prefix), side: d, versions: versions, node: 1, conns: map[int32]conn{}, stopped: map[int32]bool{}}
}

// play survives a story's panic, since an unforeseen reply may lack what the story reaches for.
func (s *scene) play(tell func(*scene)) (err error) {
	defer func() {
		for _, c := range s.opened {
			c.Close()
		}
		s.ended = time.Now()
		switch cause := recover().(type) {
		case nil:
		case stopped:
			err = fmt.Errorf("%s: %w", s.side.name, cause.error)
		default:
			err = fmt.Errorf("%s: %v\n%s", s.side.name, cause, debug.Stack())
		}
	}()
	tell(s)
	return nil
}

func (s *scene) check(err error) {
	if err != nil {
		panic(stopped{err})
	}
}

func (s *scene) until(what string, holds func() bool) {
	deadline := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			s.check(fmt.Errorf("waited in vain until %s", what))
		}
		time.Sleep(pause)
	}
}

func (s *scene) talkTo(node int32) { s.node = node }

func (s *scene) onEachNode(act func()) {
	defer s.talkTo(s.node)
	for index := range s.side.addrs {
		if s.talkTo(int32(index + 1)); !s.stopped[s.node] {
			act()
		}
	}
}

func (s *scene) versionOf(api kmsg.Key) int16 {
	versions, ok := s.versions[api]
	if !ok {
		s.check(fmt.Errorf("the story needs %s, which is not advertised", api.Name()))
	}
	return min(versions.max, api.Request().MaxVersion())
}

// ask makes a request whose reply is compared. After a closed connection, it returns an empty response.
func (s *scene) ask(step string, request kmsg.Request) kmsg.Response {
	defer s.verifyAlone(request)()
	return s.askRaw(step, s.frame(request), request)
}

// askAll is ask for a request that lists all topics or groups.
func (s *scene) askAll(step string, request kmsg.Request) {
	s.ask(step, request)
	s.replies[len(s.replies)-1].ownOnly = true
}

// askRaw sends any bytes, and reads the reply as one to like.
func (s *scene) askRaw(step string, frame []byte, like kmsg.Request) kmsg.Response {
	return s.send(s.conn(), frame, like).answer(step)
}

// do makes a request that only sets the stage, or waits for something.
func (s *scene) do(request kmsg.Request) kmsg.Response {
	defer s.verifyAlone(request)()
	frame := s.frame(request)
	r := s.send(s.conn(), frame, request).read()
	if r.response == nil {
		s.check(fmt.Errorf("%s %d closed the connection", r.api.Name(), r.version))
	}
	return r.response
}

// begin sends a request that will wait, on a connection of its own.
func (s *scene) begin(request kmsg.Request) pending {
	frame := s.frame(request)
	return s.send(s.dial(), frame, request)
}

// meanwhile acts on other connections, while the usual one waits for a reply.
func (s *scene) meanwhile(act func()) {
	usual := s.conns
	s.conns = map[int32]conn{}
	act()
	s.conns = usual
}

// note compares something that the story has worked out from replies.
func (s *scene) note(step, fact string) {
	s.replies = append(s.replies, reply{step: step, api: s.api, version: s.version, fact: fact})
}

// skip passes over a step that an earlier reply has made pointless. If only one side skips it,
// that earlier reply is the difference.
func (s *scene) skip(step string) { s.replies = append(s.replies, reply{step: step, skipped: true}) }

// frame encodes a request at the scene's version, once the side is ready for it.
func (s *scene) frame(request kmsg.Request) []byte {
	api := kmsg.Key(request.Key())
	if changesMetadata(api) {
		s.unsettled = s.side.isKafka
	} else if s.unsettled {
		s.settle()
	}
	request.SetVersion(s.versionOf(api))
	return frameOf(request)
}

func (s *scene) dial() conn {
	c := s.dialStranger()
	if s.side.site != nil {
		s.logIn(c)
	}
	return c
}

func (s *scene) dialStranger() conn {
	c, err := s.side.dial(s.node)
	s.check(err)
	s.opened = append(s.opened, c)
	return c
}

func (s *scene) conn() conn {
	if _, ok := s.conns[s.node]; !ok {
		s.conns[s.node] = s.dial()
	}
	return s.conns[s.node]
}

// pending is a request whose reply has not been read.
type pending struct {
	scene         *scene
	conn          conn
	like          kmsg.Request
	correlationID int32
}

func (s *scene) send(c conn, frame []byte, like kmsg.Request) pending {
	s.check(c.send(frame))
	p := pending{scene: s, conn: c, like: like}
	if len(frame) >= 12 {
		p.correlationID = int32(binary.BigEndian.Uint32(frame[8:]))
	}
	return p
}

func (p pending) read() reply {
	s, response := p.scene, p.like.ResponseKind()
	r := reply{api: kmsg.Key(p.like.Key()), version: p.like.GetVersion()}
	body, err := p.conn.receive(response, p.correlationID)
	if errors.Is(err, errClosed) {
		if s.conns[s.node] == p.conn {
			delete(s.conns, s.node)
		}
		r.fact = "closed"
		return r
	}
	if err != nil {
		s.check(fmt.Errorf("read the reply to %s at step %d: %w", r.api.Name(), len(s.replies), err))
	}
	s.step = len(s.replies)
	s.learn(response)
	r.response, r.canonical = response, bytes.Equal(body, response.AppendTo(nil))
	return r
}

// answer reads the reply, which is compared.
func (p pending) answer(step string) kmsg.Response {
	r := p.read()
	r.step = step
	p.scene.replies = append(p.scene.replies, r)
	if r.response == nil {
		return p.like.ResponseKind()
	}
	return r.response
}
