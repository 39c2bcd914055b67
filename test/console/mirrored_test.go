package console

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func TestARecordEndsAMirrorOnlyOnPurpose(t *testing.T) {
	t.Parallel()
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	c := dial(t, broker.Addr())
	createTopic(t, c, client.TopicSpec{Name: "orders", Partitions: 1, Settings: map[string]string{"mirror-of": "source/"}})
	address, _ := startConsole(t, broker.Addr())
	b := openTab(t, address, "/topics/orders")
	b.see(".empty", "No records here")

	b.click("Send a record")
	b.fill("value", "try")
	b.click("Send")
	b.await(`document.querySelector('dialog .notice') || document.querySelector('#toast a')`)
	require.Contains(t, b.eval(`document.querySelector('dialog .notice')?.textContent ?? 'it was sent'`), "for good")
	b.await(`document.querySelector('[name=endmirror]').checkVisibility()`)
	b.eval(`document.querySelector('[name=endmirror]').click()`)
	b.click("Send")
	b.see("#toast", "partition 0, offset 0")
}
