//go:build !windows

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTopicDefaultsInEachForm(t *testing.T) {
	want := map[string]string{"cleanup": "compact,delete", "min-isr": "1"}
	for _, file := range []string{
		"topic-defaults:\r\n  cleanup: compact, delete\r\n  Min-ISR: 1\r\n",
		"topic-defaults:\n  - cleanup=compact,delete\n  - min-isr=1\n",
		"topic-defaults: min-isr = 1, cleanup=compact,delete\n",
	} {
		options, err := configure(t, file, nil)
		require.NoError(t, err, file)
		require.Equal(t, want, options.server.TopicDefaults, file)
	}
	for _, file := range []string{"topic-defaults: 30d", "topic-defaults: a=1,a=2", "topic-defaults: {a: [1]}"} {
		_, err := configure(t, file, nil)
		require.ErrorContains(t, err, "line 1: topic-defaults", file)
	}
}

func FuzzSettingsFlag(f *testing.F) {
	f.Add("cleanup=compact,delete, min-isr=1")
	f.Fuzz(func(t *testing.T, text string) {
		var first, second map[string]string
		if (settingsFlag{&first}).Set(text) == nil {
			require.NoError(t, settingsFlag{&second}.Set(settingsFlag{&first}.String()))
			require.Len(t, second, len(first))
		}
	})
}
