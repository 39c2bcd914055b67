//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"time"

	"github.com/echolog/echolog/test/harness"
)

const (
	spinnersPerCPU = 8
	// leastBusyShare is the use of the CPUs below which a run proves nothing.
	leastBusyShare = 0.98
	watchInterval  = 2 * time.Second
	reportInterval = time.Minute
)

// roles is who holds what. No election or eviction leaves it as it was, since leader epochs
// only rise, every broker leads some partition, and an evicted broker's partitions get new leaders.
type roles struct {
	epochs [partitions]int32
	owners map[string]string // of the registrations and the controller's node
}

// saturate keeps every CPU busy with other processes, at the brokers' own priority.
func saturate(ctx context.Context, cluster *harness.Cluster, duration time.Duration) error {
	spinners := spinnersPerCPU * runtime.NumCPU()
	summary := fmt.Sprintf("%d spinning processes for %v, under acks=all writes to %d partitions", spinners, duration, partitions)
	return underLoad(ctx, cluster, "cpu-saturated", summary, func(ctx context.Context, l *load) error {
		if _, err := l.awaitPreferredLeaders(ctx); err != nil {
			return err
		}
		before, err := l.readRoles(ctx, cluster)
		if err != nil {
			return err
		}
		for range spinners {
			spinner, err := harness.StartProgram(ctx, os.DevNull, []string{"sh", "-c", "while :; do :; done"}, nil, func(context.Context) error { return nil })
			if err != nil {
				return err
			}
			defer spinner.Kill()
		}
		busyShare, err := meterCPU(func() error { return l.watch(ctx, cluster, before, duration) })
		if err != nil {
			return err
		}
		if busyShare < leastBusyShare {
			return fmt.Errorf("the CPUs were only %.1f%% busy: is this process held to a share of them?", 100*busyShare)
		}
		l.Say("no election and no eviction in %v, with the CPUs %.1f%% busy", duration, 100*busyShare)
		for _, p := range l.producers() {
			l.Say("%s: the slowest record took %d ms", p.name, p.takeLongestWait().Milliseconds())
		}
		return nil
	})
}

func (l *load) watch(ctx context.Context, cluster *harness.Cluster, before roles, duration time.Duration) error {
	for began, reported := time.Now(), time.Now(); time.Since(began) < duration; {
		if err := harness.Sleep(ctx, watchInterval); err != nil {
			return err
		}
		now, err := l.readRoles(ctx, cluster)
		if err != nil {
			return err
		}
		if !maps.Equal(now.owners, before.owners) {
			return fmt.Errorf("a broker was evicted, or the controller changed: ZooKeeper had %v, and has %v", before.owners, now.owners)
		}
		if now.epochs != before.epochs {
			return fmt.Errorf("there was an election: the leader epochs were %v, and are %v", before.epochs, now.epochs)
		}
		if time.Since(reported) > reportInterval {
			reported = time.Now()
			l.Say("%d acknowledged", l.Totals().Acknowledged)
		}
	}
	return nil
}

func (l *load) readRoles(ctx context.Context, cluster *harness.Cluster) (r roles, err error) {
	// On a busy machine ZooKeeper may answer late.
	err = l.Await(ctx, "the leader epochs and the sessions", func(ctx context.Context) error {
		topic, topicErr := l.Client.Topic(ctx, l.Topic)
		for _, p := range topic.Partitions {
			r.epochs[p.Partition] = p.LeaderEpoch
		}
		found, err := readSessions(ctx, cluster.ZooKeeper)
		if r.owners = found.owners; err == nil && len(r.owners) == 0 {
			err = errors.New("ZooKeeper shows no ephemeral node")
		}
		return errors.Join(topicErr, err)
	})
	return r, err
}

// meterCPU returns the share of the machine's CPU time that was not idle during the call.
func meterCPU(call func() error) (busyShare float64, err error) {
	idleBefore, totalBefore, err := readCPUTicks()
	if err != nil {
		return 0, err
	}
	if err := call(); err != nil {
		return 0, err
	}
	idle, total, err := readCPUTicks()
	return 1 - float64(idle-idleBefore)/float64(total-totalBefore), err
}

func readCPUTicks() (idle, total int64, err error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, 0, err
	}
	var user, nice, system, waiting, irq, softIRQ int64
	_, err = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &waiting, &irq, &softIRQ)
	return idle + waiting, user + nice + system + idle + waiting + irq + softIRQ, err
}
