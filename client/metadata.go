package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
)

const (
	// refreshInterval bounds how long added partitions go unnoticed.
	refreshInterval = 3 * time.Second
	// hedgeDelay is how long one broker may keep us from asking the next.
	hedgeDelay = 200 * time.Millisecond
	// suspectAfter is how late a leader's reply may be before we ask the other
	// brokers whether it still leads.
	suspectAfter = 500 * time.Millisecond
)

// keepFresh refreshes the watched topics now and then, and at once on suspicion.
func (c *Client) keepFresh() {
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	var pause backoff
	for {
		suspected := false
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
			pause = backoff{}
		case <-c.directory.suspects:
			suspected = true
		}
		topics := c.directory.watched()
		if len(topics) == 0 && !suspected {
			continue
		}
		// Suspicion goes to another broker: the last may be the one that is behind.
		// A failure here shows in the work that needs the answer.
		ctx, cancel := context.WithTimeout(c.ctx, dialTimeout)
		_, _ = c.askAmong(ctx, c.directory.sources(suspected), codec.MetadataRequest{Topics: topics})
		cancel()
		if pause.wait(c.ctx) != nil {
			return
		}
	}
}

// metadata asks for fresh metadata, with retries. Topics have their own errors.
func (c *Client) metadata(ctx context.Context, request codec.MetadataRequest) (reply codec.MetadataReply, err error) {
	err = c.retry(ctx, func(ctx context.Context) error {
		reply, err = c.askMetadata(ctx, request)
		return err
	})
	return reply, err
}

// lookUp returns a fresh view of a topic that exists, with retries.
func (c *Client) lookUp(ctx context.Context, topic string) (view *topicView, err error) {
	err = c.retry(ctx, func(ctx context.Context) error {
		views, err := c.askViews(ctx, []string{topic})
		view = views[topic]
		return err
	})
	return view, err
}

// askViews makes one attempt at fresh views of topics that must all exist.
func (c *Client) askViews(ctx context.Context, topics []string) (map[string]*topicView, error) {
	for _, topic := range topics {
		if err := naming.CheckTopic(topic); err != nil {
			return nil, err
		}
	}
	asked := time.Now()
	reply, err := c.askMetadata(ctx, codec.MetadataRequest{Topics: topics})
	if err != nil {
		return nil, err
	}
	if len(reply.Topics) != len(topics) {
		return nil, errMiscount(len(topics), len(reply.Topics))
	}
	views := make(map[string]*topicView, len(topics))
	addresses := addressesOf(reply.Brokers)
	for i, topic := range reply.Topics {
		if topic.Err != nil {
			return nil, topic.Err
		}
		views[topics[i]] = newTopicView(topic, addresses, asked)
	}
	return views, nil
}

func errMiscount(asked, answered int) error {
	return errcode.Errorf(errcode.Internal, "a broker answered for %d items and was asked for %d", answered, asked)
}

func (c *Client) askMetadata(ctx context.Context, request codec.MetadataRequest) (codec.MetadataReply, error) {
	return c.askAmong(ctx, c.directory.sources(false), request)
}

// askAmong returns the first answer. It turns to the next address when one
// fails or is slow, so a silent broker costs hedgeDelay and no more.
func (c *Client) askAmong(ctx context.Context, addresses []string, request codec.MetadataRequest) (codec.MetadataReply, error) {
	type answer struct {
		source string
		reply  codec.MetadataReply
		err    error
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	asked := time.Now()
	answers := make(chan answer, len(addresses))
	var failures error
	for next, failed := 0, 0; failed < len(addresses); {
		var hedge <-chan time.Time
		if next < len(addresses) {
			address := addresses[next]
			asking.Go(func() {
				reply, err := call[codec.MetadataReply](ctx, c, address, codec.TypeMetadata, request)
				answers <- answer{address, reply, err}
			})
			next, hedge = next+1, time.After(hedgeDelay)
		}
		select {
		case <-hedge:
		case got := <-answers:
			if got.err == nil {
				c.directory.learn(got.source, &got.reply, asked)
				return got.reply, nil
			}
			failed, failures = failed+1, joinFailures(failures, got.err)
		}
	}
	return codec.MetadataReply{}, failures
}

// joinFailures is errors.Join on one line.
func joinFailures(earlier, err error) error {
	if earlier == nil || errors.Is(err, ErrClosed) {
		return err
	}
	return fmt.Errorf("%w; %w", earlier, err)
}
