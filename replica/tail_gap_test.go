package replica

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/codec"
)

func TestReadSkipsNoBatchThatArrivedWhileNobodyRead(t *testing.T) {
	n := single(t)
	reader := make(Signal)
	n.Watch(reader)
	n.produce(codec.AcksAll, "first")
	n.drain()
	n.Unwatch(reader)
	n.produce(codec.AcksAll, "second")
	finishSync := n.writeUnsynced()
	n.Watch(reader) // before the sync of the second
	n.produce(codec.AcksAll, "third")
	n.write()
	finishSync()

	text, err := n.read(0)
	require.NoError(t, err)
	require.Regexp(t, "(?s)first.*second.*third", text)
}
