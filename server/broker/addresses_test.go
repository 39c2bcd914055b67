package broker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/zkmeta"
)

func TestAClientIsSentToAListenerOfItsKind(t *testing.T) {
	var (
		plain   = zkmeta.Broker{Addresses: []string{"plain"}}
		both    = zkmeta.Broker{Addresses: []string{"plain", "tls"}, TLSListeners: []int{1}}
		secured = zkmeta.Broker{Addresses: []string{"tls"}, TLSListeners: []int{0}}
		many    = zkmeta.Broker{Addresses: []string{"tls", "plain", "tls 2", "plain 2"}, TLSListeners: []int{0, 2}}
	)
	for _, test := range []struct {
		self     zkmeta.Broker
		listener int
		other    zkmeta.Broker
		want     string
	}{
		{plain, 0, both, "plain"}, {both, 1, secured, "tls"}, {secured, 0, both, "tls"}, {both, 0, many, "plain"},
		{many, 2, many, "tls 2"}, {many, 3, many, "plain 2"}, {many, 3, both, "plain"}, {both, 1, plain, "plain"},
	} {
		b := &Broker{config: Config{Self: test.self}}
		require.Equal(t, test.want, b.addressOf(test.other, test.listener).Address, "%v", test)
	}
}
