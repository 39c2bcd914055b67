package harness

import (
	"context"
	"path/filepath"
)

// Program is any other server: one that a benchmark compares with, or Prometheus.
type Program struct{ process }

// StartProgram runs command with its output in logPath and environment (KEY=VALUE)
// added to this process's own. It returns once ready returns nil. Kill ends it.
func StartProgram(ctx context.Context, logPath string, command, environment []string, ready func(context.Context) error) (*Program, error) {
	p := new(Program)
	p.name, p.logPath = filepath.Base(command[0]), logPath
	if err := p.launch(command[0], command[1:], environment); err != nil {
		return nil, err
	}
	if err := p.await(ctx, ready); err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}
