package diagnosis

import (
	"fmt"
	"strings"
)

// maxNamed bounds the partitions or topics that one sentence names.
const maxNamed = 3

func runbook(anchor string) string { return "docs/operations.md#" + anchor }

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Partition) }

func agree(count int, one, many string) string {
	if count == 1 {
		return one
	}
	return many
}

func counted(count int, noun string) string {
	return fmt.Sprintf("%d %s", count, agree(count, noun, noun+"s"))
}

// listed gives "a", "a and b", or "a, b, c and 7 more".
func listed[Item any](items []Item, most int) string {
	var texts []string
	for _, item := range items[:min(len(items), most)] {
		texts = append(texts, fmt.Sprint(item))
	}
	if len(items) > most {
		texts = append(texts, fmt.Sprintf("%d more", len(items)-most))
	}
	if len(texts) < 2 {
		return strings.Join(texts, "")
	}
	return strings.Join(texts[:len(texts)-1], ", ") + " and " + texts[len(texts)-1]
}

func brokersNamed(ids []int32) string {
	return agree(len(ids), "broker ", "brokers ") + listed(ids, len(ids))
}

func partitionsNamed(partitions []Partition) string {
	return fmt.Sprintf("%s (%s)", counted(len(partitions), "partition"), listed(partitions, maxNamed))
}
