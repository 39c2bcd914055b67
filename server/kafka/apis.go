package kafka

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/internal/errcode"
)

const (
	// maxRequestBytes bounds every request but Produce.
	maxRequestBytes = 8 << 20
	// itemBytes stands for one item of a request, decoded and answered.
	itemBytes = 512
	// unknownAPI labels, in the metrics, what is not in the table.
	unknownAPI = "unknown"
)

// api is one row of the table that ApiVersions advertises.
type api struct {
	key                    kmsg.Key
	minVersion, maxVersion int16
	serve                  func(*call, kmsg.Request)
}

// The ranges reach far back, because several clients do not negotiate: they
// look for one exact old version, or send a fixed one.
//
// After changing a row, run go generate for its layout.
var apis []api

// labels names the APIs in the metrics, as the native protocol names its requests.
var labels = make(map[kmsg.Key]string)

func init() { // The table refers to apiVersions, which reads the table.
	apis = []api{
		// Served on the loop. Versions 0 to 2 are refused, but librdkafka stops
		// compressing unless they are advertised.
		{kmsg.Produce, 0, maxProduceVersion, nil},
		{kmsg.Fetch, 4, 18, func(c *call, request kmsg.Request) { c.fetch(request.(*kmsg.FetchRequest)) }},
		{kmsg.ListOffsets, 1, 11, answer((*call).listOffsets)},
		{kmsg.Metadata, 0, 13, answer((*call).metadata)},
		{kmsg.ApiVersions, 0, 5, answer((*call).apiVersions)},
		{kmsg.DeleteRecords, 0, 2, answer((*call).deleteRecords)},
		{kmsg.InitProducerID, 0, 5, answer((*call).initProducer)},
		{kmsg.OffsetForLeaderEpoch, 2, 4, answer((*call).epochEnd)},
		{kmsg.DescribeCluster, 0, 2, answer((*call).describeCluster)},
		{kmsg.DescribeACLs, 1, 3, answer((*call).describeACLs)},
		{kmsg.CreateACLs, 1, 3, answer((*call).createACLs)},
		{kmsg.DeleteACLs, 1, 3, answer((*call).deleteACLs)},
		{kmsg.DescribeLogDirs, 0, 5, answer((*call).describeLogDirs)},
		{kmsg.ElectLeaders, 0, 2, answer((*call).electLeaders)},
		{kmsg.AlterPartitionAssignments, 0, 1, answer((*call).alterReassignments)},
		{kmsg.ListPartitionReassignments, 0, 0, answer((*call).listReassignments)},
		{kmsg.DescribeTopicPartitions, 0, 0, answer((*call).describeTopicPartitions)},
	}
	apis = slices.Concat(apis, groupAPIs, loginAPIs, quotaAPIs, configAPIs, transactionAPIs)
	slices.SortFunc(apis, func(a, b api) int { return cmp.Compare(a.key, b.key) })
	wordBoundary := regexp.MustCompile(`([a-z])([A-Z])`)
	for _, a := range apis {
		labels[a.key] = strings.ToLower(wordBoundary.ReplaceAllString(a.key.Name(), "${1}_$2"))
	}
}

func answer[Request kmsg.Request, Response kmsg.Response](serve func(*call, Request) Response) func(*call, kmsg.Request) {
	return func(c *call, request kmsg.Request) { c.reply(serve(c, request.(Request))) }
}

// findAPI returns nil for what is not advertised.
func findAPI(h header) *api {
	for i := range apis {
		if a := &apis[i]; a.key == h.key && a.minVersion <= h.version && h.version <= a.maxVersion {
			return a
		}
	}
	return nil
}

// check walks what follows the client id. It returns the request's body, and
// how many items that lists.
func (a *api) check(in reader) (body []byte, items int, err error) {
	if in.Len() > maxRequestBytes {
		return nil, 0, errcode.Errorf(errcode.TooLarge, "a %s request has %d bytes and the limit is %d; split it", a.key.Name(), in.Len(), maxRequestBytes)
	}
	in.flexible = a.newRequest(in.version).IsFlexible()
	in.skipTags()
	whole := in.Reader
	layouts[a.key](&in)
	return whole.Rest(), in.items, in.err()
}

// decode takes a checked body. The request's byte slices are views of it.
func (a *api) decode(version int16, body []byte) (kmsg.Request, error) {
	request := a.newRequest(version)
	if err := request.ReadFrom(body); err != nil {
		return nil, errcode.Errorf(errcode.InvalidRequest, "a malformed %s request: %v", a.key.Name(), err)
	}
	return request, nil
}

func (a *api) newRequest(version int16) kmsg.Request {
	request := a.key.Request()
	request.SetVersion(version)
	return request
}

// distinct drops repeats, with which a short request could ask for a long reply many times.
func distinct[Item any, Key comparable](items []Item, key func(Item) Key) []Item {
	seen := make(map[Key]bool, len(items))
	kept := items[:0]
	for _, item := range items {
		if !seen[key(item)] {
			seen[key(item)] = true
			kept = append(kept, item)
		}
	}
	return kept
}

func itself(name string) string { return name }

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
