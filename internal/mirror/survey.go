package mirror

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/naming"
)

const (
	surveyInterval  = time.Second
	configsInterval = 5 * time.Second
	// restPerWork keeps the looks at a large source to a small part of the time.
	restPerWork = 4
	// maxItemsPerRequest bounds the topics, partitions or groups that one question to the source names.
	maxItemsPerRequest = 1000
)

// firstSurvey fails at once for a source that does not answer, or has nothing to copy.
func (m *Mirror) firstSurvey(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	metadata, err := m.source.metadata(bounded)
	if err != nil {
		return fmt.Errorf("cannot read the source at %s: %w; check --from, and the --from-... flags of TLS and logging in", strings.Join(m.config.From.Brokers, ","), cmp.Or(ctx.Err(), err))
	}
	if orEmpty(metadata.ClusterID) == m.targetCluster {
		return fmt.Errorf("--from and --brokers are the same cluster, %s; give the source and the target", m.targetCluster)
	}
	m.learn(metadata, true)
	lack := ""
	if unmatched := m.config.Topics.unmatched(slices.Collect(maps.Keys(m.topics))); len(unmatched) > 0 {
		lack = fmt.Sprintf("the source has no topic to copy that matches %q", unmatched)
	} else if len(m.topics) == 0 {
		lack = "the source has no topic to copy"
	}
	switch {
	case lack != "" && m.config.Follow:
		m.config.Note(lack + " yet")
	case len(m.topics) == 0 && m.config.Topics.all:
		m.config.Note(lack)
	case lack != "":
		return fmt.Errorf("%s; check --topic, and that the source's user may describe it", lack)
	}
	return nil
}

func (m *Mirror) keepSurveying(ctx context.Context) {
	for {
		began := time.Now()
		err := m.survey(ctx)
		m.mu.Lock()
		m.surveyTrouble.note(onSource(err))
		m.mu.Unlock()
		signal(m.changed)
		if !await(ctx, nil, min(restPerWork*time.Since(began), surveyInterval)+minRetryPause) || !await(ctx, m.surveyDue, surveyInterval) {
			return
		}
	}
}

// survey learns the source's topics, their leaders, their settings and where they end.
func (m *Mirror) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	metadata, err := m.source.metadata(ctx)
	if err != nil {
		return err
	}
	m.learn(metadata, m.config.Follow)
	return cmp.Or(m.learnConfigs(ctx), m.learnEnds(ctx))
}

// learn takes in the source's metadata. Only with grow do topics and partitions get added.
func (m *Mirror) learn(metadata *kmsg.MetadataResponse, grow bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sourceCluster, m.surveyedAt = orEmpty(metadata.ClusterID), time.Now()
	for _, t := range m.topics {
		t.absent = true
	}
	for _, f := range m.fetchers {
		f.partitions = nil
	}
	for i := range metadata.Topics {
		described := &metadata.Topics[i]
		name := orEmpty(described.Topic)
		if described.ErrorCode != 0 || described.IsInternal || naming.IsInternal(name) || !m.config.Topics.hasTopic(name) {
			continue
		}
		origin, t := origin{m.sourceCluster, described.TopicID}, m.topics[name]
		if t == nil && grow {
			t = &topic{name: name, origin: origin}
			m.topics[name] = t
		}
		if t == nil || t.refusal != nil {
			continue
		}
		if err := origin.check(t.origin.String()); err != nil {
			m.refuse(t, err)
			continue
		}
		t.absent, t.origin.topicID = false, cmp.Or(described.TopicID, t.origin.topicID)
		m.learnLeaders(t, described.Partitions, grow)
	}
}

func (m *Mirror) learnLeaders(t *topic, described []kmsg.MetadataResponseTopicPartition, grow bool) {
	for grow && len(t.partitions) < len(described) {
		t.partitions = append(t.partitions, newPartition(t, int32(len(t.partitions))))
	}
	for _, d := range described {
		if d.Partition < 0 || int(d.Partition) >= len(t.partitions) {
			continue
		}
		p := t.partitions[d.Partition]
		if p.leader != d.Leader || p.leaderEpoch != d.LeaderEpoch {
			// Another leader may have another log.
			p.leader, p.leaderEpoch = d.Leader, d.LeaderEpoch
			p.suspend()
		}
		if p.leader < 0 {
			continue
		}
		if m.fetchers[p.leader] == nil {
			m.fetchers[p.leader] = &fetcher{mirror: m, broker: p.leader, wake: make(chan struct{}, 1)}
		}
		m.fetchers[p.leader].partitions = append(m.fetchers[p.leader].partitions, p)
	}
}

func (m *Mirror) learnConfigs(ctx context.Context) (err error) {
	var due []string
	m.mu.Lock()
	for _, t := range m.topics {
		if t.refusal == nil && !t.absent && (t.wanted == nil || m.config.Follow && time.Since(t.describedAt) > configsInterval) {
			due = append(due, t.name)
		}
	}
	m.mu.Unlock()
	for names := range slices.Chunk(due, maxItemsPerRequest) {
		err = cmp.Or(err, m.source.configs(ctx, names, func(name string, configs []kmsg.DescribeConfigsResponseResourceConfig, err error) {
			kept := keepConfigs(configs, m.config.Settings)
			m.mu.Lock()
			defer m.mu.Unlock()
			if t := m.topics[name]; t != nil && err != nil {
				m.fail(t, &t.retry, onSource(err))
			} else if t != nil {
				t.wanted, t.describedAt = &kept, time.Now()
			}
		}))
	}
	signal(m.changed)
	return err
}

// learnEnds keeps the lag true while the target takes nothing, and so no fetch is sent.
func (m *Mirror) learnEnds(ctx context.Context) error {
	led := map[int32][]place{}
	m.mu.Lock()
	for broker, f := range m.fetchers {
		for _, p := range f.partitions {
			led[broker] = append(led[broker], p.place())
		}
	}
	m.mu.Unlock()
	var asking sync.WaitGroup
	var failure error
	for broker, all := range led {
		asking.Go(func() {
			for places := range slices.Chunk(all, maxItemsPerRequest) {
				err := m.source.offsets(ctx, broker, stableBound, places, m.learnEnd)
				m.mu.Lock()
				failure = cmp.Or(failure, err)
				m.mu.Unlock()
			}
		})
	}
	asking.Wait()
	return failure
}

func (m *Mirror) learnEnd(name string, index int32, offset int64, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.topics[name]
	if t == nil || index < 0 || int(index) >= len(t.partitions) {
		return
	}
	p := t.partitions[index]
	switch {
	case err == nil:
		p.learnEnd(offset)
	case p.goal < 0 || !kerr.IsRetriable(err):
		m.fail(t, &p.retry, onSource(err))
	}
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
