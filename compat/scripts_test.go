package compat

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// Debian's packages are for its own Python, whatever else is on the path.
const python = "/usr/bin/python3"

// A script is a program in testdata that drives a client in another language.
type script struct {
	interpreter, path string
	// library returns the environment variable by which the interpreter finds the client.
	library func() (string, error)
	options []string
}

var (
	debianKafkaPython = script{interpreter: python, path: "testdata/client.py"}
	kafkaPython       = script{interpreter: python, path: "testdata/client.py", library: fromPyPI("kafka-python", "3.0.13")}
	confluent         = script{interpreter: python, path: "testdata/confluent.py", library: fromPyPI("confluent-kafka", "2.16.2")}
	kafkaJS           = script{interpreter: "node", path: "testdata/kafkajs.js", library: fromNPM("kafkajs", "2.2.4")}
)

func fromPyPI(name, version string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		dir, err := install(name+"-"+version, python, "-m", "pip", "install", "--no-deps", "--only-binary=:all:", name+"=="+version, "--target")
		return "PYTHONPATH=" + dir, err
	})
}

func fromNPM(name, version string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		dir, err := install(name+"-"+version, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", name+"@"+version, "--prefix")
		return "NODE_PATH=" + filepath.Join(dir, "node_modules"), err
	})
}

// install fills a directory of .cache, unless it is there, by a command that takes it as its last argument.
func install(name, program string, args ...string) (dir string, err error) {
	root, err := harness.Root()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(root, ".cache", name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// An install that was cut short must not pass for a whole one.
	draft := dir + ".draft"
	if err := os.RemoveAll(draft); err != nil {
		return "", err
	}
	if output, err := exec.CommandContext(ctx, program, append(args, draft)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("install %s, which needs python3-pip or npm: %w\n%s", name, err, output)
	}
	return dir, os.Rename(draft, dir)
}

func (s script) with(options ...string) script {
	s.options = slices.Concat(s.options, options)
	return s
}

func (s script) command(c *cluster, action, topic string, args ...string) *exec.Cmd {
	command := exec.CommandContext(c.ctx, s.interpreter, slices.Concat([]string{s.path, action, c.BrokerList(), topic}, args, s.options)...)
	if s.library != nil {
		variable, err := s.library()
		require.NoError(c.t, err)
		command.Env = append(os.Environ(), variable)
	}
	return command
}

func (s script) produce(c *cluster, topic string, values []string) {
	c.output(values, s.command(c, "produce", topic))
}

func (s script) consume(c *cluster, topic string, count int) []string {
	return c.output(nil, s.command(c, "consume", topic, strconv.Itoa(count)))
}

func (s script) startProducer(c *cluster, topic string) producer {
	command := s.command(c, "produce", topic)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	lines, err := command.StdinPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, command.Start())
	wait := sync.OnceValue(command.Wait)
	// Nobody should wait for the records of a producer that has died.
	go func() {
		if err := wait(); err != nil {
			c.abort(fmt.Errorf("the producer ended: %w\n%s", err, &stderr))
		}
	}()
	c.t.Cleanup(func() { _ = wait() }) // By then its context has ended.
	return producer{
		send: func(value string) { _, _ = io.WriteString(lines, value+"\n") },
		finish: func() {
			require.NoError(c.t, lines.Close())
			require.NoError(c.t, wait(), "%s", &stderr)
		},
	}
}

func (s script) follow(c *cluster, topic string, read func(value string)) {
	command := s.command(c, "consume", topic, "0")
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, command.Start())
	c.background(func(context.Context) {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			read(lines.Text())
		}
		err := command.Wait()
		c.abort(fmt.Errorf("the consumer ended: %w\n%s", err, &stderr))
	})
}
