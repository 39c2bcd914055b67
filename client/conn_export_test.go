package client

// Conn lets a test tell one connection from its successor.
type Conn = conn

func ProduceConnection(c *Client, address string) *Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conns[route{address, laneProduce}]
}

func (k *conn) Writing() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.writing
}
