//go:build long

package jvm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

var connectJars = newClassPath("connect")

// worker is a process of Connect in distributed mode.
type worker struct {
	*program
	addr string
}

func (c *cluster) startWorker() worker {
	c.t.Helper()
	addr := harness.NewAddr(c.t)
	properties := c.writeFile("worker.properties", `
		bootstrap.servers=`+c.BrokerList()+`
		listeners=http://`+addr+`
		group.id=workers
		config.storage.topic=connect-configs
		offset.storage.topic=connect-offsets
		status.storage.topic=connect-status
		key.converter=org.apache.kafka.connect.storage.StringConverter
		value.converter=org.apache.kafka.connect.storage.StringConverter
		offset.flush.interval.ms=1000
		scheduled.rebalance.max.delay.ms=0
		plugin.discovery=service_load
	`)
	return worker{c.java(connectJars, "org.apache.kafka.connect.cli.ConnectDistributed", properties), addr}
}

func (w worker) get(path string, reply any) error {
	body, err := harness.Get(w.t.Context(), "http://"+w.addr+path)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(body), reply)
}

// configure creates a connector. Connect refuses that while its workers rebalance.
func (w worker) configure(connector string, config map[string]string) error {
	body, err := json.Marshal(config)
	require.NoError(w.t, err)
	url := "http://" + w.addr + "/connectors/" + connector + "/config"
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodPut, url, bytes.NewReader(body))
	require.NoError(w.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return errors.Join(err, expect(response.StatusCode < http.StatusMultipleChoices, "%s: %s", response.Status, reply))
}

// runner returns the address of the worker that runs a connector's only task.
func (w worker) runner(connector string) (string, error) {
	var status struct {
		Tasks []struct {
			State, Trace string
			Worker       string `json:"worker_id"`
		}
	}
	if err := w.get("/connectors/"+connector+"/status", &status); err != nil {
		return "", err
	}
	if len(status.Tasks) != 1 {
		return "", fmt.Errorf("%s has %d tasks", connector, len(status.Tasks))
	}
	task := status.Tasks[0]
	require.NotEqual(w.t, "FAILED", task.State, task.Trace)
	return task.Worker, expect(task.State == "RUNNING", "the task of %s is %s", connector, task.State)
}

// sourcePosition returns the place in its file that the source has stored.
func (w worker) sourcePosition() (int64, error) {
	var reply struct {
		Offsets []struct{ Offset struct{ Position int64 } }
	}
	if err := w.get("/connectors/source/offsets", &reply); err != nil || len(reply.Offsets) == 0 {
		return 0, err
	}
	return reply.Offsets[0].Offset.Position, nil
}

func TestConnectCopiesAFileThroughTheLossOfABrokerAndAWorker(t *testing.T) {
	c := startCluster(t)
	source, err := os.Create(filepath.Join(t.TempDir(), "source"))
	require.NoError(t, err)
	defer source.Close()
	sinkPath := filepath.Join(t.TempDir(), "sink")
	workers := []worker{c.startWorker(), c.startWorker()}
	c.until(func() error {
		return workers[0].configure("source", map[string]string{
			"connector.class": "FileStreamSource", "file": source.Name(), "topic": "lines",
			"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "3",
		})
	})
	c.until(func() error {
		return workers[1].configure("sink", map[string]string{"connector.class": "FileStreamSink", "file": sinkPath, "topics": "lines"})
	})
	feed := c.feed(0, brisk, func(n int) {
		if _, err := fmt.Fprintln(source, n); err != nil {
			t.Error(err)
		}
	})
	c.awaitCommitPast("connect-sink", "lines", 0)

	c.revive(c.killLeader("lines"))
	c.killWriter("connect-offsets", func(p client.Partition) bool { return p.HighWatermark > 0 })

	// The other worker takes the source over, from the position in Connect's own topic.
	var leaving, staying worker
	c.until(func() error {
		addr, err := workers[0].runner("source")
		at := slices.IndexFunc(workers, func(w worker) bool { return w.addr == addr })
		if err != nil || at < 0 {
			return errors.Join(err, fmt.Errorf("the source runs at %q", addr))
		}
		leaving, staying = workers[at], workers[1-at]
		position, err := staying.sourcePosition()
		return errors.Join(err, expect(position > 0, "the source has stored no position"))
	})
	leaving.terminate()
	for _, connector := range []string{"source", "sink"} {
		c.until(func() error {
			addr, err := staying.runner(connector)
			return errors.Join(err, expect(addr == staying.addr, "%s runs at %q", connector, addr))
		})
	}
	c.awaitCommitPast("connect-sink", "lines", sum(c.ends("lines")))

	written := feed.stop()
	size, err := source.Seek(0, io.SeekCurrent)
	require.NoError(t, err)
	c.until(func() error {
		position, err := staying.sourcePosition()
		return errors.Join(err, expect(position == size, "the source is at byte %d of %d", position, size))
	})
	c.awaitNoLag("connect-sink", "lines")
	staying.terminate()

	sink, err := os.ReadFile(sinkPath)
	require.NoError(t, err)
	var copied []int
	for _, line := range strings.Fields(string(sink)) {
		copied = append(copied, number(t, line))
	}
	for _, got := range [][]int{byKey(t, c.read("lines"))[""], copied} {
		requireAtLeastOnce(t, upTo(written), got)
		require.NotContains(t, got[1:], 0, "a task started over, not from its stored offset")
	}
}
