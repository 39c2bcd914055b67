package peer

import (
	"context"
	"fmt"
	"time"

	"github.com/echolog/echolog/codec"
)

// rangeTimeout leaves the other replica time to survey a segment that it finds damaged too.
const rangeTimeout = 30 * time.Second

// CopyRange asks for batches that this broker has lost. They last until the next call.
func (c *Conn) CopyRange(query codec.RangeQuery) (codec.RangeCopy, error) {
	if err := c.send(codec.AppendJSON(c.begin(codec.TypeRange), query)); err != nil {
		return codec.RangeCopy{}, err
	}
	_, body, err := c.read(codec.MaxFrameBytes, rangeTimeout)
	if err != nil {
		return codec.RangeCopy{}, fmt.Errorf("read a reply: %v", err)
	}
	if body, err = codec.ParseStatus(body); err != nil {
		return codec.RangeCopy{}, err
	}
	return codec.ParseRangeCopy(body)
}

func serveRange(c *Conn, body []byte, handle func(context.Context, codec.RangeQuery) (codec.RangeCopy, error)) error {
	var copied codec.RangeCopy
	query, err := codec.ParseJSON[codec.RangeQuery](body)
	if err == nil {
		copied, err = handle(c.ctx, query)
	}
	return c.send(copied.Append(c.beginReply(codec.TypeRange, err)))
}
