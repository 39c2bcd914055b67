package console

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/require"

	"github.com/echolog/echolog/client"
	"github.com/echolog/echolog/test/harness"
)

func TestAFirstHourFromAnEmptyBroker(t *testing.T) {
	t.Parallel()
	broker := harness.NewBroker(t, harness.BrokerOptions{})
	c := dial(t, broker.Addr())
	address, _ := startConsole(t, broker.Addr())
	b := openTab(t, address, "/")
	b.see(".stats", "Healthy")
	b.see(".empty", "No groups yet")
	b.screenshot("empty")
	for key, text := range map[input.Key]string{'x': "No transaction is open", 'v': "Nothing is moving", 'm': "No mirror"} {
		b.press('g', key)
		b.see(".empty", text)
	}
	b.press('g', 't')

	b.click("Create topic")
	b.fill("topic", "no spaces")
	b.fill("partitions", "2")
	b.fill("retention", "12h")
	b.press(input.Enter)
	b.see("dialog .notice", "a topic name has")
	b.screenshot("create")
	b.fill("topic", "orders")
	b.press(input.Enter)
	b.see(".empty", "No records here")

	b.click("Send a record")
	b.fill("key", "00 ff")
	b.choose("keyform", "hex")
	b.choose("valueform", "json")
	b.fill("value", `{"n": 9007199254740993, "s": "é"`)
	b.fill("headers", "trace=a=b")
	b.fill("partition", "1")
	b.click("Send")
	b.see("dialog .notice", "not JSON")
	b.screenshot("send")
	b.fill("value", `{"n": 9007199254740993, "s": "é"}`)
	b.click("Send")
	b.see("#toast", "partition 1, offset 0")
	b.see(".records", "9007199254740993")
	consumer, err := c.NewConsumer(client.ConsumerConfig{})
	require.NoError(t, err)
	require.NoError(t, consumer.Subscribe(t.Context(), "orders", client.Start()))
	var stored []client.Record
	for len(stored) == 0 {
		stored, err = consumer.Poll(t.Context(), 1)
		require.NoError(t, err)
	}
	require.Equal(t, client.Record{
		Topic: "orders", Partition: 1, Timestamp: stored[0].Timestamp, Key: []byte{0, 0xff}, Value: []byte(`{"n": 9007199254740993, "s": "é"}`),
		Headers: []client.Header{{Key: []byte("trace"), Value: []byte("a=b")}},
	}, stored[0])

	settings := func() map[string]string {
		topic, err := c.Topic(t.Context(), "orders")
		require.NoError(t, err)
		return topic.Settings
	}
	b.click("settings")
	b.fill("retention-time", "")
	b.fill("segment-bytes", "1MiB")
	b.screenshot("settings")
	b.click("Review changes")
	b.see("dialog tr", "retention-time12hdefault")
	b.screenshot("settings-review")
	require.Equal(t, "12h", settings()["retention-time"])
	b.click("Apply")
	b.see("#toast", "Changed orders")
	require.Subset(t, settings(), map[string]string{"retention-time": "7d", "segment-bytes": "1MiB"})

	run(t, "", "consume", "orders", "--group", "billing", "--count", "1", "--brokers", broker.Addr())
	lag := func() int64 {
		group, err := c.DescribeGroup(t.Context(), "billing")
		require.NoError(t, err)
		return group.Partitions[1].Lag
	}
	b.press('g', 'g')
	b.see("td", "billing")
	b.see("td", "orders") // The console may have looked at the group before it had a topic.
	require.NoError(t, b.page.KeyActions().Press(input.ControlLeft).Type('k').Do())
	b.fill("jump", "bill")
	b.await(`document.querySelector('.results').textContent === 'billing'`)
	b.screenshot("jump")
	b.press(input.Enter)
	b.see(".stats", "no members")
	b.click("Reset offsets")
	b.click("Preview")
	b.see("dialog tr", "reads 1 again")
	b.screenshot("reset")
	require.Zero(t, lag())
	b.choose("kind", "end")
	b.await(`!document.querySelector('dialog table')`)
	b.choose("kind", "start")
	b.click("Preview")
	b.click("Apply reset")
	b.see("#toast", "Reset billing")
	require.EqualValues(t, 1, lag())

	background := `getComputedStyle(document.documentElement).backgroundColor`
	light := b.eval(background)
	b.click("Theme: system")
	b.click("Theme: light")
	require.NoError(t, b.page.Reload())
	b.see("button", "Theme: dark")
	require.NotEqual(t, light, b.eval(background))
}
