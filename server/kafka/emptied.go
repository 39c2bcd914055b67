package kafka

import "github.com/echolog/echolog/codec"

// kafkaPythonFetchVersion is the one that kafka-python 2.0 always sends.
const kafkaPythonFetchVersion = 4

// fetchBatches keeps from kafka-python the emptied batches in which a compacted
// log may end: it crashes on a partition that has batches and no record. The
// other clients need them, to learn that they are at the end.
func (c *call) fetchBatches(query codec.FetchRequest) ([]codec.Fetched, error) {
	for {
		fetched, err := c.Fetch(query)
		if err != nil || c.header.version != kafkaPythonFetchVersion {
			return fetched, err
		}
		again := false
		for i := range fetched {
			if next, emptied := onlyEmptiedBatches(fetched[i].Batches); emptied {
				query.Partitions[i].Offset, again = next, true
			}
		}
		if !again {
			return fetched, nil
		}
	}
}

func onlyEmptiedBatches(pieces [][]byte) (nextOffset int64, emptied bool) {
	for _, piece := range pieces {
		for len(piece) > 0 {
			batch, rest, err := codec.NextBatch(piece)
			if err != nil || batch.RecordCount() > 0 {
				return 0, false
			}
			nextOffset, emptied, piece = batch.NextOffset(), true, rest
		}
	}
	return nextOffset, emptied
}
