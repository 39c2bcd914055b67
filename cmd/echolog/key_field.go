package main

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// keyFinder takes a record's key from a field of its value, which is a JSON object.
type keyFinder struct {
	// path is a field's name, or the names of nested fields joined by dots.
	path string

	value  bytes.Buffer
	tokens jsontext.Decoder
	name   []byte
	key    []byte
	// matches counts the fields at path. There can be two if names have dots in them.
	matches int
	isNull  bool
}

// find returns a string's content, nil for null, and else the field's JSON without spaces. That is valid until the next call.
func (f *keyFinder) find(value []byte) ([]byte, error) {
	if isUTF16(value) {
		return nil, errUTF16
	}
	f.value, f.matches = *bytes.NewBuffer(value), 0
	f.tokens.Reset(&f.value)
	if f.tokens.PeekKind() != '{' {
		return nil, fmt.Errorf(`--key-field needs a JSON object, such as {%q:1}, and this is %.40q`, f.path, value)
	}
	switch err := f.search(f.path); {
	case err != nil:
		return nil, explainJSONError(err)
	case len(bytes.TrimSpace(value[f.tokens.InputOffset():])) > 0:
		return nil, errTextFollows
	case f.matches == 0:
		return nil, fmt.Errorf("the object has no field %q; check its case, and give null for a record with no key", f.path)
	case f.matches > 1:
		return nil, errors.New("the object has both a nested field and one with dots in its name that --key-field could mean; remove one")
	case f.isNull:
		return nil, nil
	}
	return f.key, nil
}

// search reads all of an object, so that a line which is cut short is not stored.
func (f *keyFinder) search(path string) error {
	if _, err := f.tokens.ReadToken(); err != nil {
		return err
	}
	for f.tokens.PeekKind() != '}' {
		raw, err := f.tokens.ReadValue()
		if err == nil {
			f.name, err = jsontext.AppendUnquote(f.name[:0], raw)
		}
		if err != nil {
			return err
		}
		rest, onPath := "", len(f.name) <= len(path) && path[:len(f.name)] == string(f.name)
		if onPath {
			rest = path[len(f.name):]
		}
		switch inner, nested := strings.CutPrefix(rest, "."); {
		case onPath && rest == "":
			err = f.takeKey()
		case nested && f.tokens.PeekKind() == '{':
			err = f.search(inner)
		default:
			err = f.tokens.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	_, err := f.tokens.ReadToken()
	return err
}

func (f *keyFinder) takeKey() error {
	raw, err := f.tokens.ReadValue()
	if err != nil {
		return err
	}
	f.matches++
	if f.key == nil {
		f.key = []byte{} // An empty key is not a null one.
	}
	if f.isNull = raw.Kind() == 'n'; raw.Kind() == '"' {
		f.key, err = jsontext.AppendUnquote(f.key[:0], raw)
		return err
	}
	f.key = append(f.key[:0], raw...)
	return (*jsontext.Value)(&f.key).Compact()
}
