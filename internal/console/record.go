package console

import (
	"bytes"
	"context"
	"net/http"
	"strconv"

	"github.com/echolog/echolog/client"
)

const (
	// rowBytes is how much of a key or value a row has, and detailBytes how much an open record has.
	rowBytes    = 512
	detailBytes = 256 << 10
	// An open record has so many of its headers, with so much of each key and value.
	maxHeaders  = 100
	headerBytes = 4 << 10
)

// field is the start of a key or a value. Only the page interprets bytes, so they travel as base64.
type field struct {
	Bytes []byte `json:"bytes"`
	Size  int    `json:"size"`
}

// newField copies, and is nil for null.
func newField(all []byte, limitBytes int) *field {
	if all == nil {
		return nil
	}
	return &field{bytes.Clone(all[:min(len(all), limitBytes)]), len(all)}
}

type recordRow struct {
	Partition   int32  `json:"partition"`
	Offset      exact  `json:"offset"`
	TimeMillis  exact  `json:"time"`
	Key         *field `json:"key"`
	Value       *field `json:"value"`
	HeaderCount int    `json:"headerCount"`
}

func newRecordRow(r *client.Record, limitBytes int) recordRow {
	return recordRow{r.Partition, exact(r.Offset), exact(r.Timestamp.UnixMilli()), newField(r.Key, limitBytes), newField(r.Value, limitBytes), len(r.Headers)}
}

type headerView struct {
	Key   *field `json:"key"`
	Value *field `json:"value"`
}

type recordView struct {
	recordRow
	Headers []headerView `json:"headers"`
}

func (c *console) showRecord(r *http.Request) (recordView, error) {
	record, err := c.readRecord(r.Context(), r)
	if err != nil {
		return recordView{}, err
	}
	view := recordView{newRecordRow(record, detailBytes), []headerView{}}
	for _, header := range record.Headers[:min(len(record.Headers), maxHeaders)] {
		view.Headers = append(view.Headers, headerView{newField(header.Key, headerBytes), newField(header.Value, headerBytes)})
	}
	return view, nil
}

// download sends the whole of a key or value, as a file that no browser will render.
func (c *console) download(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	record, err := c.readRecord(ctx, r)
	if err != nil {
		fail(w, err)
		return
	}
	content := record.Value
	if r.URL.Query().Get("field") == "key" {
		content = record.Key
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
	_, _ = w.Write(content)
}

// readRecord finds the record that a query names, whatever became of its transaction.
func (c *console) readRecord(ctx context.Context, r *http.Request) (*client.Record, error) {
	query := r.URL.Query()
	index, badPartition := strconv.ParseUint(query.Get("partition"), 10, 31)
	var offset exact
	if badPartition != nil || offset.UnmarshalText([]byte(query.Get("offset"))) != nil {
		return nil, refusef(http.StatusBadRequest, "a record is named by its partition and its offset, which are numbers from 0")
	}
	consumer, err := c.Client.NewConsumer(client.ConsumerConfig{Uncommitted: true, OutOfRange: client.OutOfRangeEnd, FetchBytes: 1, BufferBytes: 1})
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	partition := client.TopicPartition{Topic: query.Get("topic"), Partition: int32(index)}
	if err := consumer.Assign(ctx, map[client.TopicPartition]client.Position{partition: client.AtOffset(int64(offset))}); err != nil {
		return nil, err
	}
	for {
		records, err := consumer.Poll(ctx, 1)
		if err != nil {
			return nil, err
		}
		if len(records) > 0 && records[0].Offset == int64(offset) {
			return &records[0], nil
		}
		if at, _ := consumer.Progress(partition); at.Offset != int64(offset) || at.HighWatermark >= 0 && at.HighWatermark <= at.Offset {
			return nil, refusef(http.StatusNotFound, "%s has no record at offset %d; retention or compaction may have removed it", partitionName(partition), offset)
		}
	}
}
