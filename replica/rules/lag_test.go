package rules

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestLagIsTrueOrUnknown(t *testing.T) {
	s := begin(t, []int32{1, 2, 3}, one, two)
	lags := func(second, third int64) []codec.ReplicaLag {
		return []codec.ReplicaLag{{Broker: 1}, {Broker: 2, Offsets: second}, {Broker: 3, Offsets: third}}
	}
	require.Equal(t, lags(-1, -1), s.Lags(), "nobody has pulled in this epoch")
	s.pull(two, 20, 3)
	s.pull(three, 25, 3)
	require.Equal(t, lags(0, -1), s.Lags(), "a log that must be cut first says nothing")
	s.pull(three, 20, 3)
	s.write(21)
	s.pass(3 * maxLag)
	require.Equal(t, lags(1, 1), s.Lags(), "a follower that has gone silent keeps what it had")
}
