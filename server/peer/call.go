package peer

import (
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
)

// The calls below wait for their reply. An error with a code is the other
// broker's answer; after any other, the outcome is unknown and the Conn is of no more use.

// Report gives the controller the watermarks of this broker's leaders.
func (c *Conn) Report(reports []codec.Report) ([]codec.Confirmation, error) {
	body, err := c.call(codec.AppendReports(c.begin(codec.TypeReport), reports), c.timeout)
	if err != nil {
		return nil, err
	}
	return codec.ParseConfirmations(body)
}

// Probe asks where logs stand. It waits for as long as the connection lasts.
func (c *Conn) Probe(probes []codec.Probe) ([]codec.ProbeResult, error) {
	return callJSON[[]codec.ProbeResult](c, codec.TypeProbe, probes, 0)
}

// Control takes a request to the controller. It waits for as long as the connection lasts.
func (c *Conn) Control(request codec.ControlRequest) (codec.ControlReply, error) {
	return callJSON[codec.ControlReply](c, codec.TypeControl, request, 0)
}

// call sends a frame and returns its reply after the status.
func (c *Conn) call(frame []byte, timeout time.Duration) ([]byte, error) {
	if err := c.send(frame); err != nil {
		return nil, err
	}
	_, body, err := c.read(maxRequestBytes, timeout)
	if err != nil {
		// %v: the code of a frame that cannot be read is not the other broker's answer.
		return nil, fmt.Errorf("read a reply: %v", err)
	}
	return codec.ParseStatus(body)
}

func callJSON[Reply, Request any](c *Conn, kind codec.Type, request Request, timeout time.Duration) (reply Reply, err error) {
	body, err := c.call(codec.AppendJSON(c.begin(kind), request), timeout)
	if err != nil {
		return reply, err
	}
	return codec.ParseJSON[Reply](body)
}
