package oracle

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

var (
	transcript = flag.Bool("transcript", false, "print each reply of both sides")
	mirror     = flag.Bool("mirror", false, "compare Kafka with itself, to find stories whose replies depend on chance")
)

func TestOneNode(t *testing.T) {
	u := &suite{}
	var starts errgroup.Group
	starts.Go(func() (err error) { u.kafka, err = startKafka(t, "", "ORACLE_KAFKA"); return err })
	starts.Go(func() (err error) { u.oldKafka, err = startKafka(t, "3.9", "ORACLE_OLD_KAFKA"); return err })
	defer starts.Wait() //nolint:errcheck // for when EchoLog does not start; the error is checked below
	u.ours = startEchoLog(t)
	require.NoError(t, starts.Wait())

	stories := slices.Concat(
		slices.DeleteFunc(protocolStories(u.ours), aboutLogins), metadataStories, clusterStories, reassignmentStories, aclStories, quotaStories, topicStories, configStories, topicConfigStories(u.kafka),
		produceStories, badBatchStories, producerStories, fetchStories, sessionStories, offsetStories,
		coordinatorStories, classicStories, staticStories, commitStories, consumerStories,
		transactionStories, isolationStories, pendingStories, transactionAdminStories,
	)
	if u.run(t, stories, 6) && !*mirror {
		u.checkCoverage(t)
		u.checkListed(t, false)
	}
}

// suite tells stories, and keeps the score.
type suite struct {
	ours, kafka, oldKafka *side
	cases                 atomic.Int64
	// oldKafkaTurn is held by one case at a time. Whenever a topic is deleted, Kafka 3.9
	// drops every group without members or offsets, such as one that is just being joined.
	oldKafkaTurn sync.Mutex

	mutex   sync.Mutex
	replies int
	covered map[apiVersion]bool
	// seen has what each listed sign has explained.
	seen map[*sign][]finding
}

type apiVersion struct {
	api     kmsg.Key
	version int16
}

// run reports whether every story was told, and not only those of a -run flag.
func (u *suite) run(t *testing.T, stories []story, atOnce int) bool {
	u.covered, u.seen = map[apiVersion]bool{}, map[*sign][]finding{}
	var told atomic.Int64
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, st := range stories {
		group.Go(func() error {
			t.Run(st.span.apis[0].Name()+"/"+st.title, func(t *testing.T) {
				told.Add(1)
				u.tell(t, st, atOnce > 1)
			})
			return nil
		})
	}
	require.NoError(t, group.Wait())
	fmt.Printf("%s: %d stories, %d cases, %d replies compared\n", t.Name(), told.Load(), u.cases.Load(), u.replies)
	return int(told.Load()) == len(stories)
}

// rounds returns the versions of the story's APIs in each of its cases.
func (u *suite) rounds(t *testing.T, p span) (rounds []map[kmsg.Key]int16) {
	for version := range int16(64) {
		round := make(map[kmsg.Key]int16)
		for _, api := range p.apis {
			served, ok := u.ours.versions[api]
			require.True(t, ok, "EchoLog does not advertise %s", api.Name())
			round[api] = min(max(version, served.min), served.max)
		}
		if p.bounds.has(round[p.apis[0]]) && (len(rounds) == 0 || !maps.Equal(round, rounds[len(rounds)-1])) {
			rounds = append(rounds, round)
		}
	}
	require.NotEmpty(t, rounds, "EchoLog advertises no version that the story is about")
	if p.newestOnly {
		return rounds[len(rounds)-1:]
	}
	return rounds
}

// tell runs a story's cases, and reports each difference once, with the versions that have it.
func (u *suite) tell(t *testing.T, st story, together bool) {
	rounds := u.rounds(t, st.span)
	found := make([][]finding, len(rounds))
	var cases sync.WaitGroup
	for index, round := range rounds {
		cases.Go(func() { found[index] = u.runCase(t, st, round) })
		if !together {
			cases.Wait()
		}
	}
	cases.Wait()
	var texts []string
	versions := make(map[string][]int16)
	for _, f := range slices.Concat(found...) {
		text := f.String()
		if versions[text] == nil {
			texts = append(texts, text)
		}
		versions[text] = append(versions[text], f.version)
	}
	for _, text := range texts {
		t.Errorf("v%v %s", slices.Compact(versions[text]), text)
	}
}

func (u *suite) runCase(t *testing.T, st story, round map[kmsg.Key]int16) (unlisted []finding) {
	judge := u.kafka
	for api, version := range round {
		if u.dropped(apiVersion{api, version}) {
			judge = u.oldKafka
		}
	}
	if judge == u.oldKafka {
		u.oldKafkaTurn.Lock()
		defer u.oldKafkaTurn.Unlock()
	}
	number := u.cases.Add(1)
	sides := []*side{judge, u.ours}
	if *mirror {
		sides[1] = judge
	}
	var scenes [2]*scene
	var errs [2]error
	var both sync.WaitGroup
	for index, d := range sides {
		s := newScene(d, fmt.Sprintf("%s%04d%d-", runID, number, index), u.versionsOf(judge, round))
		for _, api := range []kmsg.Key{kmsg.OffsetCommit, kmsg.OffsetFetch} {
			// Kafka needs ZooKeeper for version 0 of these. Version 1 has the same reply, and stands in.
			if d.isKafka && s.versions[api].max == 0 {
				s.versions[api] = versionRange{1, 1}
			}
		}
		s.api, s.version = st.span.apis[0], round[st.span.apis[0]]
		scenes[index] = s
		both.Go(func() { errs[index] = s.play(st.tell) })
	}
	both.Wait()

	kafka, ours := scenes[0], scenes[1]
	if judge == u.oldKafka && kafka.unsettled && errs[0] == nil {
		// A deletion must not reach into the next turn.
		errs[0] = newScene(judge, fmt.Sprintf("%s%04d2-", runID, number), judge.versions).play((*scene).settle)
	}
	for index := range min(len(kafka.replies), len(ours.replies)) {
		a, b := kafka.replies[index], ours.replies[index]
		if a.step != b.step {
			errs[0] = fmt.Errorf("the story took different turns: %q on Kafka, and %q on EchoLog", a.step, b.step)
			break
		}
		if a.skipped || b.skipped {
			continue
		}
		// Kafka 3.9 judges only what Kafka 4 cannot.
		if subject := (apiVersion{b.api, b.version}); judge == u.kafka || u.dropped(subject) {
			trees := [2]*tree{kafka.render(a), ours.render(b)}
			if *transcript {
				t.Logf("%s v%d %q\n  Kafka   %s\n  EchoLog %s", b.api.Name(), b.version, b.step, trees[0], trees[1])
			}
			unlisted = append(unlisted, u.score(subject, b.step, st.span.generic, compare("", trees[0], trees[1]))...)
		}
	}
	err := errors.Join(errs[:]...)
	if err == nil && (len(kafka.replies) != len(ours.replies) || len(ours.replies) == 0) {
		err = fmt.Errorf("the story has %d steps on Kafka, and %d on EchoLog", len(kafka.replies), len(ours.replies))
	}
	if err != nil {
		unlisted = append(unlisted, finding{mismatch: mismatch{aside: ours.short(err.Error())}, apiVersion: apiVersion{ours.api, ours.version}})
	}
	return unlisted
}

func (u *suite) dropped(v apiVersion) bool {
	versions, ok := u.kafka.versions[v.api]
	return ok && u.ours.versions[v.api].has(v.version) && v.version < versions.min
}

// versionsOf caps each API at the round's version, or else at the newest that both sides have.
func (u *suite) versionsOf(judge *side, round map[kmsg.Key]int16) map[kmsg.Key]versionRange {
	versions := maps.Clone(judge.versions)
	for api, served := range u.ours.versions {
		if version, ok := round[api]; ok {
			served.max = version
		}
		if known, ok := versions[api]; ok {
			versions[api] = versionRange{served.min, min(served.max, known.max)}
		}
	}
	return versions
}

// score counts one reply, and returns those of its mismatches that the list does not explain.
func (u *suite) score(subject apiVersion, step string, generic bool, mismatches []mismatch) (unlisted []finding) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.replies++
	u.covered[subject] = u.covered[subject] || !generic
	for _, m := range mismatches {
		f := finding{m, subject, step}
		if listed := findSign(f); listed != nil && (!*mirror || strings.HasSuffix(f.field, "ErrorMessage")) {
			u.seen[listed] = append(u.seen[listed], f)
		} else {
			unlisted = append(unlisted, f)
		}
	}
	return unlisted
}

func (u *suite) checkCoverage(t *testing.T) {
	for api, served := range u.ours.versions {
		if slices.Contains(loginAPIs, api) != (u.ours.site != nil) {
			continue // The other test covers it.
		}
		for version := served.min; version <= served.max; version++ {
			assert.True(t, u.covered[apiVersion{api, version}], "%s %d is advertised, and no story is about it", api.Name(), version)
		}
	}
}

func (u *suite) checkListed(t *testing.T, threeNodes bool) {
	for _, d := range differences {
		for _, listed := range d.signs {
			if listed.threeNodes == threeNodes && listed.secured == (u.ours.site != nil) {
				assert.Empty(t, listed.unseen(u.seen[listed]), "%q no longer shows so; take that off the list", d.subject)
			}
		}
	}
}
