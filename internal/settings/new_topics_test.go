package settings

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestADefaultMinISRIsLoweredForATopicWithFewerReplicas(t *testing.T) {
	defaults, err := NewTopicDefaults(1, 5, map[string]string{"min-isr": "3"})
	require.NoError(t, err)
	for replicas, want := range map[int32]string{0: "3", 3: "3", 2: "2"} {
		require.Equal(t, map[string]string{MinISR: want}, defaults.Create(codec.CreateTopicRequest{Replicas: replicas}).Settings)
	}
	require.EqualValues(t, 5, defaults.Create(codec.CreateTopicRequest{}).Replicas)
}
