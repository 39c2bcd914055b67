// Package mirror copies topics and groups' offsets from a cluster that speaks Kafka's protocol
// into an EchoLog, and keeps the offsets. It is not a public API.
//
//	survey  --> topic.open --> partition.resume --> one fetcher for each source broker --> appends
//	                                 ^                                                        |
//	                                 +------------------- any failure ------------------------+
//
// A mirror stores nothing of its own. The target's log says where a partition's copy ends,
// and takes an append only there, so every failure has one cure: ask, and go on from the answer.
package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/feature"
)

// Config says what to copy.
type Config struct {
	// From reaches the source.
	From client.Config
	// Topics and Groups choose by name.
	Topics, Groups Selection
	// Follow goes on until the context ends.
	Follow bool
	// Replicas is for new topics. 0 is the target's default.
	Replicas int32
	// Settings replace those of the source.
	Settings map[string]string
	// KeepRemoved leaves the records that the source removes to the target's own retention.
	KeepRemoved bool
	// MemoryBytes bounds the batches that wait for the target.
	MemoryBytes int64
	// Timeout ends a mirror that makes no progress, unless it follows. 0 is for ever.
	Timeout time.Duration
	// Note takes a line for the user. It is called from any goroutine, and must not call back.
	Note func(line string)
}

const (
	// maxTasks bounds the topics and partitions that are being prepared at once.
	maxTasks = 32
	// requestTimeout bounds each such task, and each look at the source.
	requestTimeout = 15 * time.Second
)

// Mirror is one run.
type Mirror struct {
	config        Config
	run           string
	source        *source
	target        *client.MirrorTarget
	targetCluster string
	budget        *buffer.Budget

	// tasks owns all goroutines, and slots bounds those that prepare.
	tasks sync.WaitGroup
	slots chan struct{}
	// changed wakes Run's loop, and surveyDue asks for the source's metadata before its time.
	changed, surveyDue chan struct{}

	// mu guards the rest, and every topic, partition and group. It is never held across a request.
	mu                           sync.Mutex
	sourceCluster                string
	topics                       map[string]*topic
	fetchers                     map[int32]*fetcher
	groups                       map[string]*group
	round                        int64
	surveyedAt, progressedAt     time.Time
	surveyTrouble, groupsTrouble trouble
	records, bytes               int64
	finished                     bool
}

// New checks that both clusters answer, and that the target can take a mirror.
func New(ctx context.Context, target *client.Client, config Config) (*Mirror, error) {
	m := &Mirror{
		config: config, run: rand.Text(), target: client.NewMirrorTarget(target), budget: buffer.NewBudget(config.MemoryBytes),
		slots: make(chan struct{}, maxTasks), changed: make(chan struct{}, 1), surveyDue: make(chan struct{}, 1),
		topics: map[string]*topic{}, fetchers: map[int32]*fetcher{}, groups: map[string]*group{}, progressedAt: time.Now(),
	}
	cluster, err := m.target.Metadata(ctx)
	if err != nil {
		return nil, err
	}
	if err := feature.Stated(cluster.FeatureLevel).Require(feature.Level2, "a mirror's target"); err != nil {
		return nil, err
	}
	m.targetCluster = cluster.ClusterID
	if m.source, err = newSource(config.From); err != nil {
		return nil, err
	}
	if err := m.firstSurvey(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close ends the connections to the source.
func (m *Mirror) Close() { m.source.close() }

// Run copies until the source's ends are reached, or with Follow until ctx ends. A topic that
// must be refused stops alone. Its error is returned at the end, which comes at once if none is left.
func (m *Mirror) Run(ctx context.Context) error {
	working, stop := context.WithCancel(ctx)
	m.tasks.Go(func() { m.keepSurveying(working) })
	m.tasks.Go(func() { m.keepReporting(working) })
	if m.config.Follow {
		m.tasks.Go(func() { m.keepCopyingGroups(working) })
	}
	err := m.steer(working)
	if err == nil && !m.config.Follow {
		err = m.copyGroupsOnce(working)
	}
	stop()
	m.tasks.Wait()

	m.mu.Lock()
	m.finished = true
	refusals := m.refusals()
	m.mu.Unlock()
	_ = m.target.Report(context.WithoutCancel(ctx), shortened(m.Report())) // A refusal was noted before.
	if m.config.Follow && ctx.Err() != nil {
		return refusals
	}
	return errors.Join(refusals, err)
}

// steerInterval is the longest that a retry may be late, and steerPause keeps a busy mirror from only steering.
const steerInterval, steerPause = 100 * time.Millisecond, 5 * time.Millisecond

// steer starts what is due until there is nothing more to copy.
func (m *Mirror) steer(ctx context.Context) error {
	for {
		m.mu.Lock()
		m.startDue(ctx)
		done, stalled := m.done(), time.Since(m.progressedAt)
		m.mu.Unlock()
		if done {
			return nil
		}
		if !m.config.Follow && m.config.Timeout > 0 && stalled > m.config.Timeout {
			return fmt.Errorf("no progress for %s: %s", m.config.Timeout, m.cause())
		}
		if !await(ctx, nil, steerPause) || !await(ctx, m.changed, steerInterval) {
			return ctx.Err()
		}
	}
}

func (m *Mirror) startDue(ctx context.Context) {
	now := time.Now()
	for _, t := range m.topics {
		if t.refusal != nil || t.absent {
			continue
		}
		switch {
		case t.busy || !t.retry.due(now):
		case t.needsOpening():
			m.start(ctx, &t.busy, m.opening(t))
		case t.needsTrimCheck():
			m.start(ctx, &t.busy, m.checkingTrims(t))
		}
		for _, p := range t.partitions[:t.openPartitions] {
			switch {
			case p.busy || !p.retry.due(now):
			case !p.resumed:
				m.start(ctx, &p.busy, m.resuming(p))
			case p.mayTrimTo > p.trimmedTo:
				m.start(ctx, &p.busy, m.trimming(p))
			}
		}
	}
	for _, f := range m.fetchers {
		if !f.started {
			f.started = true
			m.tasks.Go(func() { f.run(ctx) })
		}
	}
}

// start runs a task if there is a slot for it. busy is set meanwhile.
func (m *Mirror) start(ctx context.Context, busy *bool, task func(context.Context)) {
	if *busy || len(m.slots) == cap(m.slots) {
		return
	}
	*busy = true
	m.slots <- struct{}{}
	m.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		task(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		*busy = false
		<-m.slots
		signal(m.changed)
	})
}

func (m *Mirror) done() bool {
	for _, t := range m.topics {
		if t.refusal == nil && (m.config.Follow || !t.done()) {
			return false
		}
	}
	return len(m.topics) > 0 || !m.config.Follow
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// await waits for a signal or for some time, and reports whether ctx lasts.
func await(ctx context.Context, wake <-chan struct{}, longest time.Duration) bool {
	select {
	case <-wake:
	case <-time.After(longest):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
