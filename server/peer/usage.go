package peer

import "github.com/echolog/echolog/codec"

// Usage asks about the broker's disk and moves. The first release hangs up instead.
func (c *Conn) Usage(request codec.UsageRequest) (codec.Usage, error) {
	return callJSON[codec.Usage](c, codec.TypeUsage, request, c.timeout)
}
