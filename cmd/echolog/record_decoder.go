package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/internal/position"
)

// maxJSONBytes is the longest line that can hold a record: any byte may be
// written as \u0000, and the other fields need a little room.
func maxJSONBytes(recordBytes int) int { return len(`\u0000`)*recordBytes + 4<<10 }

// trimJSONLine drops a byte order mark, which cat can leave on any line, and white space.
func trimJSONLine(line []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark)))
}

// decodedRecord has allPartitions if its line names no partition.
type decodedRecord struct {
	client.Record
	namesTopic bool
}

// recordDecoder reads what recordEncoder writes, without allocating. It refuses
// all that could silently change a record: unknown and repeated fields, and text
// that is not UTF-8, which encoding/json would replace.
type recordDecoder struct {
	line   bytes.Buffer
	tokens jsontext.Decoder
	// texts backs the record's keys and values.
	texts  []byte
	record decodedRecord

	// Neighbouring records mostly share their timestamp.
	timestampText []byte
	timestamp     time.Time
}

// decode returns a record that is valid until the next call. It has the time
// now if the line has no timestamp.
func (d *recordDecoder) decode(line []byte, now time.Time) (*decodedRecord, error) {
	if isUTF16(line) {
		return nil, errUTF16
	}
	d.line = *bytes.NewBuffer(line)
	d.tokens.Reset(&d.line)
	// Unquoting never lengthens text, so texts does not move while it is filled.
	d.texts = slices.Grow(d.texts[:0], len(line)+1)
	d.record = decodedRecord{Record: client.Record{Partition: allPartitions, Timestamp: now, Headers: d.record.Headers[:0]}}

	var err error
	d.record.Key, d.record.Value, err = d.readObject(false)
	if err == nil && d.tokens.InputOffset() < int64(len(line)) {
		err = errTextFollows
	}
	if err != nil {
		return nil, explainJSONError(err)
	}
	return &d.record, nil
}

func explainJSONError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("malformed JSON: the line ends inside its object; give one whole object per line, as jq -c prints them")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("malformed JSON at byte %d: %.200v", syntax.ByteOffset+1, syntax.Err)
	}
	return err
}

// readObject reads a record or one of its headers, which share four fields.
func (d *recordDecoder) readObject(isHeader bool) (key, value []byte, err error) {
	if token, err := d.tokens.ReadToken(); err != nil {
		return nil, nil, err
	} else if token.Kind() != '{' && isHeader {
		return nil, nil, errHeadersForm
	} else if token.Kind() != '{' {
		return nil, nil, errors.New(`expected one JSON object per line, such as {"key":"k","value":"v"}`)
	}
	var keyEncoding, valueEncoding []byte
	var keyIsJSON, valueIsJSON bool
	for d.tokens.PeekKind() != '}' {
		name, err := d.readText("a field's name")
		if err != nil {
			return nil, nil, err
		}
		switch string(name) {
		case "key":
			key, keyIsJSON, err = d.readContent()
		case "value":
			value, valueIsJSON, err = d.readContent()
		case "key_encoding":
			keyEncoding, err = d.readText(`"key_encoding"`)
		case "value_encoding":
			valueEncoding, err = d.readText(`"value_encoding"`)
		default:
			if isHeader {
				return nil, nil, errHeadersForm
			}
			err = d.readRecordField(name)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if _, err = d.tokens.ReadToken(); err != nil {
		return nil, nil, err
	}
	if keyIsJSON && keyEncoding != nil || valueIsJSON && valueEncoding != nil {
		return nil, nil, errors.New("a key or value with an encoding must be a string in quotes")
	}
	if key, err = decodeText("key", key, keyEncoding); err != nil {
		return nil, nil, err
	}
	value, err = decodeText("value", value, valueEncoding)
	return key, value, err
}

func (d *recordDecoder) readRecordField(name []byte) error {
	switch string(name) {
	case "topic":
		topic, err := d.readText(`"topic"`)
		d.record.namesTopic = len(topic) > 0
		return err
	case "offset":
		return d.tokens.SkipValue() // The broker assigns it.
	case "partition":
		return d.readPartition()
	case "timestamp":
		return d.readTimestamp()
	case "headers":
		return d.readHeaders()
	}
	return fmt.Errorf("unknown field %.64q; a record has key, value, headers, timestamp and partition, in lower case. To send each line as it is, leave out --json; --key-field then takes its key from a field", name)
}

// readContent is readText for a key or value, which may also be any other JSON, and is then that text.
func (d *recordDecoder) readContent() (content []byte, isJSON bool, err error) {
	if kind := d.tokens.PeekKind(); kind == '"' || kind == 'n' {
		content, err = d.readText("")
		return content, false, err
	}
	raw, err := d.tokens.ReadValue()
	start := len(d.texts)
	d.texts = append(d.texts, raw...)
	return d.texts[start:len(d.texts):len(d.texts)], true, err
}

// readText returns a string's content, and nil for null.
func (d *recordDecoder) readText(what string) ([]byte, error) {
	raw, err := d.tokens.ReadValue()
	if err != nil || raw.Kind() == 'n' {
		return nil, err
	}
	if raw.Kind() != '"' {
		return nil, fmt.Errorf("%s is %.40s and must be a string in quotes, or null", what, []byte(raw))
	}
	start := len(d.texts)
	d.texts, err = jsontext.AppendUnquote(d.texts, raw)
	return d.texts[start:len(d.texts):len(d.texts)], err
}

func decodeText(name string, text, encoding []byte) ([]byte, error) {
	if encoding == nil || text == nil {
		return text, nil
	}
	if string(encoding) != base64Encoding {
		return nil, fmt.Errorf(`"%s_encoding" is %.40q; give %q, or leave it out for plain text`, name, encoding, base64Encoding)
	}
	// In place: the decoder's writes trail its reads.
	decoded, err := base64.StdEncoding.AppendDecode(text[:0], text)
	if err != nil {
		return nil, fmt.Errorf("%q is not base64: %w", name, err)
	}
	return decoded, nil
}

func (d *recordDecoder) readPartition() error {
	raw, err := d.tokens.ReadValue()
	if err != nil || raw.Kind() == 'n' {
		return err
	}
	// JSON has one kind of number, and some writers spell 2 as 2.0.
	partition, err := strconv.ParseFloat(string(raw), 64)
	if err != nil || partition < 0 || partition > math.MaxInt32 || partition != math.Trunc(partition) {
		return fmt.Errorf(`"partition" is %.40s and must be a whole number from 0 up, without quotes`, []byte(raw))
	}
	d.record.Partition = int32(partition)
	return nil
}

func (d *recordDecoder) readTimestamp() error {
	text, err := d.readText(`"timestamp", an RFC 3339 time,`)
	if err != nil || text == nil {
		return err
	}
	if len(text) == 0 || !bytes.Equal(text, d.timestampText) {
		timestamp, err := position.ParseTime(string(text))
		if err != nil {
			return fmt.Errorf(`"timestamp" is %.40q and must be an RFC 3339 time with its zone, such as 2026-01-31T09:00:00Z`, text)
		}
		if timestamp.IsZero() {
			timestamp = timestamp.Add(time.Nanosecond) // The same millisecond, which a producer will not take for "now".
		}
		d.timestamp, d.timestampText = timestamp, append(d.timestampText[:0], text...)
	}
	d.record.Timestamp = d.timestamp
	return nil
}

var errHeadersForm = errors.New(`"headers" must be a list such as [{"key":"k","value":"v"}], with a key in each`)

func (d *recordDecoder) readHeaders() error {
	token, err := d.tokens.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	if token.Kind() != '[' {
		return errHeadersForm
	}
	for d.tokens.PeekKind() != ']' {
		key, value, err := d.readObject(true)
		if err != nil {
			return err
		}
		if key == nil {
			return errHeadersForm
		}
		d.record.Headers = append(d.record.Headers, client.Header{Key: key, Value: value})
	}
	_, err = d.tokens.ReadToken()
	return err
}
