package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/echolog/echolog/client"
)

const formatHelp = `In a --format, %k is the key, %s or %v the value, %t the topic, %p the partition,
%o the offset, %d the time, %T the time in milliseconds, %h the headers, and
%K and %S the sizes of key and value, which are -1 for null. \t, \n, \r, \0, \\
and %% are single characters. A \n is added unless it ends with \n or \0.`

// recordFormat is the value of --format. Its verbs are kcat's.
type recordFormat struct {
	text  string
	parts []formatPart
}

// formatPart is a verb, or else literal text.
type formatPart struct {
	verb    byte
	literal string
}

func (f *recordFormat) Type() string   { return "FORMAT" }
func (f *recordFormat) String() string { return f.text }

func (f *recordFormat) Set(text string) error {
	escapes := map[string]string{`\t`: "\t", `\n`: "\n", `\r`: "\r", `\0`: "\x00", `\\`: `\`, "%%": "%"}
	var parts []formatPart
	for rest := text; rest != ""; {
		plain := strings.IndexAny(rest, `%\`)
		if plain < 0 {
			plain = len(rest)
		}
		if plain > 0 {
			parts, rest = append(parts, formatPart{literal: rest[:plain]}), rest[plain:]
			continue
		}
		token := rest[:min(len(rest), 2)]
		if rest = rest[len(token):]; escapes[token] != "" {
			parts = append(parts, formatPart{literal: escapes[token]})
		} else if len(token) == 2 && token[0] == '%' && strings.ContainsAny(token[1:], "ksvtpodThKS") {
			parts = append(parts, formatPart{verb: token[1]})
		} else {
			return fmt.Errorf(`%#q means nothing; use %%k, %%s, %%t, %%p, %%o, %%d, %%T, %%h, %%K, %%S, \t or \n, and write %%%% or \\ for those characters`, token)
		}
	}
	if len(parts) == 0 {
		return errors.New(`a format cannot be empty; give one such as '%o %k=%s'`)
	}
	if last := parts[len(parts)-1].literal; !strings.HasSuffix(last, "\n") && last != "\x00" {
		parts = append(parts, formatPart{literal: "\n"})
	}
	*f = recordFormat{text: text, parts: parts}
	return nil
}

func (f *recordFormat) append(dst []byte, record *client.Record) []byte {
	for _, part := range f.parts {
		switch part.verb {
		case 'k':
			dst = append(dst, record.Key...)
		case 's', 'v':
			dst = append(dst, record.Value...)
		case 't':
			dst = append(dst, record.Topic...)
		case 'p':
			dst = strconv.AppendInt(dst, int64(record.Partition), 10)
		case 'o':
			dst = strconv.AppendInt(dst, record.Offset, 10)
		case 'd':
			dst = record.Timestamp.UTC().AppendFormat(dst, timestampLayout)
		case 'T':
			dst = strconv.AppendInt(dst, record.Timestamp.UnixMilli(), 10)
		case 'h':
			dst = appendHeaders(dst, record.Headers)
		case 'K':
			dst = appendSize(dst, record.Key)
		case 'S':
			dst = appendSize(dst, record.Value)
		default:
			dst = append(dst, part.literal...)
		}
	}
	return dst
}

func appendHeaders(dst []byte, headers []client.Header) []byte {
	for i, header := range headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, header.Key...), '='), header.Value...)
	}
	return dst
}

func appendSize(dst, content []byte) []byte {
	if content == nil {
		return append(dst, "-1"...)
	}
	return strconv.AppendInt(dst, int64(len(content)), 10)
}
