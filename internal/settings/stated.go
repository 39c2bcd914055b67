package settings

import (
	"cmp"
	"encoding/json"
	"maps"
)

// Stated has the topic configs that somebody set, under Kafka's names and as Kafka
// reports them back. Tools compare those with what they sent, so a value stays here
// even if it is the default, has no effect, or is beyond its setting's range.
//
// It is a JSON object with sorted keys, or empty. As a string, it keeps Values comparable and cheap to copy.
type Stated string

func state(configs map[string]string) Stated {
	if len(configs) == 0 {
		return ""
	}
	data, _ := json.Marshal(configs) // Strings always encode.
	return Stated(data)
}

// parse returns a map that the caller may change.
func (s Stated) parse() map[string]string {
	configs := make(map[string]string)
	if s != "" {
		_ = json.Unmarshal([]byte(s), &configs) // Only state makes a Stated.
	}
	return configs
}

// MarshalJSON writes an object, which an operator can read.
func (s Stated) MarshalJSON() ([]byte, error) { return json.Marshal(s.parse()) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Stated) UnmarshalJSON(data []byte) error {
	var configs map[string]string
	err := json.Unmarshal(data, &configs)
	*s = state(configs)
	return err
}

// KeepingMost resolves a disagreement between disks, one of which missed a
// change of settings, in the way that removes and refuses the least data.
func KeepingMost(a, b Values) Values {
	kept := a
	kept.MinISR = min(a.MinISR, b.MinISR)
	kept.RetentionTime = laxer(a.RetentionTime, b.RetentionTime)
	kept.RetentionBytes = laxer(a.RetentionBytes, b.RetentionBytes)
	kept.TombstoneTime = max(a.TombstoneTime, b.TombstoneTime)
	kept.MaxBatchBytes = max(a.MaxBatchBytes, b.MaxBatchBytes)
	kept.MinCompactionLag = max(a.MinCompactionLag, b.MinCompactionLag)
	kept.MaxCompactionLag = wider(a.MaxCompactionLag, b.MaxCompactionLag)
	kept.TimestampBefore = wider(a.TimestampBefore, b.TimestampBefore)
	kept.TimestampAfter = wider(a.TimestampAfter, b.TimestampAfter)
	kept.MirrorOf = cmp.Or(a.MirrorOf, b.MirrorOf)
	kept.LogAppendTime = a.LogAppendTime && b.LogAppendTime
	kept.Compact, kept.AlsoDelete, kept.KeepAll = a.Compact && b.Compact, a.AlsoDelete && b.AlsoDelete, a.KeepAll || b.KeepAll
	if kept.Deletes() && (!a.Deletes() || !b.Deletes()) {
		kept.RetentionTime, kept.RetentionBytes = Unlimited, Unlimited
	}
	stated := stillStated(&b, &kept)
	maps.Copy(stated, stillStated(&a, &kept))
	kept.Stated = state(stated)
	return kept
}

// stillStated returns what was stated for some values, less what is untrue of those now in force.
func stillStated(was, now *Values) map[string]string {
	stated := was.Stated.parse()
	for _, s := range table {
		if s.get(was) != s.get(now) {
			delete(stated, configOf(s.name).Name)
		}
	}
	if was.TimestampBefore != now.TimestampBefore || was.TimestampAfter != now.TimestampAfter {
		delete(stated, timestampDifference)
	}
	return stated
}

func laxer[T ~int64](a, b T) T {
	if a == Unlimited || b == Unlimited {
		return Unlimited
	}
	return max(a, b)
}

func wider(a, b Bound) Bound {
	if !a.Limited || !b.Limited {
		return Bound{}
	}
	return AtMost(max(a.Millis, b.Millis))
}
