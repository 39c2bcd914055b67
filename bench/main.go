// Command bench measures EchoLog beside its ceilings and its peers. Start it
// through run.sh, which builds what it runs; docs/performance.md has the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/echolog/echolog/bench/report"
	"github.com/echolog/echolog/bench/system"
	"github.com/echolog/echolog/bench/workload"
	"github.com/echolog/echolog/test/harness"
)

type options struct {
	settings                    report.Settings
	maxMebibytes                int64
	check, list, publish        bool
	resume, replace             bool
	only                        string
	memoryDir                   string
	outDir, dataDir, profileDir string
	kafkaAddress                string
}

var quickDefaults = map[string]string{"rounds": "1", "seconds": "0.2", "brief-seconds": "0.1", "max-mib": "16"}

func main() {
	log.SetFlags(0)
	// A closed pipe must not end the run before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:          "bench/run.sh",
		Short:        "Measure EchoLog beside Apache Kafka, its ceilings and its other peers",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			for name, value := range quickDefaults {
				if o.settings.Quick && !command.Flags().Changed(name) {
					cobra.CheckErr(command.Flags().Set(name, value))
				}
			}
			return o.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.BoolVar(&o.settings.Quick, "quick", false, "one tiny round, which checks the harness and measures nothing")
	flags.BoolVar(&o.check, "check", false, "exit 1 if a target is missed")
	flags.StringVar(&o.only, "only", "", "run the trials whose workload/system matches this `regex`")
	flags.BoolVar(&o.list, "list", false, "print the trials, and run none")
	flags.IntVar(&o.settings.Rounds, "rounds", 2, "how often each trial runs")
	flags.Float64Var(&o.settings.SustainedSeconds, "seconds", 30, "the length of a sustained phase")
	flags.Float64Var(&o.settings.ShortSeconds, "short-seconds", 10, "the most that it lasts at a fixed rate, on tmpfs, on Kafka that syncs, and with the Java producer")
	flags.Float64Var(&o.settings.BriefSeconds, "brief-seconds", 1, "the longest that a brief phase writes")
	flags.Int64Var(&o.maxMebibytes, "max-mib", 2048, "the most that a brief phase writes")
	flags.StringVar(&o.profileDir, "profile", "", "put CPU profiles of the brokers and the load generator in this `dir`")
	flags.StringVar(&o.dataDir, "data-dir", "/var/tmp", "a `dir` on the disk to measure")
	flags.StringVar(&o.memoryDir, "memory-dir", "/dev/shm", "a `dir` on tmpfs, with room for 13 GiB")
	flags.BoolVar(&o.resume, "resume", false, "keep the results in --out, and run only the rounds that they lack")
	flags.BoolVar(&o.replace, "replace", false, "as --resume, but first drop the rounds and failures of the trials that --only matches")
	flags.StringVar(&o.outDir, "out", "", "the `dir` for JSON, table and charts (default .cache/bench/results)")
	flags.StringVar(&o.kafkaAddress, "kafka-address", "", "also drive the Kafka-protocol server at this `host:port`, in topics that are then deleted")
	flags.BoolVar(&o.publish, "publish", false, "run nothing, and put the last run's figures in docs/performance")
	return command
}

func (o *options) run(ctx context.Context) error {
	root, err := harness.Root()
	if err != nil {
		return err
	}
	o.outDir = cmp.Or(o.outDir, filepath.Join(root, ".cache", "bench", "results"))
	if o.publish {
		results, err := report.Read(o.outDir)
		if err != nil {
			return err
		}
		if err := results.Publish(filepath.Join(root, "docs", "performance")); err != nil || !o.check {
			return err
		}
		return o.conclude(results)
	}
	runner, err := o.newRunner()
	if err != nil {
		return err
	}
	if o.list {
		fmt.Println(strings.Join(runner.Names(), "\n"))
		return nil
	}
	if err := o.measure(ctx, runner); err != nil {
		return err
	}
	return o.conclude(runner.Results)
}

func (o *options) conclude(results *report.Results) error {
	if err := results.Write(o.outDir); err != nil {
		return err
	}
	fmt.Printf("\n%s\nEvery figure is in %s.\n", results.TargetTable(), filepath.Join(o.outDir, "results.md"))
	if len(results.Missing) > 0 {
		fmt.Printf("This is not a full run: %d trials have no figures, and their targets are left out.\n", len(results.Missing))
	}
	if len(results.Failures) > 0 {
		return fmt.Errorf("%d trials failed", len(results.Failures))
	}
	for _, target := range results.Targets() {
		if !target.Measured() {
			return fmt.Errorf("no trial measures the target %q", target.Name)
		}
		if o.check && !target.Met() {
			return errors.New("a target was missed")
		}
	}
	return nil
}

func (o *options) newRunner() (*workload.Runner, error) {
	if o.settings.Rounds < 1 || !(min(o.settings.SustainedSeconds, o.settings.ShortSeconds, o.settings.BriefSeconds) > 0) || o.maxMebibytes < 1 {
		return nil, errors.New("--rounds, --max-mib and each length in seconds must be above 0")
	}
	o.settings.MaxBytes = o.maxMebibytes << 20
	only, err := regexp.Compile(o.only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	results, err := o.openResults()
	if err != nil {
		return nil, err
	}
	runner := &workload.Runner{Results: results, Only: only, Replace: o.replace, BinDir: filepath.Dir(program), ProfileDir: o.profileDir, SaveDir: o.outDir}
	if o.kafkaAddress != "" {
		runner.Extra = append(runner.Extra, system.KafkaAt(o.kafkaAddress))
	}
	if len(runner.Names()) == 0 {
		return nil, fmt.Errorf("--only %q matches no trial; --list names them", o.only)
	}
	return runner, nil
}

// openResults returns the results that this run adds to.
func (o *options) openResults() (*report.Results, error) {
	if o.resume || o.replace {
		earlier, err := report.Read(o.outDir)
		if err == nil {
			return earlier, earlier.Continue(o.settings)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return &report.Results{Started: time.Now(), Settings: o.settings}, nil
}

func (o *options) measure(ctx context.Context, runner *workload.Runner) (err error) {
	if o.profileDir != "" {
		if err := os.MkdirAll(o.profileDir, 0o755); err != nil {
			return err
		}
	}
	parent, err := filepath.Abs(o.dataDir)
	if err != nil {
		return err
	}
	if parent, err = filepath.EvalSymlinks(parent); err != nil {
		return err
	}
	if runner.DataDir, err = os.MkdirTemp(parent, "echolog-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(runner.DataDir)
	runner.MemoryDir = filepath.Join(o.memoryDir, filepath.Base(runner.DataDir))
	defer os.RemoveAll(runner.MemoryDir)
	machine, err := report.DescribeMachine(runner.DataDir)
	if err != nil {
		return err
	}
	if err := runner.Results.SetMachine(machine); err != nil {
		return err
	}
	if machine.FileSystem == "tmpfs" && !o.settings.Quick {
		return fmt.Errorf("%s is in memory, where a sync costs nothing; give --data-dir on a disk", o.dataDir)
	}
	version, err := harness.Run(ctx, "", "version")
	if err != nil {
		return err
	}
	runner.Version = strings.TrimSpace(version.Stdout)
	return runner.Run(ctx)
}
