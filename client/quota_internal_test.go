package client

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

func TestWaitingForAQuotaIsNoLackOfProgress(t *testing.T) {
	start := time.Now()
	var held throttle
	held.extend(start.Add(time.Hour))
	held.extend(start.Add(time.Second))
	check := func(work *patience, after time.Duration) error {
		held.excuse(work, start.Add(after))
		return work.check(time.Minute, start.Add(after))
	}
	work := &patience{since: start}
	require.NoError(t, check(work, time.Hour-time.Second))
	require.NoError(t, check(work, time.Hour+time.Second))
	require.ErrorIs(t, check(work, 2*time.Hour), ErrTimeout)
	require.ErrorIs(t, check(&patience{since: start, cause: errHungUp}, 2*time.Minute), ErrTimeout)
	require.NoError(t, check(&patience{since: start, cause: fromLeader(errcode.Errorf(errcode.OverQuota, "later"))}, 2*time.Minute))
}
