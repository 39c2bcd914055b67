package mirror

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPatternIsANameAGlobOrARegularExpression(t *testing.T) {
	names := []string{"app.eu", "app-eu", "app-us", "ap", "__own"}
	for text, want := range map[string][]string{
		"app.eu": {"app.eu"}, "app*": {"app.eu", "app-eu", "app-us"}, "app-??": {"app-eu", "app-us"}, "app-.*": {"app-eu", "app-us"},
		"ap|app-us": {"app-us", "ap"}, "eu": {}, "*": names[:4], "__*": {"__own"},
	} {
		s, err := Select([]string{text}, nil)
		require.NoError(t, err)
		require.Equal(t, want, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.hasTopic(name) }), text)
	}
	for _, text := range []string{"", "[", "a(", "a)|(b"} {
		_, err := Select(nil, []string{text})
		require.ErrorContains(t, err, "is no pattern")
	}
}
