package oracle

import "regexp"

// difference is one row of the table in docs/kafka.md.
type difference struct {
	subject string
	// kafka and here say what each side does, and reason why that stays so.
	kafka, here, reason string
	// signs are how it shows in replies. Each must occur. A difference that no reply can show has none.
	signs []*sign
}

// sign describes mismatches by five regular expressions, each of which must match in whole.
type sign struct {
	patterns [5]string
	compiled [5]*regexp.Regexp
	// threeNodes is set if only the stories on three nodes have it.
	threeNodes bool
}

// shows takes the API's name, the story's step, the field's path, Kafka's value and ours.
func shows(api, step, field, kafka, ours string) *sign {
	s := &sign{patterns: [5]string{api, step, field, kafka, ours}}
	for index, pattern := range s.patterns {
		s.compiled[index] = regexp.MustCompile("^(?:" + pattern + ")$")
	}
	return s
}

func (s *sign) onThreeNodes() *sign {
	s.threeNodes = true
	return s
}

func (s *sign) matches(f finding) bool {
	for index, text := range []string{f.api.Name(), f.step, f.field, f.kafka, f.ours} {
		if !s.compiled[index].MatchString(text) {
			return false
		}
	}
	return true
}

func findSign(f finding) *sign {
	for _, d := range differences {
		for _, s := range d.signs {
			if s.matches(f) {
				return s
			}
		}
	}
	return nil
}
