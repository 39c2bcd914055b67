package kafka

//go:generate go test -run TestLayoutsAreGenerated -update

// kmsg allocates for a list as soon as it has read the count, dozens of bytes
// for each byte of the request. So a request is first walked along its layout,
// with no allocation, to see that its counts are true and within the limit.
// This file has the words that layouts are written in, and layout_gen.go the layouts.

// A layout steps over one part of a request.
type layout func(*reader)

var (
	i8, i16, i32, i64 = fixed(1), fixed(2), fixed(4), fixed(8)

	text layout = func(in *reader) { in.string() }
	blob layout = func(in *reader) { in.bytes() }
)

func fixed(sizeBytes int) layout { return func(in *reader) { in.Take(sizeBytes) } }

func fields(parts ...layout) layout {
	return func(in *reader) {
		for _, part := range parts {
			part(in)
		}
		in.skipTags()
	}
}

func list(element layout) layout {
	return func(in *reader) {
		for range in.count() {
			element(in)
		}
	}
}

// rows is a list of structures.
func rows(parts ...layout) layout { return list(fields(parts...)) }

// optional is a structure that may be null.
func optional(parts ...layout) layout {
	return func(in *reader) {
		if in.Int8() != -1 {
			fields(parts...)(in)
		}
	}
}

func since(version int16, part layout) layout {
	return func(in *reader) {
		if in.version >= version {
			part(in)
		}
	}
}

func through(version int16, part layout) layout {
	return func(in *reader) {
		if in.version <= version {
			part(in)
		}
	}
}
