package kafka

import "github.com/echolog/echolog/codec"

// Compaction leaves emptied batches, which have offsets and no record. They tell a
// client that it is at the end of a log. But two clients cannot read them:
//
//   - kafka-python 2.0 sends Fetch 4, and crashes on a partition that has batches and no record.
//   - kafka-go 0.4 sends Fetch 10. It panics at a few in a row, and goes back to
//     offset 1 after a reply that has nothing else.
//
// A marker has a record, and so reaches every version: a committed reader needs it to end an aborted range.
const firstFetchWithEmptied = 11

// fetchBatches leaves the emptied batches out for the versions before that. Where
// nothing else was read, it reads on behind them, and waits there.
func (c *call) fetchBatches(query codec.FetchRequest) ([]codec.Fetched, error) {
	for {
		fetched, err := c.Fetch(query)
		if err != nil || c.header.version >= firstFetchWithEmptied {
			return fetched, err
		}
		again := false
		for i := range fetched {
			kept, afterEmptied := withoutEmptied(fetched[i].Batches)
			if fetched[i].Batches = kept; len(kept) == 0 && afterEmptied != codec.NoOffset {
				query.Partitions[i].Offset, again = afterEmptied, true
			}
		}
		if !again {
			return fetched, nil
		}
	}
}

// withoutEmptied cuts pieces around their emptied batches, and returns the offset
// that follows the last of those, or NoOffset. It changes and copies no batch.
func withoutEmptied(pieces [][]byte) (kept [][]byte, afterEmptied int64) {
	kept, afterEmptied = pieces, codec.NoOffset
	for i, piece := range pieces {
		// run is the part of the piece since the last emptied batch.
		run := piece
		for batch, rest, err := codec.NextBatch(piece); err == nil; batch, rest, err = codec.NextBatch(rest) {
			if batch.RecordCount() == 0 {
				if afterEmptied == codec.NoOffset {
					kept = pieces[:i:i]
				}
				kept = appendPiece(kept, run[:len(run)-len(batch)-len(rest)])
				run, afterEmptied = rest, batch.NextOffset()
			}
			if len(rest) == 0 {
				break
			}
		}
		if afterEmptied != codec.NoOffset {
			kept = appendPiece(kept, run)
		}
	}
	return kept, afterEmptied
}

func appendPiece(pieces [][]byte, piece []byte) [][]byte {
	if len(piece) == 0 {
		return pieces
	}
	return append(pieces, piece)
}
