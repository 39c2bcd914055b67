package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
	"github.com/echolog/echolog/internal/feature"
)

const errRebootstrapRequired errcode.Code = 129

// level2Features are Kafka's names for the `consumer` group protocol, and for transactions with an epoch each.
var level2Features = []kmsg.ApiVersionsResponseFinalizedFeature{
	{Name: "group.version", MinVersionLevel: 1, MaxVersionLevel: 1},
	{Name: "transaction.version", MinVersionLevel: 2, MaxVersionLevel: 2},
}

func (c *call) apiVersions(request *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	if response.ErrorCode = c.code(forAdmin, c.checkIdentity(request)); response.ErrorCode != 0 {
		return response
	}
	for _, a := range apis {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(a.key), MinVersion: a.minVersion, MaxVersion: c.advertisedVersion(a)})
	}
	// Finalized features count only with an epoch.
	response.FinalizedFeaturesEpoch = int64(c.FeatureLevel())
	for _, f := range level2Features {
		if request.Version >= 4 { // Older clients cannot read a range from 0.
			response.SupportedFeatures = append(response.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{Name: f.Name, MaxVersion: f.MaxVersionLevel})
		}
		if c.FeatureLevel() >= feature.Level2 {
			response.FinalizedFeatures = append(response.FinalizedFeatures, f)
		}
	}
	return response
}

// checkIdentity tells a client that an address now belongs to another broker than it means (KIP-1242).
func (c *call) checkIdentity(request *kmsg.ApiVersionsRequest) error {
	clusterID, self := c.Identity()
	switch {
	case request.Version < 5 || request.ClusterID == nil && request.NodeID == codec.NoBroker:
		return nil
	case request.ClusterID == nil || request.NodeID == codec.NoBroker:
		return errcode.InvalidRequest
	case *request.ClusterID != clusterID || request.NodeID != self:
		return errRebootstrapRequired
	}
	return nil
}
