package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

// printable escapes whatever a terminal would act on rather than show.
func printable(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && r != utf8.RuneError {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// isClosedPipe reports that the reader of stdout has all it wants, as head does.
// A socket's EPIPE is no PathError.
func isClosedPipe(err error) bool {
	return errors.As(err, new(*os.PathError)) && slices.ContainsFunc(closedPipeErrors, func(closed error) bool { return errors.Is(err, closed) })
}

// notef writes one line for the user to stderr.
func notef(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), printable(fmt.Sprintf(format, args...)))
}

// table aligns rows in columns. An empty row starts a new set of columns.
type table struct{ out *tabwriter.Writer }

func newTable(out io.Writer) table {
	const gap = 2
	return table{tabwriter.NewWriter(out, 0, 0, gap, ' ', 0)}
}

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.out, strings.Join(texts, "\t"))
}

// listing prints what a command lists or describes, as a table or as JSON.
type listing struct{ asJSON bool }

func addJSONFlag(cmd *cobra.Command) *listing {
	l := new(listing)
	cmd.Flags().BoolVar(&l.asJSON, "json", false, "print JSON")
	return l
}

func (l *listing) print(cmd *cobra.Command, view interface{ fill(table) }) error {
	if l.asJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(view)
	}
	rows := newTable(cmd.OutOrStdout())
	view.fill(rows)
	return rows.out.Flush()
}

// absent fills a cell that has no value.
const absent = "-"

// formatKnown shows a number for which -1 means unknown or none.
func formatKnown[Number int32 | int64](number Number) string {
	if number < 0 {
		return absent
	}
	return strconv.FormatInt(int64(number), 10)
}

func formatBytes(bytes int64) string {
	if bytes < 0 {
		return absent
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(bytes)), " ", "")
}

func formatList[Item any](items []Item) string {
	if len(items) == 0 {
		return absent
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ",")
}

func formatCount[Number int | int32 | int64](count Number, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// orEmpty keeps a list from becoming null in JSON.
func orEmpty[Item any](items []Item) []Item {
	if items == nil {
		return []Item{}
	}
	return items
}
