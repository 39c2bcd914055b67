//go:build long

package compat

import (
	"bufio"
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const franzPackage = "github.com/twmb/franz-go/pkg/kgo"

// An excuse says why a test of franz-go's fails or skips itself, and what it prints when that is the cause.
type excuse struct{ reason, sign string }

var (
	noShareGroups = excuse{"share groups are not built", "does not support share groups"}
	noSASL        = excuse{"it needs listeners of its own; login_test.go has franz-go log in", "not set, skipping"}
)

var franzFailures = map[string]excuse{
	"TestShareGroup":                     noShareGroups,
	"TestShareGroupETL":                  noShareGroups,
	"TestShareGroupAckOnClose":           noShareGroups,
	"TestShareGroupOffsetsAdmin":         noShareGroups,
	"TestConsumeRegexShareSkipsInternal": noShareGroups,
	"TestSCRAMAuth":                      noSASL,
	"TestSCRAMAuthBadCredentials":        noSASL,
	"TestOAuthAuth":                      noSASL,

	"TestIssueProduceBrokerTooOldFailsRecords": {"Produce is advertised from version 0, for librdkafka", "still takes produce v2"},
}

// franzRace waits for records of any two topics, and then wants them to be of its own two. It also
// reads the offsets topic, whose records may come first. So it has several attempts, and no other test has.
const (
	franzRace         = "Test848RegexBrokerResolves"
	franzRaceAttempts = 30
)

// franzOpener runs before each test, since some read what the broker supports and do not ask for it.
const franzOpener = "TestClient_ProduceLargeMessages"

// TestFranzGosOwnSuite runs those of franz-go's tests that use a broker. Its package kadm has none.
func TestFranzGosOwnSuite(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "kgo.test")
	output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-o", binary, franzPackage).CombinedOutput()
	require.NoError(t, err, "%s", output)
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", franzPackage).Output()
	require.NoError(t, err)
	names := testsThatUseABroker(t, strings.TrimSpace(string(dir)))
	require.Contains(t, names, "TestGroupETL")

	c := startCluster(t)
	require.Subset(t, names, slices.Collect(maps.Keys(franzFailures)))
	var passed atomic.Int32
	var running errgroup.Group
	running.SetLimit(8)
	for _, name := range names {
		running.Go(func() error {
			t.Run(name, func(t *testing.T) {
				excuse, excused := franzFailures[name]
				passes, log := runFranzTest(t, c, binary, name, excuse.sign)
				for attempt := 1; name == franzRace && !passes && attempt < franzRaceAttempts; attempt++ {
					passes, log = runFranzTest(t, c, binary, name, "")
				}
				if passes {
					passed.Add(1)
				}
				require.Equal(t, !excused, passes, "whether it passes with all its subtests:\n%s", log[max(0, len(log)-8<<10):])
				require.Contains(t, log, excuse.sign, "it should fail because %s", excuse.reason)
			})
			return nil
		})
	}
	require.NoError(t, running.Wait())
	fmt.Printf("franz-go's own tests: %d of the %d that use a broker pass\n", passed.Load(), len(names))
}

// runFranzTest gives a test its own process, since some panic when they fail. Others
// hang, so it ends the process once that has printed a sign of failure, if one is given.
func runFranzTest(t *testing.T, c *cluster, binary, name, sign string) (passes bool, log string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	command := exec.CommandContext(ctx, binary, "-test.v", "-test.parallel=8", "-test.run=^("+franzOpener+"|"+name+")$")
	// Other settings of the caller's would lead to other brokers.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "KGO_") })
	command.Env = append(command.Env, "KGO_SEEDS="+c.BrokerList(), "KGO_TEST_RECORDS=20000", "KGO_TEST_MAX_TOPIC_PARTS=7", "KGO_LOG_LEVEL=none")
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	command.Stderr = command.Stdout
	require.NoError(t, command.Start())
	var printed strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		printed.WriteString(lines.Text() + "\n")
		if sign != "" && strings.Contains(lines.Text(), sign) {
			cancel()
		}
	}
	err, log = command.Wait(), printed.String()
	return err == nil && strings.Contains(log, "--- PASS: "+name+" ") && !strings.Contains(log, "--- SKIP"), log
}

// testsThatUseABroker returns the tests that lead, through any helpers, to the addresses from the environment.
func testsThatUseABroker(t *testing.T, dir string) (names []string) {
	paths, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	require.NoError(t, err)
	users := map[string][]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil {
				for node := range ast.Preorder(function.Body) {
					if used, ok := node.(*ast.Ident); ok {
						users[used.Name] = append(users[used.Name], function.Name.Name)
					}
				}
			}
		}
	}
	reached := []string{"getSeedBrokers", "scramSeeds", "oauthSeeds"}
	for i := 0; i < len(reached); i++ {
		for _, user := range users[reached[i]] {
			if !slices.Contains(reached, user) {
				reached = append(reached, user)
			}
		}
	}
	return slices.DeleteFunc(reached, func(name string) bool { return !strings.HasPrefix(name, "Test") })
}
