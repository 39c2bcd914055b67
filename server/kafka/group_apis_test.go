package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/internal/errcode"
)

// What the Java client gets over, for each request that does not take all three of a coordinator's codes.
func TestEveryPassingTroubleGetsACodeThatTheClientRetries(t *testing.T) {
	for name, test := range map[string]struct {
		translate translation
		retried   []errcode.Code
	}{
		"OffsetFetch": {forOffsetFetch, []errcode.Code{errcode.CoordinatorLoading, errcode.NotCoordinator}},
		"SyncGroup":   {forSync, []errcode.Code{errcode.RebalanceInProgress, errcode.CoordinatorNotAvailable, errcode.NotCoordinator}},
		"Heartbeat":   {forHeartbeat, []errcode.Code{errcode.OK, errcode.CoordinatorNotAvailable, errcode.NotCoordinator}},
		"ListGroups":  {forListGroups, []errcode.Code{errcode.CoordinatorLoading, errcode.CoordinatorNotAvailable}},
	} {
		for code := range errcode.Code(2 * firstOwnCode) {
			if code.Retriable() {
				require.Contains(t, test.retried, test.translate(code), "%s, for %v", name, code)
			}
		}
		require.Equal(t, errcode.UnknownMember, test.translate(errcode.UnknownMember), name)
	}
}
