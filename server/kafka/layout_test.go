package kafka

import (
	"bytes"
	"flag"
	"fmt"
	"go/format"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var update = flag.Bool("update", false, "write layout_gen.go")

// The layouts come from kmsg, at the version that go.mod pins, since it is kmsg's
// decoder that they protect. Its structures give each field's type and place. A
// field's versions are those in which changing it changes what kmsg writes.
func TestLayoutsAreGenerated(t *testing.T) {
	const path = "layout_gen.go"
	g := layoutGenerator{t: t}
	g.print("// Code generated from kmsg by TestLayoutsAreGenerated. DO NOT EDIT.\n\npackage kafka\n\n")
	g.print("import %q\n\n", reflect.TypeFor[kmsg.Key]().PkgPath())
	g.print("// layouts holds the advertised versions of each request.\nvar layouts = map[kmsg.Key]layout{\n")
	for _, g.api = range apis {
		if g.api.serve != nil {
			g.print("kmsg.%s: fields(\n", g.api.key.Name())
			g.fields(nil, g.api.minVersion, g.api.maxVersion)
			g.print("),\n")
		}
	}
	g.print("}\n")
	generated, err := format.Source(g.out.Bytes())
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(path, generated, 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(generated), string(stored), "%s is stale; run go generate ./server/kafka", path)
}

var nesting = map[reflect.Kind]string{reflect.Slice: "rows", reflect.Pointer: "optional"}

type layoutGenerator struct {
	t   *testing.T
	api api
	out bytes.Buffer
}

func (g *layoutGenerator) print(format string, args ...any) { fmt.Fprintf(&g.out, format, args...) }

// sample returns a request with one row in each of the nested lists, and the innermost row.
func (g *layoutGenerator) sample(lists []string, version int16) (kmsg.Request, reflect.Value) {
	request := g.api.newRequest(version)
	row := reflect.ValueOf(request).Elem()
	for _, name := range lists {
		list := row.FieldByName(name)
		vary(list, 1)
		if list.Kind() == reflect.Pointer {
			row = list.Elem()
			row.SetZero()
		} else {
			row = list.Index(0)
		}
		row.Addr().MethodByName("Default").Call(nil)
	}
	return request, row
}

// fields prints a line for each field that a row has in any version from oldest to newest.
func (g *layoutGenerator) fields(lists []string, oldest, newest int16) {
	_, row := g.sample(lists, oldest)
	for field := range row.Type().Fields() {
		if field.Name == "UnknownTags" || field.Name == "Version" && lists == nil {
			continue
		}
		var versions []int16
		for version := oldest; version <= newest; version++ {
			if g.isPositional(lists, field, version) {
				versions = append(versions, version)
			}
		}
		if versions == nil {
			continue
		}
		first, last, closing := versions[0], versions[len(versions)-1], ""
		require.Len(g.t, versions, int(last-first+1), "%s leaves and comes back", field.Name)
		if first > oldest {
			g.print("since(%d, ", first)
			closing += ")"
		}
		if last < newest {
			g.print("through(%d, ", last)
			closing += ")"
		}
		if word, nests := nesting[field.Type.Kind()]; nests && field.Type.Elem().Kind() == reflect.Struct {
			g.print("%s( // %s\n", word, field.Name)
			g.fields(append(lists, field.Name), first, last)
			g.print(")%s,\n", closing)
		} else {
			g.print("%s%s, // %s\n", g.word(field.Type), closing, field.Name)
		}
	}
}

// isPositional reports whether a version has the field, and not as a tag. A tag is
// written only once it leaves its default, so its first step adds more bytes than its second.
func (g *layoutGenerator) isPositional(lists []string, field reflect.StructField, version int16) bool {
	var encoded [3][]byte
	for step := range encoded {
		request, row := g.sample(lists, version)
		if step > 0 {
			vary(row.FieldByIndex(field.Index), step)
		}
		encoded[step] = request.AppendTo(nil)
	}
	// An optional structure grows in the same way, but from a byte that says null.
	tagged := !isOptional(field.Type) && len(encoded[1])-len(encoded[0]) != len(encoded[2])-len(encoded[1])
	require.False(g.t, tagged && holdsList(field.Type), "%s is tagged, and skipTags would not count its list", field.Name)
	return !tagged && !bytes.Equal(encoded[0], encoded[1])
}

// vary moves a value some steps from its default. Texts and lists get that length.
func vary(value reflect.Value, steps int) {
	switch value.Kind() {
	case reflect.Bool:
		value.SetBool(!value.Bool())
	case reflect.String:
		value.SetString(strings.Repeat("x", steps))
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), steps, steps))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		vary(value.Elem(), steps)
	case reflect.Array:
		vary(value.Index(0), steps)
	case reflect.Struct:
		vary(value.Field(0), steps)
	case reflect.Uint8:
		value.SetUint(uint64(steps))
	case reflect.Float64:
		value.SetFloat(float64(steps))
	default:
		value.SetInt(value.Int() ^ int64(steps))
	}
}

func (g *layoutGenerator) word(kind reflect.Type) string {
	switch kind.Kind() {
	case reflect.Bool, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64, reflect.Float64:
		return fmt.Sprintf("i%d", 8*kind.Size())
	case reflect.Array:
		return fmt.Sprintf("fixed(%d)", kind.Size())
	case reflect.String:
		return "text"
	case reflect.Pointer:
		return g.word(kind.Elem())
	case reflect.Slice:
		if kind.Elem().Kind() == reflect.Uint8 {
			return "blob"
		}
		return "list(" + g.word(kind.Elem()) + ")"
	default:
		g.t.Fatalf("layout.go has no word for a %v", kind)
		return ""
	}
}

func isOptional(kind reflect.Type) bool {
	return kind.Kind() == reflect.Pointer && kind.Elem().Kind() == reflect.Struct
}

func holdsList(kind reflect.Type) bool {
	if kind.Kind() == reflect.Struct {
		for field := range kind.Fields() {
			if holdsList(field.Type) {
				return true
			}
		}
	}
	return kind.Kind() == reflect.Slice
}
