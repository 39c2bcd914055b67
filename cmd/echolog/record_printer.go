package main

import (
	"io"

	"github.com/echolog/echolog/client"
)

// writeBytes is how much output gathers before it is written: one pipe's worth.
const writeBytes = 64 << 10

// recordPrinter writes one line for each record. Unlike a bufio.Writer it writes
// only whole lines, so that consumers may append to one file.
type recordPrinter struct {
	out       io.Writer
	separator []byte
	asJSON    bool
	format    recordFormat

	encoder recordEncoder
	pending []byte
}

func (p *recordPrinter) print(record *client.Record) error {
	switch {
	case p.format.parts != nil:
		p.pending = p.format.append(p.pending, record)
	case p.asJSON:
		p.pending = p.encoder.append(p.pending, record)
	case p.separator != nil && record.Key != nil:
		p.pending = append(append(append(p.pending, record.Key...), p.separator...), record.Value...)
	default:
		p.pending = append(p.pending, record.Value...)
	}
	if p.format.parts == nil {
		p.pending = append(p.pending, '\n')
	}
	if len(p.pending) < writeBytes {
		return nil
	}
	return p.flush()
}

func (p *recordPrinter) flush() error {
	if len(p.pending) == 0 {
		return nil
	}
	_, err := p.out.Write(p.pending)
	p.pending = p.pending[:0]
	return err
}
