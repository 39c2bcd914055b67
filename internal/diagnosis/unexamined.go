package diagnosis

import "fmt"

// checkUnexamined keeps a report that could not see everything from passing for a clean one.
func (e *examination) checkUnexamined() {
	var ids []int32
	for _, broker := range e.Metadata.Brokers {
		if e.answering[broker.ID] && e.Conditions[broker.ID] == nil {
			ids = append(ids, broker.ID)
		}
	}
	if len(ids) > 0 {
		e.add(Finding{
			Kind: "not-examined", Severity: Notice, Brokers: ids,
			Problem: fmt.Sprintf("the disks, logs and coordinators of %s were not examined", brokersNamed(ids)),
			Remedy:  "That needs the right to describe the cluster, and brokers of a later release than the first.",
		})
	}
}
