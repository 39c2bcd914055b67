package access

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

// A row is one request, and the rights that it takes. TestEveryRequest checks that
//
//   - a caller that has not logged in is turned away;
//   - with no right it is denied, at each version, alike whether or not what it names exists;
//   - it is denied with all rights but any one that it needs;
//   - it is served with only those, and is audited exactly if the row says so.
type row struct {
	// Either kind and body are set, or kafka, which fills in the fields of every version.
	kind  codec.Type
	body  func(*scene) any
	kafka func(*scene) kmsg.Request
	needs []right

	instead, besides []right
	prepare          []func(*scene)
	answer           errcode.Code
	action           string
	listed           codec.ResourceType
	stranger         bool
	since            int16
}

func native(kind codec.Type, body func(*scene) any, needs ...right) row {
	return row{kind: kind, body: body, needs: needs}
}

func kafka(request func(*scene) kmsg.Request, needs ...right) row {
	return row{kafka: request, needs: needs}
}

// or gives a right that does in place of all that the row needs.
func (r row) or(other right) row { r.instead = append(r.instead, other); return r }

// unless gives a right that does in place of one that the row needs.
func (r row) unless(other right) row { r.besides = append(r.besides, other); return r }

// after changes the scene first, for this row alone.
func (r row) after(prepare ...func(*scene)) row { r.prepare = prepare; return r }

// answers gives the error that shows the request to have passed access control.
func (r row) answers(code errcode.Code) row { r.answer = code; return r }

// audits gives the line that the request leaves in the log.
func (r row) audits(action string) row { r.action = action; return r }

// lists says that the request is never denied, but leaves out the resource of this type.
func (r row) lists(kind codec.ResourceType) row { r.listed = kind; return r }

// beforeLogin is for the requests with which a connection begins.
func (r row) beforeLogin() row { r.stranger = true; return r }

// from gives the first version that can say what the row does.
func (r row) from(version int16) row { r.since = version; return r }

var (
	errorCodes  = regexp.MustCompile(`"(?:code|ErrorCode)":(-?[1-9]\d*)`)
	denialCodes = map[codec.ResourceType]errcode.Code{
		codec.ResourceTopic: errcode.TopicDenied, codec.ResourceGroup: errcode.GroupDenied,
		codec.ResourceCluster: errcode.ClusterDenied, codec.ResourceTransactionalID: errcode.TransactionalIDDenied,
	}
)

// caller is alice, on a connection of each protocol.
type caller struct {
	*scene
	overNative, overKafka wire
	// versions has the oldest and the newest of each of Kafka's APIs.
	versions map[int16][2]int16
}

// try returns the first error of any part of the reply, and the reply as text.
func (c *caller) try(r row, version int16) (code errcode.Code, reply string) {
	eventually(c.t, func() bool {
		if r.kafka != nil {
			request := r.kafka(c.scene)
			request.SetVersion(version)
			reply = string(codec.AppendJSON(nil, askKafka[kmsg.Response](c.overKafka, request)))
		} else {
			body, err := c.overNative.call(r.kind, r.body(c.scene))
			if reply = string(body); err == nil && r.kind == codec.TypeFetch {
				fetched, _ := codec.ParseFetchReply(body)
				reply, err = fmt.Sprint(fetched[0].BatchBytes()), fetched[0].Err
			}
			if err != nil {
				reply = string(codec.AppendJSON(nil, errcode.AsError(err)))
			}
		}
		number := 0
		if found := errorCodes.FindStringSubmatch(reply); found != nil {
			number, _ = strconv.Atoi(found[1])
		}
		code = errcode.Code(number)
		return !code.Retriable()
	})
	return code, reply
}

func newCaller(t *testing.T) *caller {
	s := newScene(t)
	c := &caller{scene: s, overNative: s.native("alice"), overKafka: s.kafka("alice"), versions: map[int16][2]int16{}}
	for _, api := range askKafka[*kmsg.ApiVersionsResponse](c.overKafka, &kmsg.ApiVersionsRequest{}).ApiKeys {
		c.versions[api.ApiKey] = [2]int16{api.MinVersion, api.MaxVersion}
	}
	return c
}

// reportTo is for a subtest.
func (c *caller) reportTo(t *testing.T) {
	parent := c.t
	t.Cleanup(func() { c.t = parent })
	c.t, c.admin.t, c.overNative.t, c.overKafka.t = t, t, t, t
}

func TestEveryRequest(t *testing.T) {
	shared := newCaller(t)
	t.Run("has a row", func(t *testing.T) { shared.checkThatAllHaveRows(t) })
	for _, r := range slices.Concat(nativeRows, kafkaRows) {
		name, oldest, newest := fmt.Sprint("native ", r.kind), int16(0), int16(0)
		if r.kafka != nil {
			key := r.kafka(shared.scene).Key()
			name, oldest, newest = kmsg.NameForKey(key), max(r.since, shared.versions[key][0]), shared.versions[key][1]
		}
		t.Run(name, func(t *testing.T) {
			s, c := *shared.scene, *shared
			c.scene = &s
			c.reportTo(t)
			defer func() { shared.rows = s.rows }()
			for _, prepare := range r.prepare {
				prepare(&s)
			}
			s.unique = s.newName("name")
			c.checkStranger(t, r, newest)
			if len(r.needs) > 0 {
				c.checkWithNoRight(t, r, oldest, newest)
				c.checkWithAllButOne(t, r, newest)
			}
			if !r.stranger {
				c.checkAuthorized(t, r, r.needs, newest)
			}
			for _, other := range r.instead {
				for _, prepare := range r.prepare {
					prepare(&s)
				}
				c.checkAuthorized(t, r, []right{other}, newest)
			}
		})
	}
}

func (c *caller) checkThatAllHaveRows(t *testing.T) {
	for key := range c.versions {
		if !slices.ContainsFunc(kafkaRows, func(r row) bool { return r.kafka(c.scene).Key() == key }) {
			t.Errorf("Kafka's %s has no row in kafka_rows_test.go", kmsg.NameForKey(key))
		}
	}
	for kind := range codec.Type(256) {
		if slices.ContainsFunc(nativeRows, func(r row) bool { return r.kind == kind }) {
			continue
		}
		if _, err := c.overNative.call(kind, []byte("[")); err == nil || !strings.Contains(err.Error(), "not served on the client port") {
			t.Errorf("the native request of type %d has no row in native_rows_test.go", kind)
		}
	}
}

func (c *caller) checkStranger(t *testing.T, r row, version int16) {
	stranger := *c
	switch {
	case r.stranger:
		if stranger.overKafka = c.connect(); r.kafka == nil {
			stranger.overNative = c.native("")
		}
		code, reply := stranger.try(r, version)
		require.Equal(t, r.answer, code, reply)
	case r.kafka != nil:
		w, request := c.connect(), r.kafka(c.scene)
		request.SetVersion(version)
		w.sendKafka(request)
		w.requireClosed()
	default:
		w := c.native("")
		_, err := w.call(r.kind, r.body(c.scene))
		require.ErrorIs(t, err, errcode.AuthenticationFailed)
		w.requireClosed()
	}
}

func (c *caller) denials() int { return c.metric(`echolog_audit_events_total{kind="denial"}`) }

func (c *caller) requireRefused(t *testing.T, r row, lacking right, version int16) (reply string) {
	code, reply := c.try(r, version)
	if r.listed != 0 {
		require.Equal(t, errcode.OK, code, reply)
		require.NotContains(t, reply, c.nameOf(r.listed), "version %d without %v", version, lacking)
	} else {
		require.Equal(t, denialCodes[lacking.on], code, "version %d without %v: %s", version, lacking, reply)
	}
	return reply
}

func (c *caller) checkWithNoRight(t *testing.T, r row, oldest, newest int16) {
	c.setACLs()
	if r.listed != 0 {
		defer func(before int) { require.Equal(t, before, c.denials(), "what a listing leaves out is no denial") }(c.denials())
	}
	absent := *c.scene
	absent.topic, absent.group, absent.transactionalID = "absent-topic", "absent-group", "absent-id"
	asIfPresent := strings.NewReplacer(absent.topic, c.topic, absent.group, c.group, absent.transactionalID, c.transactionalID)
	for version := oldest; version <= newest; version++ {
		reply := c.requireRefused(t, r, r.needs[0], version)
		_, other := (&caller{&absent, c.overNative, c.overKafka, nil}).try(r, version)
		require.Equal(t, reply, asIfPresent.Replace(other), "version %d tells what exists", version)
		if request := c.requestText(r); !strings.Contains(request, c.topic) {
			require.NotContains(t, reply, c.topic, "version %d tells a topic's name", version)
		}
	}
}

func (c *caller) requestText(r row) string {
	if r.kafka != nil {
		return string(codec.AppendJSON(nil, r.kafka(c.scene)))
	}
	return string(codec.AppendJSON(nil, r.body(c.scene)))
}

// checkWithAllButOne allows everything on everything, and then denies the one.
func (c *caller) checkWithAllButOne(t *testing.T, r row, version int16) {
	for _, lacking := range r.needs {
		acls := c.allowing(onTopic(codec.OpAll), onGroup(codec.OpAll), onID(codec.OpAll), onCluster(codec.OpAll))
		for i := range acls[:3] {
			acls[i].Name = codec.Wildcard
		}
		for _, denied := range c.allowing(slices.Concat(r.instead, r.besides, []right{lacking})...) {
			if denied.Permission = codec.Deny; denied.Type == codec.ResourceTopic && lacking.on == codec.ResourceCluster {
				denied.Name = codec.Wildcard // Any topic would do.
			}
			acls = append(acls, denied)
		}
		c.setACLs(acls...)
		c.requireRefused(t, r, lacking, version)
	}
}

var changeLines = regexp.MustCompile(`msg="audit: ([^"]+)" broker=1 audit=(?:change|policy) principal=User:alice client=127\.0\.0\.1:`)

func (c *caller) checkAuthorized(t *testing.T, r row, rights []right, version int16) {
	c.setACLs(c.allowing(rights...)...)
	before := len(c.log())
	code, reply := c.try(r, version)
	require.Equal(t, r.answer, code, "with %v: %s", rights, reply)
	if r.listed != 0 {
		require.Contains(t, reply, c.nameOf(r.listed))
	}
	var action string
	if line := changeLines.FindStringSubmatch(c.log()[before:]); line != nil {
		action = line[1]
	}
	require.Equal(t, cmp.Or(r.action, "no change"), cmp.Or(action, "no change"))
}
