package decode

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func fixed[T int8 | int16 | int32 | int64](model *bytes.Reader) (int64, bool) {
	var value T
	err := binary.Read(model, binary.BigEndian, &value)
	return int64(value), err == nil
}

// FuzzReader runs a sequence of reads beside the standard library's readers.
func FuzzReader(f *testing.F) {
	all := []byte{0, 1, 2, 3, 4, 5, 6, 7, 8}
	f.Add(all, bytes.Repeat([]byte{2}, 30))
	for op := range all {
		for _, data := range [][]byte{nil, {0x80}, {0xff, 0xff, 0xff, 0xff, 0x0f, 1}, {0x80, 0x80, 0x80, 0x80, 0x10}, bytes.Repeat([]byte{0xff}, 11), {9, 1, 2, 3}} {
			f.Add(all[op:], data)
		}
	}
	f.Fuzz(func(t *testing.T, ops, data []byte) {
		r, model := NewReader(data), bytes.NewReader(data)
		for _, op := range ops {
			var got, want int64
			var ok bool
			switch int(op) % len(all) {
			case 0:
				got = int64(r.Int8())
				want, ok = fixed[int8](model)
			case 1:
				got = int64(r.Int16())
				want, ok = fixed[int16](model)
			case 2:
				got = int64(r.Int32())
				want, ok = fixed[int32](model)
			case 3:
				got = r.Int64()
				want, ok = fixed[int64](model)
			case 4:
				value, err := binary.ReadVarint(model)
				got, want, ok = r.Varint(), value, err == nil
			case 5:
				value, err := binary.ReadVarint(model)
				got, want, ok = int64(r.Varint32()), value, err == nil && value >= math.MinInt32 && value <= math.MaxInt32
			case 6:
				before := model.Len()
				value, err := binary.ReadUvarint(model)
				got, want, ok = int64(r.Uvarint32()), int64(value), err == nil && value <= math.MaxInt32 && before-model.Len() <= 5
			case 7:
				got = int64(r.Count(int64(r.Int8()), 3))
				want, ok = fixed[int8](model)
				ok = ok && want >= 0 && 3*want <= int64(model.Len())
			case 8:
				field := r.Take(int(r.Int8()))
				got = int64(cap(field))
				want, ok = fixed[int8](model)
				if ok = ok && want >= 0 && want <= int64(model.Len()); ok {
					expected, _ := io.ReadAll(io.LimitReader(model, want))
					require.Equal(t, string(expected), string(field))
				}
			}
			require.Equal(t, !ok, r.Failed())
			if !ok {
				require.Zero(t, got)
				require.Empty(t, r.Rest())
				require.False(t, r.Done())
				return
			}
			require.Equal(t, want, got)
			require.Equal(t, model.Len(), r.Len())
			require.Equal(t, model.Len() == 0, r.Done())
		}
	})
}
