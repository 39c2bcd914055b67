package sim

import (
	"errors"
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/controller"
	"github.com/echolog/echolog/zkmeta/tree"
)

const callTimeout = time.Second

// office carries out the effects of the product's controller rules, for one term.
type office struct {
	*broker
	rules   *controller.Controller
	fence   int64
	lastID  uint64
	waiting map[uint64]func(controller.Answer)
	wakeAt  time.Time
}

func (b *broker) takeOffice(fence int64, nodes tree.Nodes) {
	b.leaveOffice()
	rules, err := controller.Load(nodes, b.replicas)
	b.must(err)
	b.logger.Info("takes office", "broker", b.id, "fence", fence)
	b.office = &office{broker: b, rules: rules, fence: fence, waiting: make(map[uint64]func(controller.Answer))}
	b.office.noteBrokers()
}

func (b *broker) leaveOffice() {
	if o := b.office; o != nil {
		o.step(controller.Deposed{Cause: errors.New("deposed")})
		b.office = nil
	}
}

func (o *office) noteBrokers() {
	o.step(controller.BrokersChanged{Live: o.view.live})
	for _, found := range o.view.inventories {
		o.step(found)
	}
}

func (o *office) await(answered func(controller.Answer)) uint64 {
	o.lastID++
	o.waiting[o.lastID] = answered
	return o.lastID
}

func (o *office) step(event controller.Event) {
	if o.office != o {
		return
	}
	effects := o.rules.Step(o.now, event)
	for _, notice := range effects.Notices {
		o.logger.Info(notice, "controller", o.id)
	}
	if len(effects.Write) > 0 {
		o.write(effects.Write)
	}
	for _, request := range effects.Probes {
		o.probe(request)
	}
	for _, answer := range effects.Answers {
		o.waiting[answer.ID](answer)
		delete(o.waiting, answer.ID)
	}
	if !effects.WakeAt.IsZero() && !effects.WakeAt.Equal(o.wakeAt) {
		o.wakeAt = effects.WakeAt
		o.after(&o.process, max(effects.WakeAt.Sub(o.now), 0), func() { o.step(controller.Woke{}) })
	}
}

// write gives the office up unless it hears that the write was made.
func (o *office) write(ops []tree.Op) {
	z, written := o.zooKeeper, false
	o.sendOnce(&o.process, &z.process, func() {
		if z.write(o.fence, ops) {
			o.sendOnce(&z.process, &o.process, func() {
				written = true
				o.step(controller.Written{})
			})
		}
	})
	o.after(&o.process, callTimeout, func() {
		if !written && o.office == o {
			o.leaveOffice()
		}
	})
}

func (o *office) probe(request controller.ProbeRequest) {
	to := o.brokers[request.To.ID-1]
	o.send(&o.process, &to.process, func() {
		var results []codec.ProbeResult
		asked := 0
		for _, probe := range request.Probes {
			if p := to.partitions[probe.Partition]; p != nil {
				asked++
				p.Probe(probe, func(result codec.ProbeResult) {
					if results = append(results, result); len(results) == asked {
						o.send(&to.process, &o.process, func() { o.step(controller.Probed{ID: request.ID, Results: results}) })
					}
				})
			}
		}
		to.wakeWriters()
	})
	o.after(&o.process, callTimeout, func() { o.step(controller.Probed{ID: request.ID}) })
}
