package workload

import (
	"slices"
	"time"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
)

// selection is a trial that is yet to run.
type selection struct {
	workload *workload
	system   system.System
}

func (s selection) name() string { return s.workload.name + "/" + s.system.Name }

func (s selection) admitted() bool { return s.workload.admits == nil || s.workload.admits(s.system) }

// syncingKafka marks the trials that take longest to set up and to drain.
func (s selection) syncingKafka() bool {
	return s.workload.sustained && s.system.Peer && s.system.Syncs
}

// phaseDuration spares the run's time where nothing builds up over a phase: on tmpfs,
// and in a Kafka that syncs, which leaves the kernel nothing to write later.
func (s selection) phaseDuration(settings report.Settings) time.Duration {
	seconds := settings.SustainedSeconds
	switch {
	case !s.workload.sustained && !s.workload.short:
		seconds = settings.BriefSeconds
	case s.workload.short || s.system.InMemory || s.syncingKafka():
		seconds = min(seconds, settings.ShortSeconds)
	}
	return time.Duration(seconds * float64(time.Second))
}

// Names returns the selected trials, in the order of a first round.
func (r *Runner) Names() []string {
	var names []string
	for _, selected := range slices.Concat(r.order(r.selections(), 1)...) {
		names = append(names, selected.name())
	}
	return names
}

func (r *Runner) all() []selection {
	var all []selection
	for _, workload := range plan(r.Results, r.Extra) {
		for _, on := range workload.systems {
			all = append(all, selection{workload, on})
		}
	}
	return all
}

func (r *Runner) rounds(s selection) int { return r.Results.Rounds(s.workload.name, s.system.Name) }

// selections returns the trials that Only matches, and those whose figures they need and lack.
func (r *Runner) selections() []selection {
	all := r.all()
	needed := func(candidate selection) bool {
		return r.rounds(candidate) == 0 && slices.ContainsFunc(all, func(other selection) bool {
			return r.Only.MatchString(other.name()) && other.workload.needs != nil && other.workload.needs(candidate.workload.name, candidate.system)
		})
	}
	return slices.DeleteFunc(slices.Clone(all), func(candidate selection) bool { return !r.Only.MatchString(candidate.name()) && !needed(candidate) })
}

// missing names the trials of a full run that have no figures.
func (r *Runner) missing() []string {
	var names []string
	for _, candidate := range r.all() {
		if r.rounds(candidate) == 0 && candidate.admitted() {
			names = append(names, candidate.name())
		}
	}
	return names
}

// due reports whether a trial still lacks a round.
func (r *Runner) due(s selection, round int) bool {
	once := s.workload.once || s.syncingKafka()
	return r.rounds(s) < round && (round == 1 || !once) && s.admitted()
}

func (s selection) sharesServerWith(other selection) bool {
	return s.name() == other.name() || s.workload.sustained && other.workload.sustained && s.system.Processes() == other.system.Processes()
}

// order groups a round's trials by the server that they share. The servers come as in a full run, which meets
// the needs of the first round. Even rounds go backwards, so that no system always follows the same one.
func (r *Runner) order(selections []selection, round int) [][]selection {
	all := r.all()
	byPlace := make([][]selection, len(all))
	for _, selected := range selections {
		place := slices.IndexFunc(all, selected.sharesServerWith)
		byPlace[place] = append(byPlace[place], selected)
	}
	groups := slices.DeleteFunc(byPlace, func(group []selection) bool { return group == nil })
	if round%2 == 0 {
		slices.Reverse(groups)
	}
	return groups
}
