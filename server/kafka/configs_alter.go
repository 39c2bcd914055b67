package kafka

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/settings"
)

// configEdit is one change as a request has it.
type configEdit = kmsg.IncrementalAlterConfigsRequestResourceConfig

// repeated returns the keys that several items have.
func repeated[Item any, Key comparable](items []Item, key func(Item) Key) map[Key]bool {
	again := make(map[Key]bool, len(items))
	for _, item := range items {
		_, again[key(item)] = again[key(item)]
	}
	return again
}

// forConfigs spares Kafka's clients UNSUPPORTED_VERSION, which they take to mean that the API is missing.
func forConfigs(code errcode.Code) errcode.Code {
	if code == errcode.FeatureLevelTooLow {
		return errcode.InvalidSetting
	}
	return forAdmin(code)
}

var errRepeatedResource = errcode.Errorf(errcode.InvalidRequest, "the request names this resource more than once; put all its changes together")

func (c *call) alterConfigs(request *kmsg.IncrementalAlterConfigsRequest) *kmsg.IncrementalAlterConfigsResponse {
	identify := func(r kmsg.IncrementalAlterConfigsRequestResource) resource {
		return resource{r.ResourceType, r.ResourceName}
	}
	response, twice := kmsg.NewPtrIncrementalAlterConfigsResponse(), repeated(request.Resources, identify)
	for _, r := range request.Resources {
		err := errRepeatedResource
		if !twice[identify(r)] {
			err = c.alterResource(identify(r), r.Configs, request.ValidateOnly)
		}
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: c.code(forConfigs, err), ErrorMessage: message(err),
		})
	}
	return response
}

// replaceConfigs serves the older AlterConfigs, which puts every config that it leaves out back to its default.
func (c *call) replaceConfigs(request *kmsg.AlterConfigsRequest) *kmsg.AlterConfigsResponse {
	identify := func(r kmsg.AlterConfigsRequestResource) resource { return resource{r.ResourceType, r.ResourceName} }
	response, twice := kmsg.NewPtrAlterConfigsResponse(), repeated(request.Resources, identify)
	for _, r := range request.Resources {
		err := errRepeatedResource
		if !twice[identify(r)] {
			err = c.alterResource(identify(r), replacementOf(r), request.ValidateOnly)
		}
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: c.code(forConfigs, err), ErrorMessage: message(err),
		})
	}
	return response
}

func replacementOf(r kmsg.AlterConfigsRequestResource) []configEdit {
	var edits []configEdit
	for _, given := range r.Configs {
		edits = append(edits, configEdit{Name: given.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: given.Value})
	}
	for _, known := range settings.Configs {
		if !slices.ContainsFunc(r.Configs, func(given kmsg.AlterConfigsRequestResourceConfig) bool { return given.Name == known.Name }) {
			edits = append(edits, configEdit{Name: known.Name, Op: kmsg.IncrementalAlterConfigOpDelete})
		}
	}
	return edits
}

func (c *call) alterResource(r resource, edits []configEdit, validateOnly bool) error {
	changes, err := checkEdits(edits)
	if err == nil && !slices.Contains(resourceTypes, r.kind) {
		err = unknownResourceType(r.kind)
	}
	if err == nil {
		err = c.Authorize(codec.OpAlterConfigs, r.guarded())
	}
	switch {
	case err != nil:
		return err
	case r.kind != kmsg.ConfigResourceTypeTopic:
		return c.alterFixed(r, changes, validateOnly)
	case r.name == "":
		return errcode.Errorf(errcode.InvalidRequest, "there are no configs for all topics at once; name a topic")
	}
	// As in Kafka, any name may be deleted. MirrorMaker deletes all that its source has at their defaults.
	changes = slices.DeleteFunc(changes, func(change codec.ConfigChange) bool {
		return change.Op == codec.ConfigDelete && !settings.IsConfig(change.Name)
	})
	// Kafka faults the configs before it misses the topic. And what is checked here is small enough to send on.
	current, err := c.TopicSettingsToAlter(r.name)
	if err == nil || errors.Is(err, errcode.UnknownTopic) {
		_, invalid := settings.ApplyConfigs(current.Values, current.Replicas, changes)
		err = cmp.Or(invalid, err)
	}
	if err != nil {
		return err
	}
	request, err := c.ConfigRequest(r.name, current, changes)
	if request.ValidateOnly = validateOnly; err == nil {
		_, err = c.AlterTopic(request)
	}
	return err
}

// alterFixed takes a broker's throttle, and deletions, which change nothing else.
func (c *call) alterFixed(r resource, changes []codec.ConfigChange, validateOnly bool) error {
	if _, err := (&describer{call: c}).configsOf(r); err != nil {
		return err
	}
	ofBroker := r.kind == kmsg.ConfigResourceTypeBroker
	for _, change := range changes {
		if throttles := ofBroker && change.Op == codec.ConfigSet && slices.Contains(throttleConfigs, change.Name); change.Op != codec.ConfigDelete && !throttles {
			return errcode.Errorf(errcode.InvalidRequest, "only a topic's configs and a broker's replication throttle can be changed; the others follow from the flags of echolog serve")
		}
	}
	if !ofBroker {
		return nil
	}
	return c.alterThrottle(changes, validateOnly)
}

func checkEdits(edits []configEdit) ([]codec.ConfigChange, error) {
	twice := repeated(edits, func(edit configEdit) string { return edit.Name })
	changes := make([]codec.ConfigChange, len(edits))
	for i, edit := range edits {
		switch {
		case twice[edit.Name]:
			return nil, errcode.Errorf(errcode.InvalidRequest, "the request changes %.64q more than once; give one change for each config", edit.Name)
		case edit.Op < kmsg.IncrementalAlterConfigOpSet || edit.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return nil, errcode.Errorf(errcode.InvalidRequest, "%d is not an operation on a config; give 0 to 3", int8(edit.Op))
		case edit.Value == nil && edit.Op != kmsg.IncrementalAlterConfigOpDelete:
			return nil, errcode.Errorf(errcode.InvalidRequest, "the value of %.64q is null; give one, or delete the config", edit.Name)
		}
		changes[i] = codec.ConfigChange{Name: edit.Name, Op: codec.ConfigOp(edit.Op)}
		if edit.Op != kmsg.IncrementalAlterConfigOpDelete {
			changes[i].Value = strings.TrimSpace(*edit.Value)
		}
	}
	return changes, nil
}
