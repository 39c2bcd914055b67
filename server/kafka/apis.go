package kafka

import (
	"regexp"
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
	layout                 layout
	serve                  func(*call, kmsg.Request)
}

// The ranges reach far back, because several clients do not negotiate: they
// look for one exact old version, or send a fixed one.
var apis []api

// labels names the APIs in the metrics, as the native protocol names its requests.
var labels = make(map[kmsg.Key]string)

func init() { // The table refers to apiVersions, which reads the table.
	apis = []api{
		// Served on the loop. Versions 0 to 2 are refused, but librdkafka stops
		// compressing unless they are advertised.
		{kmsg.Produce, 0, maxProduceVersion, nil, nil},
		{kmsg.Fetch, 4, 12, fetchLayout, func(c *call, request kmsg.Request) { c.fetch(request.(*kmsg.FetchRequest)) }},
		{kmsg.ListOffsets, 1, 6, listOffsetsLayout, answer((*call).listOffsets)},
		{kmsg.Metadata, 0, 9, metadataLayout, answer((*call).metadata)},
		{kmsg.OffsetCommit, 2, 8, offsetCommitLayout, answer((*call).offsetCommit)},
		{kmsg.OffsetFetch, 1, 8, offsetFetchLayout, answer((*call).offsetFetch)},
		{kmsg.FindCoordinator, 0, 4, findCoordinatorLayout, answer((*call).findCoordinator)},
		{kmsg.JoinGroup, 0, 9, joinGroupLayout, answer((*call).joinGroup)},
		{kmsg.Heartbeat, 0, 4, heartbeatLayout, answer((*call).heartbeat)},
		{kmsg.LeaveGroup, 0, 5, leaveGroupLayout, answer((*call).leaveGroup)},
		{kmsg.SyncGroup, 0, 5, syncGroupLayout, answer((*call).syncGroup)},
		{kmsg.DescribeGroups, 0, 5, describeGroupsLayout, answer((*call).describeGroups)},
		{kmsg.ListGroups, 0, 4, listGroupsLayout, answer((*call).listGroups)},
		{kmsg.ApiVersions, 0, 4, apiVersionsLayout, answer((*call).apiVersions)},
		{kmsg.CreateTopics, 0, 6, createTopicsLayout, answer((*call).createTopics)},
		{kmsg.DeleteTopics, 0, 5, deleteTopicsLayout, answer((*call).deleteTopics)},
		{kmsg.DeleteRecords, 0, 2, deleteRecordsLayout, answer((*call).deleteRecords)},
		{kmsg.InitProducerID, 0, 4, initProducerLayout, answer((*call).initProducer)},
		{kmsg.OffsetForLeaderEpoch, 2, 4, epochEndLayout, answer((*call).epochEnd)},
		{kmsg.DescribeConfigs, 1, 4, describeConfigsLayout, answer((*call).describeConfigs)},
		{kmsg.CreatePartitions, 0, 3, createPartitionsLayout, answer((*call).createPartitions)},
		{kmsg.DeleteGroups, 0, 2, deleteGroupsLayout, answer((*call).deleteGroups)},
		{kmsg.IncrementalAlterConfigs, 0, 1, alterConfigsLayout, answer((*call).alterConfigs)},
		{kmsg.DescribeCluster, 0, 1, describeClusterLayout, answer((*call).describeCluster)},
	}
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
	if len(in.rest) > maxRequestBytes {
		return nil, 0, errcode.Errorf(errcode.TooLarge, "a %s request has %d bytes and the limit is %d; split it", a.key.Name(), len(in.rest), maxRequestBytes)
	}
	in.flexible = a.newRequest(in.version).IsFlexible()
	in.skipTags()
	body = in.rest
	a.layout(&in)
	return body, in.items, in.err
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

func (c *call) apiVersions(*kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	for _, a := range apis {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(a.key), MinVersion: a.minVersion, MaxVersion: a.maxVersion})
	}
	return response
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
