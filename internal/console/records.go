package console

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/echolog/echolog/client"
)

const (
	// eventInterval is how often a stream tells of its progress.
	eventInterval  = 250 * time.Millisecond
	maxNeedleBytes = 64 << 10
)

// recordQuery asks for one page of a topic's records.
type recordQuery struct {
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
	// From is a position to read forwards from. Without it, the newest records come first.
	From string `json:"from"`
	// Key, unless null, is what a record's key must equal.
	Key []byte `json:"key"`
	// Text is what its key, its value or a header must contain, in any case.
	Text        string `json:"text"`
	Uncommitted bool   `json:"uncommitted"`
	// Follow goes on with new records, after the newest page.
	Follow bool `json:"follow"`
	// Cursor is the Next of the page before.
	Cursor map[int32]exact `json:"cursor"`
}

// event is one line of a stream.
type event struct {
	// Records replace those that the page shows. Null leaves them.
	Records []recordRow `json:"records"`
	// Read and ReadBytes count the records that were looked at.
	Read      int64 `json:"read"`
	ReadBytes int64 `json:"readBytes"`
	// Share is the part of the offsets in question that the stream is through with.
	Share     float64 `json:"share"`
	Following bool    `json:"following"`
	// Behind counts the offsets that following has yet to search.
	Behind exact `json:"behind"`
	// Offline counts the partitions that are left out, since their leader does not answer.
	Offline int `json:"offline"`
	// End is set on the last event: "complete", "full" for a full page, or "time" for the time limit.
	End string `json:"end,omitempty"`
	// Next has, for each partition with more to read, the offset where the next page takes over.
	Next  map[int32]exact `json:"next,omitempty"`
	Error *problem        `json:"error,omitempty"`
}

// filter decides which records a page has.
type filter struct{ key, lowerText []byte }

func (f filter) passesAll() bool { return f.key == nil && len(f.lowerText) == 0 }

func (f filter) passes(r *client.Record) bool {
	if f.key != nil && (r.Key == nil || !bytes.Equal(r.Key, f.key)) {
		return false
	}
	inHeader := func(h client.Header) bool { return f.hasText(h.Key) || f.hasText(h.Value) }
	return len(f.lowerText) == 0 || f.hasText(r.Value) || f.hasText(r.Key) || slices.ContainsFunc(r.Headers, inHeader)
}

func (f filter) hasText(content []byte) bool {
	return bytes.Contains(bytes.ToLower(content), f.lowerText)
}

// streamRecords answers with lines of JSON. A browser cancels it by closing the connection.
func (c *console) streamRecords(w http.ResponseWriter, r *http.Request) {
	query, err := readJSON[recordQuery](r)
	if err == nil && len(query.Key)+len(query.Text) > maxNeedleBytes {
		err = refusef(http.StatusBadRequest, "the key and the text to find have more than %d KiB; give less", maxNeedleBytes>>10)
	} else if err == nil && query.Follow && (query.From != "" || query.Cursor != nil) {
		err = refusef(http.StatusBadRequest, "following begins at the newest records; give no position")
	}
	if err != nil {
		fail(w, err)
		return
	}
	s, err := c.newScan(r.Context(), query)
	if err != nil {
		fail(w, err)
		return
	}
	defer s.consumer.Close()

	w.Header().Set("Content-Type", "application/x-ndjson")
	socket, encoder := http.NewResponseController(w), json.NewEncoder(w)
	s.emit = func(e event) error {
		_ = socket.SetWriteDeadline(time.Now().Add(socketTimeout)) // A closed socket fails the write too.
		if err := encoder.Encode(e); err != nil {
			return err
		}
		return socket.Flush()
	}
	if query.Follow {
		err = s.follow(r.Context())
	} else {
		err = s.page(r.Context(), scanTime)
	}
	if err != nil {
		_ = s.emit(event{End: "error", Error: problemOf(err)})
	}
}

// newScan finds the offsets that a query concerns in each partition.
func (c *console) newScan(ctx context.Context, query recordQuery) (*scan, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	topic, err := c.Client.DescribeTopic(ctx, query.Topic)
	if err != nil {
		return nil, err
	}
	partitions, err := selectPartitions(topic, query.Partition)
	if err != nil {
		return nil, err
	}
	s := &scan{query: query, filter: filter{query.Key, bytes.ToLower([]byte(query.Text))}, spans: map[int32]*span{}, best: best{backwards: query.From == ""}}
	for _, p := range partitions {
		end := p.StableOffset
		if query.Uncommitted {
			end = p.HighWatermark
		}
		if p.Err != nil {
			s.offline, err = append(s.offline, p.Partition), p.Err
		} else {
			s.spans[p.Partition] = &span{partition: p.Partition, from: p.StartOffset, until: end, end: end}
		}
	}
	if len(s.spans) == 0 {
		return nil, err
	}
	if err := c.narrow(ctx, s); err != nil {
		return nil, err
	}
	s.consumer, err = c.Client.NewConsumer(client.ConsumerConfig{Uncommitted: query.Uncommitted, OutOfRange: client.OutOfRangeNearest, BufferBytes: 4 << 20})
	return s, err
}

// narrow applies the query's cursor, or else its position.
func (c *console) narrow(ctx context.Context, s *scan) error {
	if s.query.Cursor != nil {
		for index, span := range s.spans {
			switch at, more := s.query.Cursor[index]; {
			case !more:
				span.from = span.until
			case s.best.backwards:
				span.until = min(span.until, int64(at))
			default:
				span.from = max(span.from, int64(at))
			}
		}
		return nil
	}
	if s.best.backwards {
		return nil
	}
	from, err := parsePosition(s.query.From)
	if err != nil {
		return err
	}
	if s.query.Uncommitted {
		from = from.Uncommitted()
	}
	positions := make(map[client.TopicPartition]client.Position, len(s.spans))
	for index := range s.spans {
		positions[s.named(index)] = from
	}
	offsets, err := c.Client.Offsets(ctx, positions)
	for partition, offset := range offsets {
		span := s.spans[partition.Partition]
		span.from = max(span.from, offset)
	}
	return err
}
