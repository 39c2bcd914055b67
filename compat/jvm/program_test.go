package jvm

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/test/harness"
)

// jvmFlags suit many short-lived JVMs on a small machine. A program's warnings go to its log.
var jvmFlags = []string{
	"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true",
	"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true",
	"-Dlog4j2.configurationFile=testdata/log4j2.properties",
}

// classesDir holds what javac makes of testdata, for one run of the tests.
var classesDir string

func TestMain(m *testing.M) {
	var err error
	if classesDir, err = os.MkdirTemp("", "echolog-classes-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(classesDir)
	m.Run()
}

// classPath fetches and compiles on its first call.
type classPath func() (string, error)

// newClassPath joins the jars of a pom in scripts/jars with the programs in directories of testdata.
func newClassPath(pom string, sourceDirs ...string) classPath {
	return sync.OnceValues(func() (string, error) {
		jars, err := harness.Jars(context.Background(), pom)
		if err != nil || len(sourceDirs) == 0 {
			return jars, err
		}
		classes := filepath.Join(classesDir, pom)
		args := []string{"-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", classes}
		for _, dir := range sourceDirs {
			sources, err := filepath.Glob(filepath.Join("testdata", dir, "*.java"))
			if err != nil {
				return "", err
			}
			args = append(args, sources...)
		}
		if output, err := exec.Command(harness.JDKProgram("javac"), args...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("compile %v against %s: %w\n%s", sourceDirs, pom, err, output)
		}
		return classes + string(filepath.ListSeparator) + jars, nil
	})
}

// program is a running JVM.
type program struct {
	t       *testing.T
	name    string
	process *os.Process
	input   io.WriteCloser
	logPath string
	// mayEnd is set once the test expects the program to end.
	mayEnd bool
	ended  chan struct{}
	err    error // set before ended closes

	mutex  sync.Mutex
	output []string
}

// java starts a main class. The JVM ends with the test at the latest.
func (c *cluster) java(path classPath, class string, args ...string) *program {
	c.t.Helper()
	classes, err := path()
	require.NoError(c.t, err)
	p := &program{t: c.t, ended: make(chan struct{})}
	p.name = fmt.Sprintf("%02d-%s", len(c.programs)+1, class[strings.LastIndex(class, ".")+1:])
	p.logPath = filepath.Join(c.t.ArtifactDir(), p.name+".log")
	logFile, err := os.Create(p.logPath)
	require.NoError(c.t, err)
	defer logFile.Close()

	own := []string{"-Djava.io.tmpdir=" + c.t.TempDir(), "-cp", classes, class}
	command := harness.CommandOf(c.t.Context(), harness.JDKProgram("java"), slices.Concat(jvmFlags, own, args)...)
	command.Stderr = logFile
	p.input, err = command.StdinPipe()
	require.NoError(c.t, err)
	output, err := command.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, command.Start())
	p.process = command.Process
	go func() {
		defer close(p.ended)
		p.collect(output)
		p.err = command.Wait()
	}()
	c.t.Cleanup(func() {
		p.kill()
		if log := p.log(); c.t.Failed() && log != "" {
			c.t.Logf("=== log of %s\n%s", p.name, log[max(0, len(log)-6<<10):])
		}
	})
	c.programs = append(c.programs, p)
	return p
}

func (p *program) collect(output io.Reader) {
	for reader := bufio.NewReader(output); ; {
		line, err := reader.ReadString('\n')
		if err != nil {
			return
		}
		p.mutex.Lock()
		p.output = append(p.output, strings.TrimSuffix(line, "\n"))
		p.mutex.Unlock()
	}
}

// lines returns the lines printed so far that start with prefix, without it.
func (p *program) lines(prefix string) (found []string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, line := range p.output {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}

func (p *program) log() string {
	text, err := os.ReadFile(p.logPath)
	require.NoError(p.t, err)
	return string(text)
}

// say writes a line to the program. A write fails only if it has ended, which until reports.
func (p *program) say(line string) { _, _ = fmt.Fprintln(p.input, line) }

// sayNumber is a sink for feed.
func (p *program) sayNumber(n int) { p.say(fmt.Sprintf("%s %d", keyOf(n), n)) }

func (p *program) died() bool {
	select {
	case <-p.ended:
		return !p.mayEnd
	default:
		return false
	}
}

// wait ends the program's input, and returns the way it exited.
func (p *program) wait() error {
	p.t.Helper()
	p.mayEnd = true
	_ = p.input.Close() // It is closed already if the program has ended.
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("%s did not end", p.name)
	}
	return p.err
}

// finish is wait for a program that must succeed.
func (p *program) finish() {
	p.t.Helper()
	require.NoError(p.t, p.wait(), "%s", p.name)
}

func (p *program) kill() {
	_ = p.process.Kill() // fails only for a process that has ended
	<-p.ended
}
