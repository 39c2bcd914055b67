package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseBrokerHosts(f *testing.F) {
	for _, value := range []string{"1=a,10.0.0.1", "a", "0=a", "1=", "99999999999=a"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		brokers, err := parseBrokerHosts([]string{value})
		require.Equal(t, err == nil, len(brokers) == 1)
		for id, hosts := range brokers {
			require.Positive(t, id)
			require.NotEmpty(t, hosts)
		}
	})
}
