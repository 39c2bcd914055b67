package replica

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestWholeReadsShareOnePace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const moveRate = 32 << 20
		var pace readPace
		require.Equal(t, time.Second-minReadSleep, pace.pay(readSpeedup*moveRate, moveRate))
		require.Equal(t, 2*time.Second-minReadSleep, pace.pay(readSpeedup*moveRate, moveRate))
		require.Zero(t, pace.pay(1<<30, codec.Unpaced))

		time.Sleep(time.Hour)
		require.Equal(t, time.Second-minReadSleep, pace.pay(minReadRate, 1<<10), "a pause earns nothing")
	})
}
