package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/test/harness"
)

const (
	// patience bounds each wait. It is far above any healthy recovery: a drill judges
	// outcomes, and the benchmarks judge times.
	patience     = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
	// attemptTimeout keeps one call to a frozen broker from using up the patience.
	attemptTimeout = 5 * time.Second
)

// await polls until the condition returns nil. If it never does, the error says what it last saw.
func await(ctx context.Context, what string, condition func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		attemptCtx, cancelAttempt := context.WithTimeout(ctx, attemptTimeout)
		err := condition(attemptCtx)
		cancelAttempt()
		if err == nil {
			return nil
		}
		if ended := harness.Sleep(ctx, pollInterval); ended != nil {
			return fmt.Errorf("waiting for %s: %w; last seen: %w", what, ended, err)
		}
	}
}

func awaitReady(ctx context.Context, id int32, metricsAddr string) error {
	return await(ctx, fmt.Sprintf("broker %d to be ready", id), func(ctx context.Context) error {
		_, err := harness.Get(ctx, "http://"+metricsAddr+"/readyz")
		return err
	})
}
