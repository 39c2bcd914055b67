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

func (a *activeController) open(brokers map[int32]Broker) {
	a.life, a.end = context.WithCancel(context.Background())
	a.timer = time.NewTimer(time.Hour)
	a.timer.Stop()
	a.tasks.Go(a.write)
	a.tasks.Go(a.wake)
	a.setBrokers(brokers)
}

func (a *activeController) close() {
	a.depose(errors.New("its term has ended"))
	a.tasks.Wait()
}

func (a *activeController) depose(cause error) {
	a.step(controller.Deposed{Cause: cause})
	a.end()
}

// follow tells the rules of a change in the brokers, and of the inventories that new ones brought.
func (a *activeController) follow(brokers map[int32]Broker) error {
	if maps.EqualFunc(brokers, a.followed, func(x, y Broker) bool { return x.Member == y.Member }) {
		return nil
	}
	a.setBrokers(brokers)
	paths, err := list(a.session, tree.InventoriesDir)
	if err != nil {
		return err
	}
	for _, path := range paths {
		inventory, _, err := read[tree.Inventory](a.session, path)
		if err == nil {
			a.step(controller.InventoryFound{Path: path, Inventory: inventory})
		} else if !errors.Is(err, ErrNoNode) {
			return err
		}
	}
	a.followed = brokers
	return nil
}

func (a *activeController) setBrokers(brokers map[int32]Broker) {
	event := controller.BrokersChanged{Levels: levelsOf(brokers), Racks: make(map[int32]string, len(brokers))}
	for _, broker := range brokers {
		event.Live, event.Racks[broker.ID] = append(event.Live, broker.Member), broker.Rack
	}
	a.mu.Lock()
	a.brokers = brokers
	a.stepAndUnlock(event)
}

func (a *activeController) ask(id uint64, event controller.Event, w waiter) {
	a.mu.Lock()
	a.waiters[id] = w
	a.stepAndUnlock(event)
}

func (a *activeController) step(event controller.Event) {
	a.mu.Lock()
	a.stepAndUnlock(event)
}

// stepAndUnlock answers outside the lock, so that a waiter may report again at once.
func (a *activeController) stepAndUnlock(event controller.Event) {
	effects := a.rules.Step(time.Now(), event)
	if len(effects.Write) > 0 {
		a.writes <- effects.Write
	}
	for _, request := range effects.Probes {
		to := a.brokers[request.To.ID]
		a.tasks.Go(func() { a.probe(to, request) })
	}
	if !effects.WakeAt.Equal(a.wakeAt) {
		if a.wakeAt = effects.WakeAt; a.wakeAt.IsZero() {
			a.timer.Stop()
		} else {
			a.timer.Reset(time.Until(a.wakeAt))
		}
	}
	waiters := make([]waiter, 0, 8)
	for _, answer := range effects.Answers {
		waiters = append(waiters, a.waiters[answer.ID])
		delete(a.waiters, answer.ID)
	}
	a.mu.Unlock()
	for i, w := range waiters {
		w.tell(effects.Answers[i])
	}
	for _, notice := range effects.Notices {
		a.config.Logger.Warn(notice)
	}
}

func (a *activeController) write() {
	for {
		select {
		case <-a.life.Done():
			return
		case ops := <-a.writes:
			began := time.Now()
			if err := a.session.Commit(append(ops, a.fence)); err != nil {
				if !isClosed(a.session.Ended()) {
					a.config.Logger.Warn("a write of the controller failed; it will load the state again", "error", err)
				}
				a.depose(err)
				return
			}
			took := time.Since(began)
			a.step(controller.Written{})
			a.wrote.Store(true)
			a.observe(took, ops)
		}
	}
}

func (a *activeController) observe(took time.Duration, ops []tree.Op) {
	if a.config.OnWrite == nil {
		return
	}
	bytes := 0
	for _, op := range ops {
		bytes += len(op.Path) + len(op.Data)
	}
	a.config.OnWrite(took, bytes)
}

func (a *activeController) wake() {
	for {
		select {
		case <-a.life.Done():
			return
		case <-a.timer.C:
			a.step(controller.Woke{})
		}
	}
}

func (a *activeController) probe(to Broker, request controller.ProbeRequest) {
	timeout := probeTimeout
	if request.Probes[0].Salvage != codec.SalvageNone {
		timeout = salvageTimeout
	}
	ctx, cancel := context.WithTimeout(a.life, timeout)
	defer cancel()
	results, err := a.config.Probe(ctx, to, request.Probes)
	if err != nil {
		a.config.Logger.Debug("a probe failed", "broker", to.ID, "error", err)
		results = nil
	}
	a.step(controller.Probed{ID: request.ID, Results: results})
}
