package oracle

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// tree is a reply, or a part of one, with roles in place of the values that have them.
type tree struct {
	name string
	// value is all there is to a leaf. A struct has none, and a list says whether it is null.
	value    string
	children []*tree
}

const (
	nullValue = "null"
	listValue = "list"
)

var (
	// identities are the fields that tell the items of a list apart, best first. Kafka lists
	// most things in the order of a hash table, so items are matched by these and not by place.
	identities = []string{"Topic", "TopicID", "Partition", "Group", "Key", "Name", "ResourceName", "ApiKey", "NodeID", "MemberID", "InstanceID", "TransactionalID", "User", "Mechanism"}
	// sequences are the lists whose order has a meaning.
	sequences = []string{"Replicas", "ConfigSynonyms", "ErrorRecords", "RecordBatches", "Records", "Headers"}
)

func (r *roles) render(said reply) *tree {
	if said.response == nil {
		return &tree{value: said.fact}
	}
	root := renderer{r, said}.render("", reflect.ValueOf(said.response))
	root.children = append(root.children, &tree{name: "Canonical", value: strconv.FormatBool(said.canonical)})
	return root
}

type renderer struct {
	*roles
	reply
}

func (r renderer) render(field string, v reflect.Value) *tree {
	t := &tree{name: field}
	switch {
	case (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil():
		t.value = nullValue
	case v.Kind() == reflect.Pointer:
		return r.render(field, v.Elem())
	case v.Type() == reflect.TypeFor[kmsg.Tags]():
		t.value = fmt.Sprint(new(v.Interface().(kmsg.Tags)).Len())
	case v.Kind() == reflect.Struct:
		for member, value := range v.Fields() {
			if member.Name != "Version" {
				t.children = append(t.children, r.render(member.Name, value))
			}
		}
	case field == "RecordBatches" && v.Type() == reflect.TypeFor[[]byte]():
		return r.render(field, reflect.ValueOf(decodeBatches(v.Bytes())))
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		r.renderList(t, v)
	default:
		t.value = r.leaf(field, v)
	}
	return t
}

func (r renderer) renderList(list *tree, v reflect.Value) {
	ordered := slices.Contains(sequences, list.name) || r.api == kmsg.DescribeTopicPartitions && v.Type().Elem().Kind() == reflect.Struct
	if v.Type().Elem().Kind() != reflect.Struct {
		var items []string
		for _, item := range v.Seq2() {
			items = append(items, r.leaf(list.name, item))
		}
		if !ordered {
			slices.Sort(items)
		}
		list.value = "[" + strings.Join(items, " ") + "]"
		return
	}
	list.value = listValue
	seen := make(map[string]int)
	for _, element := range v.Seq2() {
		if r.ownOnly && r.foreign(element) {
			continue
		}
		item := r.render("", element)
		if list.name == "ActiveProducers" {
			item.name = item.child("ProducerID").value
		} else if item.name = item.identity(); ordered || item.name == "" {
			item.name = fmt.Sprint(len(list.children))
		}
		// Kafka splits a topic's partitions over several entries of a fetch's reply, as it pleases.
		if first := list.child(item.name); first != nil && r.api == kmsg.Fetch && list.name == "Topics" {
			first.child("Partitions").children = append(first.child("Partitions").children, item.child("Partitions").children...)
			continue
		}
		seen[item.name]++
		item.name += strings.Repeat(" again", seen[item.name]-1)
		list.children = append(list.children, item)
	}
	if len(list.children) == 0 && v.Len() > 0 {
		list.value = nullValue // as kmsg reads a list that was empty to begin with
	}
}

func (r renderer) foreign(element reflect.Value) bool {
	for _, field := range []string{"Topic", "Group", "Name", "TransactionalID", "User"} {
		if name := reflect.Indirect(element.FieldByName(field)); name.Kind() == reflect.String {
			return !strings.HasPrefix(name.String(), r.prefix)
		}
	}
	return false
}

func (r renderer) leaf(field string, v reflect.Value) string {
	var plain string
	switch v.Kind() {
	case reflect.String:
		plain = v.String()
	case reflect.Slice:
		plain = string(v.Bytes())
	case reflect.Array:
		if plain = fmt.Sprintf("%x", v.Interface()); v.IsZero() {
			return "0"
		}
	case reflect.Bool:
		plain = strconv.FormatBool(v.Bool())
	case reflect.Float64:
		plain = strconv.FormatFloat(v.Float(), 'g', -1, 64)
	default:
		plain = strconv.FormatInt(v.Int(), 10)
	}
	switch role := r.of(field, plain); {
	case role != "":
		return role
	case strings.HasSuffix(field, "ErrorCode"):
		return errorName(int16(v.Int()))
	case v.Kind() == reflect.String || v.Kind() == reflect.Slice:
		if plain = r.short(plain); len(plain) > 300 {
			plain = fmt.Sprintf("%.40s... (%d bytes, %.4x)", plain, len(plain), sha256.Sum256([]byte(plain)))
		}
		return strconv.Quote(plain)
	}
	return plain
}

func errorName(code int16) string {
	if code == 0 {
		return "NONE"
	}
	if known := kerr.TypedErrorForCode(code); known.Code == code {
		return known.Message
	}
	return fmt.Sprint("ERROR_", code)
}

func (t *tree) child(name string) *tree {
	if index := slices.IndexFunc(t.children, func(c *tree) bool { return c.name == name }); index >= 0 {
		return t.children[index]
	}
	return nil
}

func (t *tree) identity() (name string) {
	for _, field := range identities {
		if c := t.child(field); c != nil {
			if c.value != nullValue && c.value != `""` && (field != "TopicID" || c.value != "0") {
				return strings.ReplaceAll(strings.Trim(c.value, `"`), "/", "%2F")
			}
			if name = "(nameless)"; field == "Key" {
				break
			}
		}
	}
	return name
}

// String leaves out the fields that say nothing.
func (t *tree) String() string {
	if t == nil {
		return "absent"
	}
	if len(t.children) == 0 {
		if t.value == listValue {
			return "[]"
		}
		return t.value
	}
	var parts []string
	for _, c := range t.children {
		switch {
		case t.value == listValue:
			parts = append(parts, c.String())
		case c.value == "0" && (c.name == "UnknownTags" || c.name == "ThrottleMillis" || c.name == "TopicID"), c.name == "Canonical" && c.value == "true":
		default:
			parts = append(parts, c.name+":"+c.String())
		}
	}
	if t.value == listValue {
		return "[" + strings.Join(parts, " ") + "]"
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// mismatch is one field in which two replies differ.
type mismatch struct {
	// field is a path, such as Topics/t/Partitions/0/ErrorCode. It is empty for the whole reply.
	field       string
	kafka, ours string
	// aside helps a reader, and is not compared.
	aside string
}

func compare(path string, kafka, ours *tree) []mismatch {
	field := strings.TrimPrefix(path, "/")
	isList := func(t *tree) bool { return t.value == listValue || t.value == nullValue }
	switch {
	case kafka == nil || ours == nil:
		return []mismatch{{field: field, kafka: kafka.String(), ours: ours.String()}}
	case isList(kafka) && isList(ours) && len(kafka.children)+len(ours.children) > 0:
		// kmsg reads an empty list as nil unless it may be null. The items show the difference.
	case kafka.value != ours.value:
		return []mismatch{{field: field, kafka: kafka.String(), ours: ours.String()}}
	}
	// The fields beside two different errors have nothing to do with each other.
	if a, b := kafka.child("ErrorCode"), ours.child("ErrorCode"); a != nil && b != nil && a.value != b.value {
		m := compare(path+"/ErrorCode", a, b)
		if text := kafka.child("ErrorMessage"); text != nil {
			m[0].aside = fmt.Sprintf("Kafka says %s, EchoLog %s", text, ours.child("ErrorMessage"))
		}
		return m
	}
	var found []mismatch
	for _, c := range kafka.children {
		found = append(found, compare(path+"/"+c.name, c, ours.child(c.name))...)
	}
	for _, c := range ours.children {
		if kafka.child(c.name) == nil {
			found = append(found, compare(path+"/"+c.name, nil, c)...)
		}
	}
	return found
}
