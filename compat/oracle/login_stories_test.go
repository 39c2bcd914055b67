package oracle

import (
	"encoding/base64"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/sasl"
	"github.com/echolog/echolog/test/secured"
)

const plainAdmin = "\x00admin\x00" + secured.AdminPassword

// bearer has a token that the side would trust. Kafka's own validator takes unsigned ones.
func (s *scene) bearer(user string, lifetime time.Duration) string {
	token := s.side.site.Issuer.Token(user, lifetime)
	if s.side.isKafka {
		encode := base64.RawURLEncoding.EncodeToString
		token = encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, user, time.Now().Add(lifetime).Unix())) + "."
	}
	return "n,,\x01auth=Bearer " + token + "\x01\x01"
}

var loginStories = []story{
	{"mechanisms", on(kmsg.SASLHandshake), func(s *scene) {
		s.visit().offer(sasl.SCRAMSHA512).answer("a mechanism that there is")
		v := s.visit()
		v.offer("GSSAPI").answer("a mechanism that there is not")
		s.note("after that", v.fate())
		s.note("a request before a login", s.visit().fate())
	}},
	{"passwords", on(kmsg.SASLHandshake), func(s *scene) {
		user := s.newUser("u")
		for _, login := range []struct{ step, mechanism, user, password string }{
			{"the right password", sasl.SCRAMSHA256, user, userPassword},
			{"a wrong password", sasl.SCRAMSHA256, user, "wrong"},
			{"an unknown user", sasl.SCRAMSHA256, "nobody", userPassword},
			{"a mechanism that the user lacks", sasl.SCRAMSHA512, user, userPassword},
		} {
			v := s.visit()
			s.note(login.step, v.prove(login.mechanism, login.user, login.password)+", "+v.fate())
		}
		for step, text := range []string{plainAdmin, "\x00admin\x00wrong"} {
			v := s.visit()
			v.shake(sasl.Plain)
			s.note(fmt.Sprint("PLAIN ", step), codeOf(v.say(text))+", "+v.fate())
		}
	}},
	{"messages", on(kmsg.SASLAuthenticate), func(s *scene) {
		for _, login := range []struct{ step, mechanism, text string }{
			{"the right password", sasl.Plain, plainAdmin},
			{"acting as oneself", sasl.Plain, "admin" + plainAdmin},
			{"acting as another", sasl.Plain, "other" + plainAdmin},
			{"a wrong password", sasl.Plain, "\x00admin\x00wrong"},
			{"no password", sasl.Plain, "\x00admin\x00"},
			{"not PLAIN", sasl.Plain, "admin"},
			{"not SCRAM", sasl.SCRAMSHA256, plainAdmin},
			{"not OAUTHBEARER", sasl.OAuthBearer, plainAdmin},
			{"SCRAM for an unknown user", sasl.SCRAMSHA256, "n,,n=nobody,r=abc"},
		} {
			v := s.visit()
			v.shake(login.mechanism)
			s.note(login.step, codeOf(v.say(login.text)))
		}
		v := s.visit()
		v.shake(sasl.Plain)
		v.message(plainAdmin).answer("a login")
		v.message(plainAdmin).answer("a message after the login")
		v.offer(sasl.Plain).answer("a handshake after the login")
		s.note("after those", v.fate())
		s.visit().message(plainAdmin).answer("a message before a handshake")
		v = s.visit()
		v.shake(sasl.Plain)
		v.fate() // Kafka answers this one with an error, and we do not.
		s.note("after a request in the middle of a login", v.fate())
	}},
	{"tokens", on(kmsg.SASLAuthenticate).from(1), func(s *scene) {
		show := func(step string, v visit, user string, lifetime time.Duration) {
			v.shake(sasl.OAuthBearer)
			response := v.say(s.bearer(user, lifetime))
			fact := fmt.Sprintf("%s, %q, %d minutes", codeOf(response), response.SASLAuthBytes, (response.SessionLifetimeMillis+30_000)/60_000)
			if len(response.SASLAuthBytes) > 0 {
				fact += ", " + codeOf(v.say("\x01"))
			}
			s.note(step, fact+", "+v.fate())
		}
		show("an expired token", s.visit(), "alice", -time.Hour)
		v := s.visit()
		show("a token", v, "alice", time.Hour)
		time.Sleep(1100 * time.Millisecond) // Kafka lets a connection renew once in a second.
		show("a renewal", v, "alice", 2*time.Hour)
		time.Sleep(1100 * time.Millisecond)
		show("a renewal as another user", v, "bob", time.Hour)
	}},
}

func describeUsers(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	request := &kmsg.DescribeUserSCRAMCredentialsRequest{}
	for _, name := range names {
		request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return request
}

func removal(user string, mechanism int8) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: mechanism}}}
}

var userStories = []story{
	{"a user's life", on(kmsg.AlterUserSCRAMCredentials, kmsg.DescribeUserSCRAMCredentials), func(s *scene) {
		a, b := s.name("a"), s.name("b")
		s.ask("two users", upsert(upsertion(a, sasl.SCRAMSHA256), upsertion(b, sasl.SCRAMSHA512)))
		s.ask("a second mechanism", upsert(upsertion(a, sasl.SCRAMSHA512)))
		s.ask("by name", describeUsers(a, s.name("unknown"), b, b))
		s.askAll("all", describeUsers())
		s.ask("one credential", removal(a, 1))
		s.ask("that again", removal(a, 1))
		s.ask("the last credential", removal(b, 2))
		s.ask("what is left", describeUsers(a, b))
		s.as(s.newUser("c"), func() {
			s.ask("without the right", describeUsers(a))
			s.ask("without the right", removal(a, 2))
		})
	}},
	{"bad credentials", on(kmsg.AlterUserSCRAMCredentials), func(s *scene) {
		type item = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
		good := upsertion(s.name("a"), sasl.SCRAMSHA256)
		spoiled := func(step string, spoil func(*item)) {
			bad := good
			spoil(&bad)
			s.ask(step, upsert(bad, upsertion(s.name("bystander"), sasl.SCRAMSHA256)))
		}
		spoiled("no name", func(i *item) { i.Name = "" })
		spoiled("an unknown mechanism", func(i *item) { i.Mechanism = 3 })
		spoiled("too few iterations", func(i *item) { i.Iterations = 4095 })
		spoiled("too many iterations", func(i *item) { i.Iterations = 16385 })
		s.ask("one credential twice", upsert(good, good))
		s.ask("both mechanisms at once", upsert(good, upsertion(good.Name, sasl.SCRAMSHA512)))
		s.ask("an unknown user", removal(s.name("unknown"), 1))
	}},
}
