package zkmeta

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

const (
	probeTimeout = 5 * time.Second
	// A salvage reads the whole log.
	salvageTimeout = 30 * time.Minute
)

// activeController carries out the effects of the controller's rules, for one term.
// Whoever has an event steps the rules under a lock, so a checkpoint changes
// goroutine only once, to the one that waits for the store.
type activeController struct {
	config  *Config
	session Session
	fence   tree.Op
	life    context.Context // ends with the term
	end     context.CancelFunc
	writes  chan []tree.Op // never full, since the rules keep one write in flight
	wrote   atomic.Bool
	lastID  atomic.Uint64
	tasks   sync.WaitGroup
	// followed are the brokers whose inventories were looked for. Only follow uses it.
	followed map[int32]Broker

	mu      sync.Mutex
	rules   *controller.Controller
	brokers map[int32]Broker
	waiters map[uint64]waiter
	timer   *time.Timer
	wakeAt  time.Time
}

// waiter takes one answer. One field is set.
type waiter struct {
	confirm  func([]codec.Confirmation, error)
	answered chan<- controller.Answer
}

func (w waiter) tell(answer controller.Answer) {
	if w.confirm != nil {
		w.confirm(answer.Confirmations, answer.Err)
	} else {
		w.answered <- answer
	}
}

func newActiveController(config *Config, s Session, rules *controller.Controller, epoch int32) *activeController {
	return &activeController{
		config: config, session: s, rules: rules,
		fence:  tree.Op{Kind: tree.CheckVersion, Path: tree.FencePath, Version: epoch},
		writes: make(chan []tree.Op, 1), waiters: map[uint64]waiter{},
	}
}

func (o *activeController) open(brokers map[int32]Broker) {
	o.life, o.end = context.WithCancel(context.Background())
	o.timer = time.NewTimer(time.Hour)
	o.timer.Stop()
	o.tasks.Go(o.write)
	o.tasks.Go(o.wake)
	o.setBrokers(brokers)
}

func (o *activeController) close() {
	o.depose(errors.New("its term has ended"))
	o.tasks.Wait()
}

func (o *activeController) depose(cause error) {
	o.step(controller.Deposed{Cause: cause})
	o.end()
}

// follow tells the rules of a change in the brokers, and of the inventories that new ones brought.
func (o *activeController) follow(brokers map[int32]Broker) error {
	if maps.EqualFunc(brokers, o.followed, func(a, b Broker) bool { return a.Member == b.Member }) {
		return nil
	}
	o.setBrokers(brokers)
	paths, err := list(o.session, tree.InventoriesDir)
	if err != nil {
		return err
	}
	for _, path := range paths {
		inventory, _, err := read[tree.Inventory](o.session, path)
		if err == nil {
			o.step(controller.InventoryFound{Path: path, Inventory: inventory})
		} else if !errors.Is(err, ErrNoNode) {
			return err
		}
	}
	o.followed = brokers
	return nil
}

func (o *activeController) setBrokers(brokers map[int32]Broker) {
	event := controller.BrokersChanged{Levels: levelsOf(brokers)}
	for _, broker := range brokers {
		event.Live = append(event.Live, broker.Member)
	}
	o.mu.Lock()
	o.brokers = brokers
	o.stepAndUnlock(event)
}

func (o *activeController) ask(id uint64, event controller.Event, w waiter) {
	o.mu.Lock()
	o.waiters[id] = w
	o.stepAndUnlock(event)
}

func (o *activeController) step(event controller.Event) {
	o.mu.Lock()
	o.stepAndUnlock(event)
}

// stepAndUnlock answers outside the lock, so that a waiter may report again at once.
func (o *activeController) stepAndUnlock(event controller.Event) {
	effects := o.rules.Step(time.Now(), event)
	if len(effects.Write) > 0 {
		o.writes <- effects.Write
	}
	for _, request := range effects.Probes {
		to := o.brokers[request.To.ID]
		o.tasks.Go(func() { o.probe(to, request) })
	}
	if !effects.WakeAt.Equal(o.wakeAt) {
		if o.wakeAt = effects.WakeAt; o.wakeAt.IsZero() {
			o.timer.Stop()
		} else {
			o.timer.Reset(time.Until(o.wakeAt))
		}
	}
	waiters := make([]waiter, 0, 8)
	for _, answer := range effects.Answers {
		waiters = append(waiters, o.waiters[answer.ID])
		delete(o.waiters, answer.ID)
	}
	o.mu.Unlock()
	for i, w := range waiters {
		w.tell(effects.Answers[i])
	}
	for _, notice := range effects.Notices {
		o.config.Logger.Warn(notice)
	}
}

func (o *activeController) write() {
	for {
		select {
		case <-o.life.Done():
			return
		case ops := <-o.writes:
			began := time.Now()
			if err := o.session.Commit(append(ops, o.fence)); err != nil {
				if !isClosed(o.session.Ended()) {
					o.config.Logger.Warn("a write of the controller failed; it will load the state again", "error", err)
				}
				o.depose(err)
				return
			}
			took := time.Since(began)
			o.step(controller.Written{})
			o.wrote.Store(true)
			o.observe(took, ops)
		}
	}
}

func (o *activeController) observe(took time.Duration, ops []tree.Op) {
	if o.config.OnWrite == nil {
		return
	}
	bytes := 0
	for _, op := range ops {
		bytes += len(op.Path) + len(op.Data)
	}
	o.config.OnWrite(took, bytes)
}

func (o *activeController) wake() {
	for {
		select {
		case <-o.life.Done():
			return
		case <-o.timer.C:
			o.step(controller.Woke{})
		}
	}
}

func (o *activeController) probe(to Broker, request controller.ProbeRequest) {
	timeout := probeTimeout
	if request.Probes[0].Salvage != codec.SalvageNone {
		timeout = salvageTimeout
	}
	ctx, cancel := context.WithTimeout(o.life, timeout)
	defer cancel()
	results, err := o.config.Probe(ctx, to, request.Probes)
	if err != nil {
		o.config.Logger.Debug("a probe failed", "broker", to.ID, "error", err)
		results = nil
	}
	o.step(controller.Probed{ID: request.ID, Results: results})
}
