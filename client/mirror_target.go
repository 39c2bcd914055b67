package client

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/buffer"
	"github.com/echolog/echolog/internal/errcode"
)

// MirrorTarget has the requests with which echolog mirror writes to a cluster. It is for that
// command: like package codec, it is not a public Go API. No method retries.
type MirrorTarget struct {
	client *Client
	// wake only stands for this watcher of topics.
	wake chan struct{}

	mu           sync.Mutex
	coordinators map[string]*coordinator
}

// maxKnownCoordinators bounds a MirrorTarget's memory of groups.
const maxKnownCoordinators = 1 << 16

// NewMirrorTarget returns a MirrorTarget that lasts as long as c.
func NewMirrorTarget(c *Client) *MirrorTarget {
	return &MirrorTarget{client: c, wake: make(chan struct{}, 1), coordinators: map[string]*coordinator{}}
}

// Metadata describes the cluster, and topics with their own errors.
func (t *MirrorTarget) Metadata(ctx context.Context, topics ...string) (codec.MetadataReply, error) {
	return t.client.askMetadata(ctx, codec.MetadataRequest{Topics: topics})
}

// Create creates a topic.
func (t *MirrorTarget) Create(ctx context.Context, request codec.CreateTopicRequest) (codec.TopicMetadata, error) {
	return call[codec.TopicMetadata](ctx, t.client, t.client.directory.lastSource(), codec.TypeCreateTopic, request)
}

// Alter changes a topic.
func (t *MirrorTarget) Alter(ctx context.Context, request codec.AlterTopicRequest) (codec.TopicMetadata, error) {
	defer t.client.directory.suspect()
	return call[codec.TopicMetadata](ctx, t.client, t.client.directory.lastSource(), codec.TypeAlterTopic, request)
}

// Watch keeps a topic's metadata fresh from now on, which View and all methods that take a partition need.
func (t *MirrorTarget) Watch(ctx context.Context, topic string) error {
	views, err := t.client.askViews(ctx, []string{topic})
	if err == nil {
		t.client.directory.watch(views[topic], t.wake)
	}
	return err
}

// View returns the latest metadata of a watched topic. It does not block.
func (t *MirrorTarget) View(topic string) codec.TopicMetadata {
	return t.client.directory.view(topic).TopicMetadata
}

func (t *MirrorTarget) leader(topic string, id codec.PartitionID) (leader, error) {
	to, err := t.client.directory.view(topic).leader(id.Index)
	if err == nil && to.id != id {
		err = ErrTopicRecreated
	}
	return to, t.noted(err)
}

func (t *MirrorTarget) noted(err error) error {
	if err != nil {
		t.client.directory.suspect()
	}
	return err
}

// Append sends batches, which must not change until done is called. A partition gets appends in
// the order of the calls. It does not block, and neither may done, which learns where the copy ends.
func (t *MirrorTarget) Append(topic string, id codec.PartitionID, span codec.MirrorSpan, batches []byte, done func(endOffset int64, err error)) {
	to, err := t.leader(topic, id)
	var k *conn
	if err == nil {
		k, err = t.client.conn(to.address, laneProduce)
	}
	if err == nil {
		err = k.send(request{kind: codec.TypeMirrorAppend, body: span.AppendHead(nil, id, to.epoch), payload: batches, done: func(reply *buffer.Buffer, err error) {
			endOffset := codec.NoOffset
			if err == nil {
				endOffset, err = codec.ParseProduceReply(reply.B)
				reply.Release()
			}
			done(endOffset, t.noted(err))
		}})
	}
	if err != nil {
		done(codec.NoOffset, t.noted(err))
	}
}

// Fetch reads some batches from an offset on, without waiting.
func (t *MirrorTarget) Fetch(ctx context.Context, topic string, id codec.PartitionID, offset int64, maxBytes int32) (codec.Fetched, error) {
	to, err := t.leader(topic, id)
	if err != nil {
		return codec.Fetched{}, err
	}
	k, err := t.client.conn(to.address, laneFetch)
	if err != nil {
		return codec.Fetched{}, err
	}
	request := codec.FetchRequest{MaxBytes: maxBytes, Partitions: []codec.FetchPartition{{Partition: id, LeaderEpoch: to.epoch, Offset: offset, MaxBytes: maxBytes}}}
	// The reply is left to the garbage collector, since the caller keeps views of it.
	body, _, err := k.roundTrip(ctx, codec.TypeFetch, request.Append(nil))
	if err != nil {
		return codec.Fetched{}, t.noted(err)
	}
	fetched, err := codec.ParseFetchReply(body)
	if err != nil {
		return codec.Fetched{}, err
	}
	if len(fetched) != 1 {
		return codec.Fetched{}, errMiscount(1, len(fetched))
	}
	return fetched[0], t.noted(fetched[0].Err)
}

// Trim removes a partition's records before an offset.
func (t *MirrorTarget) Trim(ctx context.Context, topic string, id codec.PartitionID, beforeOffset int64) error {
	to, err := t.leader(topic, id)
	if err == nil {
		_, err = call[codec.TrimReply](ctx, t.client, to.address, codec.TypeTrim, codec.TrimRequest{PartitionID: id, BeforeOffset: beforeOffset})
	}
	return t.noted(err)
}

// Commit gives a group its offsets, unless it has moved to this cluster.
func (t *MirrorTarget) Commit(ctx context.Context, request codec.MirrorOffsetsRequest) error {
	t.mu.Lock()
	k := t.coordinators[request.Group]
	if k == nil {
		if len(t.coordinators) == maxKnownCoordinators {
			clear(t.coordinators)
		}
		k = t.client.coordinatorOf(request.Group)
		t.coordinators[request.Group] = k
	}
	t.mu.Unlock()
	_, err := tryCoordinator[codec.Empty](ctx, k, codec.TypeMirrorOffsets, request)
	return err
}

// reportTimeout keeps a silent broker from holding up the reports to the others.
const reportTimeout = time.Second

// Report tells every live broker how the mirror stands. It returns only a refusal that will not pass.
func (t *MirrorTarget) Report(ctx context.Context, report *codec.MirrorReport) error {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	t.client.directory.mu.Lock()
	brokers := t.client.directory.brokers
	t.client.directory.mu.Unlock()
	refusals := make([]error, len(brokers))
	var reporting sync.WaitGroup
	for i, broker := range brokers {
		reporting.Go(func() {
			_, err := call[codec.Empty](ctx, t.client, broker.Address, codec.TypeReportMirror, report)
			if code, refused := errors.AsType[errcode.Code](err); refused && !code.Retriable() {
				refusals[i] = err
			}
		})
	}
	reporting.Wait()
	return cmp.Or(refusals...)
}
