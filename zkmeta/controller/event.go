package controller

import (
	"time"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/zkmeta/tree"
)

// Event is something that happened to the controller. Step keeps none of its
// slices, except those of a ProbeResult.
type Event interface{ applyTo(*Controller) }

// BrokersChanged lists all registered brokers. It is the first event after Load.
type BrokersChanged struct {
	Live []codec.Member
	// Levels has their feature levels, by id. A broker that is left out is at level 1.
	Levels map[int32]tree.BrokerLevels
	// Racks has theirs, by id. Step keeps the map.
	Racks map[int32]string
}

// Reported brings leaders' reports. One Answer with this ID follows, with a
// Confirmation for each report, in order.
type Reported struct {
	ID      uint64
	Reports []codec.Report
}

// Requested brings a broker's request. One Answer with this ID follows. The
// rules have no randomness, so a CreateTopic must come with the topic's id.
type Requested struct {
	ID      uint64
	Request codec.ControlRequest
}

// Probed ends the ProbeRequest with this ID. Every request must be ended, with
// no Results if it failed or timed out; a second end is ignored.
type Probed struct {
	ID      uint64
	Results []codec.ProbeResult
}

// InventoryFound brings the node at Path, in tree.InventoriesDir. It may be repeated.
type InventoryFound struct {
	Path      string
	Inventory tree.Inventory
}

// Written says that the store has committed the Write in flight.
type Written struct{}

// Deposed says that the Write in flight failed or has an unknown outcome, or
// that the session ended. Everything that waits gets errcode.NotController, as
// does everything later. To go on, raise the fence, which decides that write
// for good, and Load a new Controller.
type Deposed struct{ Cause error }

// Woke says that Effects.WakeAt has come. A spare one does no harm.
type Woke struct{}

// Effects are what the caller of Step must do.
type Effects struct {
	// Write, unless empty, is to be committed atomically, together with a check
	// of the fence. No other is asked for until Written.
	Write   []tree.Op
	Probes  []ProbeRequest
	Answers []Answer
	// Notices are for the operator's log.
	Notices []string
	// WakeAt, unless zero, is when Woke is due. It replaces any earlier one.
	WakeAt time.Time
}

// ProbeRequest is to be sent to a broker that is live. Its Probes all have the same Salvage.
type ProbeRequest struct {
	ID     uint64
	To     codec.Member
	Probes []codec.Probe
}

// Answer ends a Reported or a Requested. It comes only once the store holds all that it tells of.
type Answer struct {
	ID            uint64
	Confirmations []codec.Confirmation
	Reply         codec.ControlReply
	Err           error
}
