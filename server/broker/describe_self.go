package broker

import "time"

// Self is how a broker is set up, as far as clients may want to know.
type Self struct {
	ID   int32
	Rack string
	// Addresses are advertised to clients, one per listener.
	Addresses []string
	// TLSListeners are indexes into Addresses.
	TLSListeners []int
	// DefaultReplicas is the replica count of a topic that asks for none.
	DefaultReplicas int32
	MaxLag          time.Duration
}

// Self describes this broker.
func (b *Broker) Self() Self {
	self := Self{ID: b.config.Self.ID, Rack: b.config.Self.Rack, Addresses: b.config.Self.Addresses, TLSListeners: b.config.Self.TLSListeners, DefaultReplicas: clusterReplicas, MaxLag: b.config.MaxLag}
	if b.alone() {
		self.DefaultReplicas = 1
	}
	return self
}
