package system

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/echolog/echolog/internal/perf"
	"github.com/echolog/echolog/test/harness"
)

// JavaLoad is what Kafka's ProducerPerformance sends, at full speed and with random keys.
type JavaLoad struct {
	RecordBytes, BatchBytes, BufferBytes int
	// ReportEvery is how often the tool says what has been acknowledged.
	ReportEvery time.Duration
}

// JavaProducer is a running ProducerPerformance. The tool can end only at a count of
// records, so it is given one that it never reaches, and its reports are read as they come.
type JavaProducer struct {
	// Acknowledged counts the records of the reports that were read.
	Acknowledged int64

	command *exec.Cmd
	output  *bufio.Scanner
}

// StartJavaProducer starts the tool, which runs until Stop.
func (t *KeyedTopic) StartJavaProducer(ctx context.Context, load JavaLoad) (*JavaProducer, error) {
	java, err := harness.KafkaJava(ctx)
	if err != nil {
		return nil, err
	}
	// Without a file the tool draws each byte of each record, and measures mostly that.
	payloads, err := t.server.writeFile("payloads.txt", textPayloads(load.RecordBytes))
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, java[0], append(java[1:],
		"-Xmx512m", "-XX:+UseParallelGC", "org.apache.kafka.tools.ProducerPerformance",
		"--bootstrap-server", strings.Join(t.server.Addrs, ","), "--topic", t.Name, "--payload-file", payloads,
		"--num-records", strconv.Itoa(math.MaxInt32), "--throughput", "-1",
		"--key-distribution", "random", "--record-key-range", "100000000",
		"--reporting-interval", strconv.FormatInt(load.ReportEvery.Milliseconds(), 10),
		"--command-property", "acks=all", "enable.idempotence=true", "compression.type=none", fmt.Sprint("linger.ms=", Linger.Milliseconds()),
		fmt.Sprint("batch.size=", load.BatchBytes), fmt.Sprint("buffer.memory=", load.BufferBytes),
	)...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	command.Stderr = command.Stdout
	return &JavaProducer{command: command, output: bufio.NewScanner(output)}, command.Start()
}

// textPayloads returns random lines, since the tool takes only text.
func textPayloads(recordBytes int) string {
	values, _ := perf.RandomPool(recordBytes).Take(0, math.MaxInt64, math.MaxInt)
	var text bytes.Buffer
	for _, value := range values {
		text.WriteString(base64.StdEncoding.EncodeToString(value)[:recordBytes] + "\n")
	}
	return text.String()
}

// PID returns the id of the tool's process.
func (p *JavaProducer) PID() int { return p.command.Process.Pid }

// Next waits for a report, and returns the records that were acknowledged since the one before.
func (p *JavaProducer) Next() (records int64, err error) {
	var other []string
	for p.output.Scan() {
		line := p.output.Text()
		if _, err := fmt.Sscanf(line, "%d records sent,", &records); err == nil {
			p.Acknowledged += records
			return records, nil
		}
		// The tool prints the exception of a record that failed, and goes on.
		if strings.HasPrefix(line, "org.apache.kafka.") && strings.Contains(line, "Exception") {
			return 0, fmt.Errorf("the Java producer failed: %s\n%s", line, strings.Join(other, "\n"))
		}
		const mostLines = 20
		other = append(other[max(0, len(other)-mostLines):], line)
	}
	return 0, fmt.Errorf("the Java producer ended: %w\n%s", errors.Join(io.EOF, p.output.Err()), strings.Join(other, "\n"))
}

// Stop kills the tool.
func (p *JavaProducer) Stop() {
	_ = p.command.Process.Kill() // It may have ended already.
	_ = p.command.Wait()         // It was killed.
}
