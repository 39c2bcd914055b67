package session

import "github.com/echolog/echolog/codec"

// Fetch reads committed batches, and waits as the request says for enough of them.
// They are valid until Release, or until the call fetches again.
func (c *Call) Fetch(request codec.FetchRequest) (partitions []codec.Fetched, err error) {
	if err := checkCount(len(request.Partitions), "partitions"); err != nil {
		return nil, err
	}
	c.Release()
	partitions, c.releaseFetched = c.core.config.Broker.FetchWithin(c.ctx, c.replies, request)
	return partitions, nil
}
