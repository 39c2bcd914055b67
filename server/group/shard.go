package group

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/naming"
	"github.com/echolog/echolog/server/group/rules"
)

const (
	// requestTimeout bounds every request but Join and Sync.
	requestTimeout = 10 * time.Second
	scrapeTimeout  = 250 * time.Millisecond
	// intakeTimeout is how long a request waits for a shard to load. Most loads
	// are over by then, and many Kafka clients pause for seconds after an error.
	intakeTimeout = time.Second

	minReloadPause = 20 * time.Millisecond
	maxReloadPause = time.Second
)

var (
	errMoved = errcode.Errorf(errcode.NotCoordinator, "this broker does not coordinate the group now; find its coordinator again")
	errSlow  = errcode.Errorf(errcode.CoordinatorNotAvailable, "the coordinator could not commit to %s in time; try again", naming.OffsetsTopic)
)

// A shard serves one partition of the offsets topic for one leader epoch.
type shard struct {
	log      offsetsLog
	config   rules.Config
	catalogs *catalogCache
	meter    meter
	logger   *slog.Logger
	ctx      context.Context
	stop     context.CancelFunc
	requests chan request
	// failure is why the last load failed, and nil if it did not.
	failure atomic.Pointer[error]
}

// A request has either an event or a read.
type request struct {
	event rules.Event
	read  func(*rules.Shard) error
	// done has room for the one reply, so a caller that left holds nobody up.
	done chan rules.Reply
}

func newShard(ctx context.Context, log offsetsLog, config Config, catalogs *catalogCache) *shard {
	ctx, stop := context.WithCancel(ctx)
	logger := config.Logger.With("topic", naming.OffsetsTopic, "partition", log.id.Index)
	return &shard{
		log: log, config: rules.Config{SessionTimeout: config.SessionTimeout, HeartbeatInterval: config.HeartbeatInterval}, catalogs: catalogs,
		meter: meter{logger: logger}, logger: logger, ctx: ctx, stop: stop, requests: make(chan request),
	}
}

func (s *shard) call(ctx context.Context, r request) (rules.Reply, error) {
	r.done = make(chan rules.Reply, 1)
	select {
	case s.requests <- r:
	case <-time.After(intakeTimeout):
		return rules.Reply{}, s.errNotReady()
	case <-s.ctx.Done():
		return rules.Reply{}, errMoved
	case <-ctx.Done():
		return rules.Reply{}, errSlow
	}
	select {
	case reply := <-r.done:
		if cause, ok := errors.AsType[*panicked](reply.Err); ok {
			panic(cause)
		}
		return reply, reply.Err
	case <-ctx.Done():
		return rules.Reply{}, errSlow
	}
}

func (s *shard) errNotReady() error {
	if err := s.log.checkReplicas(); err != nil {
		return err
	}
	if failure := s.failure.Load(); failure != nil {
		return errcode.Errorf(errcode.CoordinatorNotAvailable, "partition %d of %s cannot be loaded: %v", s.log.id.Index, naming.OffsetsTopic, *failure)
	}
	return errcode.Errorf(errcode.CoordinatorLoading, "partition %d of %s is being loaded, or waits for its replicas; try again", s.log.id.Index, naming.OffsetsTopic)
}

// run loads the shard and serves it, and starts over after every failed write:
// only the log knows what became of that write.
func (s *shard) run() {
	pause, lastReported := minReloadPause, ""
	for {
		began := time.Now()
		err := s.loadAndServe()
		if s.ctx.Err() != nil {
			return
		}
		if time.Since(began) > 2*maxReloadPause {
			pause, lastReported = minReloadPause, ""
		}
		// The first attempt may merely be ahead of the partition's own start.
		if pause > minReloadPause && err.Error() != lastReported {
			lastReported = err.Error()
			s.logger.Warn("groups are loaded again", "error", err)
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, maxReloadPause)
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *shard) loadAndServe() error {
	began := time.Now()
	state, err := s.log.load(s.ctx, s.config)
	if err != nil {
		s.failure.Store(&err)
		return err
	}
	s.failure.Store(nil)
	s.logger.Debug("groups loaded", "took", time.Since(began))
	return newService(s, state).serve(s.ctx, s.requests)
}
