package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// maxRows bounds a reply, and so the page's DOM, however large the cluster is.
const maxRows = 50

// sparkPoints is how much history a row of a listing has.
const sparkPoints = 30

// listing is one page of a table.
type listing[Row any] struct {
	Rows []Row `json:"rows"`
	// Skipped rows come before these. Total counts all that pass the filter.
	Skipped int `json:"skipped"`
	Total   int `json:"total"`
	Size    int `json:"size"`
}

// orders are the ways to sort a table, by the name of a column.
type orders[Row any] map[string]func(a, b Row) int

func by[Row any, Key cmp.Ordered](key func(Row) Key) func(a, b Row) int {
	return func(a, b Row) int { return cmp.Compare(key(a), key(b)) }
}

// list applies a query's filter, sort (with "-" for descending), page and size. These come
// from links that people share, so one that makes no sense, or no longer does, is ignored.
func list[Row any](all []Row, query url.Values, text func(Row) string, sorts orders[Row]) listing[Row] {
	filter := strings.ToLower(strings.TrimSpace(query.Get("filter")))
	rows := make([]Row, 0, len(all))
	for _, row := range all {
		if filter == "" || strings.Contains(strings.ToLower(text(row)), filter) {
			rows = append(rows, row)
		}
	}
	column, descending := strings.CutPrefix(query.Get("sort"), "-")
	if compare := sorts[column]; compare != nil && descending {
		slices.SortStableFunc(rows, func(a, b Row) int { return compare(b, a) })
	} else if compare != nil {
		slices.SortStableFunc(rows, compare)
	}
	size, _ := strconv.Atoi(query.Get("size"))
	if size < 1 || size > maxRows {
		size = maxRows
	}
	page, _ := strconv.Atoi(query.Get("page"))
	skipped := min(max(page, 1)-1, max(len(rows)-1, 0)/size) * size
	return listing[Row]{Rows: rows[skipped:min(skipped+size, len(rows))], Skipped: skipped, Total: len(rows), Size: size}
}
