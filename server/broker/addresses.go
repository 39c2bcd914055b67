package broker

import (
	"slices"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/server/handshake"
	"github.com/echolog/echolog/server/peer"
	"github.com/echolog/echolog/zkmeta"
)

// addressOf is where a client of this broker's listener finds another broker. Listeners with TLS
// are counted apart from those without, so either kind can be added or removed one broker at a time.
func (b *Broker) addressOf(other zkmeta.Broker, listener int) codec.BrokerAddress {
	own := b.config.Self.TLSListeners
	encrypted, rank := slices.Contains(own, listener), 0
	for i := range listener {
		if slices.Contains(own, i) == encrypted {
			rank++
		}
	}
	match := min(listener, len(other.Addresses)-1)
	for i := 0; i < len(other.Addresses) && rank >= 0; i++ {
		if slices.Contains(other.TLSListeners, i) == encrypted {
			match, rank = i, rank-1
		}
	}
	return codec.BrokerAddress{ID: other.ID, Address: other.Addresses[match], Rack: other.Rack}
}

// peerAddressOf is as peer.Transport dials it.
func peerAddressOf(other zkmeta.Broker) string {
	if other.PeerTLS {
		return peer.Scheme + other.PeerAddress
	}
	return other.PeerAddress
}

// PeerHandshakes is zero for a peer port without TLS.
func (b *Broker) PeerHandshakes() handshake.Stats {
	if b.config.PeerTrust == nil {
		return handshake.Stats{}
	}
	return b.config.PeerTrust.Gate.Stats()
}
