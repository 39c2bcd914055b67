package settings

import (
	"regexp"
	"strings"

	"github.com/echolog/echolog/internal/errcode"
)

// MirrorOf names the topic of another cluster that a topic is a copy of. Kafka has no config for it.
const MirrorOf = "mirror-of"

var sourceName = regexp.MustCompile(`^[!-~]{1,256}$`)

func isMirrorOf(name string) bool { return strings.EqualFold(strings.TrimSpace(name), MirrorOf) }

// claim runs in the controller, so of two mirrors with different sources only one gets a topic.
func (v *Values) claim(source string) error {
	switch {
	case !sourceName.MatchString(source):
		return errcode.Errorf(errcode.InvalidSetting, "%s=%.64q: give 1 to 256 characters of ASCII and no space, or leave the setting to echolog mirror", MirrorOf, source)
	case v.MirrorOf != "" && v.MirrorOf != source:
		return errcode.Errorf(errcode.OtherSource, "the topic has %s=%s, and cannot mirror %s too: delete the topic, or reset that setting", MirrorOf, v.MirrorOf, source)
	}
	v.MirrorOf = source
	return nil
}
