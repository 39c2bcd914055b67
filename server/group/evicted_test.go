package group

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
	"github.com/echolog/echolog/internal/errcode"
)

func TestACoordinatorThatWasEvictedUnawaresServesNoOffsets(t *testing.T) {
	f := newFixture(t)
	f.faults.evicted.Store(true)
	_, err := f.Offsets(f.ctx, codec.FetchOffsetsRequest{Group: "g"})
	require.ErrorIs(t, err, errcode.NotCoordinator)
}
