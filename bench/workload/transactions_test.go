package workload

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/perf"
)

func TestOnlyAWholeCommittedTransactionCounts(t *testing.T) {
	load := transactionLoad{pool: perf.RandomPool(kibibyte)}
	number, committed := load.next()
	_, open := load.next()
	for name, c := range map[string]struct {
		read    [][]byte
		records int64
		fault   string
	}{
		"whole":             {read: committed, records: transactionRecords},
		"torn":              {read: committed[1:], fault: "have not been read"},
		"repeated in part":  {read: append([][]byte{committed[1]}, committed[1:]...), fault: "was written as"},
		"repeated after it": {read: append(committed[:transactionRecords:transactionRecords], committed[0]), records: transactionRecords, fault: "already read"},
		"not committed":     {read: open, fault: "open, aborted"},
		"a marker":          {read: [][]byte{make([]byte, 6)}, fault: "nobody wrote"},
	} {
		t.Run(name, func(t *testing.T) {
			book := commitBook{meter: perf.NewMeter(), unread: make(map[uint64]*commit)}
			book.committing(number, committed)
			for _, value := range c.read {
				book.read(value)
			}
			require.Equal(t, c.records, book.meter.Result().Records)
			if err := errors.Join(book.allRead(), book.fault); c.fault == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.fault)
			}
		})
	}
}
