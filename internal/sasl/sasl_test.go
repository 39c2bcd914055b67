package sasl

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASecretIsReadAsEditorsSaveIt(t *testing.T) {
	for _, saved := range []string{" hush ", " hush \n", "\uFEFF hush \r\n\r\n"} {
		secret, err := ReadSecret(strings.NewReader(saved), 6)
		require.NoError(t, err)
		require.Equal(t, " hush ", secret)
	}
	for saved, want := range map[string]string{
		"\n": "empty", "hush\nx": "more than one line", "\xff\xfeh\x00": "UTF-8", "hushhush": "limit", "hush" + strings.Repeat("\n", 99) + "x": "limit",
	} {
		_, err := ReadSecret(strings.NewReader(saved), 6)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hush")
	}
}

func FuzzReadSecret(f *testing.F) {
	f.Add("\uFEFFhush\r\n")
	f.Fuzz(func(t *testing.T, saved string) {
		if secret, err := ReadSecret(strings.NewReader(saved), MaxPasswordBytes); err == nil {
			require.NoError(t, CheckPassword(secret))
			require.Equal(t, secret, strings.TrimRight(strings.TrimPrefix(saved, "\uFEFF"), "\r\n"))
		}
	})
}
