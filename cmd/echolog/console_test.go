package main

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAConsoleOffLoopbackIsRefusedOrWarnedOf(t *testing.T) {
	for _, ip := range []net.IP{net.IPv4(127, 0, 0, 2), net.IPv6loopback} {
		warning, err := new(consoleOptions).checkExposure(ip)
		require.NoError(t, err)
		require.Empty(t, warning)
	}
	// No address is what ":8080" resolves to.
	for _, ip := range []net.IP{nil, net.IPv4zero, net.IPv6unspecified, net.IPv4(192, 0, 2, 1)} {
		_, err := new(consoleOptions).checkExposure(ip)
		require.ErrorAs(t, err, new(usageError))
		require.ErrorContains(t, err, "--read-only")

		warning, err := (&consoleOptions{readOnly: true}).checkExposure(ip)
		require.NoError(t, err)
		require.Contains(t, warning, "can read all")

		warning, err = (&consoleOptions{allowRemoteWrites: true}).checkExposure(ip)
		require.NoError(t, err)
		require.Contains(t, warning, "can read and change all")
	}
}
