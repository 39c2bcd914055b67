package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	endToEnd     = "produce to consume"
	commitToRead = "commit to read"
)

// variant is a workload or a suffix of systems' names, and the words for it.
type variant struct{ name, words string }

var (
	replications = []variant{{"", "one replica"}, {"-x3", "three replicas"}}
	keyedLoads   = []variant{{"keyed-1", "1 partition"}, {"keyed-100", "100 partitions"}, {"keyed-1000", "1,000 partitions"}}
)

// comparison is one figure of EchoLog and the same of Kafka.
type comparison struct {
	name            string
	workload, phase string
	metric          Metric
	ours, theirs    string
	// bound is the target for our figure divided by theirs, or 0 if there is none.
	bound float64
}

func (c comparison) moreIsBetter() bool { return c.metric == Throughput || c.metric == TransactionRate }

// comparisons lists all that is compared with Kafka.
func comparisons() []comparison {
	keyed := func(name string, loads []variant, metric Metric, kafkaSuffix string, bound float64) (list []comparison) {
		for _, replicas := range replications {
			for _, load := range loads {
				list = append(list, comparison{
					fmt.Sprintf(name, load.words+", "+replicas.words), load.name, "produce", metric,
					"echolog" + replicas.name, "kafka" + replicas.name + kafkaSuffix, bound,
				})
			}
		}
		return list
	}
	return slices.Concat(
		keyed("keyed produce, %s, to Kafka as shipped", keyedLoads, Throughput, "", 1.2),
		keyed("keyed produce, %s, to Kafka that syncs", keyedLoads[1:], Throughput, "-sync", 3),
		keyed("Java producer, %s, to Kafka as shipped", []variant{{"java-100", "100 partitions"}}, Throughput, "", 0),
		[]comparison{
			{"p50 from produce to consume at 10,000 records/s, to Kafka", "paced-100", endToEnd, P50, "echolog-x3", "kafka-x3", 2},
			{"p99 from produce to consume at 10,000 records/s, to Kafka", "paced-100", endToEnd, P99, "echolog-x3", "kafka-x3", 1},
			{"p50 from produce to consume at half of Kafka's top rate, to Kafka", "paced-half", endToEnd, P50, "echolog-x3", "kafka-x3", 2},
			{"p99 from produce to consume at half of Kafka's top rate, to Kafka", "paced-half", endToEnd, P99, "echolog-x3", "kafka-x3", 1},
			{"consume at the tail, to Kafka", "reader-tail", "consume", Throughput, "echolog", "kafka", 1},
			{"consume 5 s behind, to Kafka", "reader-behind", "consume", Throughput, "echolog", "kafka", 1},
			{"consume from cold disk, to Kafka", "reader-behind", "cold consume", Throughput, "echolog", "kafka", 1},
		},
		transactionComparisons(),
		moveComparisons(),
		tlsComparisons(),
		keyed("broker CPU per GB, %s, to Kafka", keyedLoads, ServerCPU, "", 0.6),
		keyed("resident memory, %s, to Kafka", keyedLoads, PeakResident, "", 0.25),
	)
}

func transactionComparisons() (list []comparison) {
	for _, figure := range []struct {
		words  string
		metric Metric
	}{{"small transactions", TransactionRate}, {"p50 from commit to read", P50}, {"p99 from commit to read", P99}} {
		for _, replicas := range replications {
			for _, load := range []variant{{"transactions-1", "1 producer"}, {"transactions-16", "16 producers"}} {
				list = append(list, comparison{
					fmt.Sprintf("%s, %s, %s, to Kafka as shipped", figure.words, load.words, replicas.words), load.name, commitToRead, figure.metric,
					"echolog" + replicas.name, "kafka" + replicas.name, 1,
				})
			}
		}
	}
	return list
}

func (r *Results) kafkaTargets() []Target {
	var targets []Target
	for _, c := range comparisons() {
		if c.bound > 0 {
			targets = append(targets, Target{c.name, r.ratio(c.workload, c.ours, c.theirs, c.phase, c.metric), c.bound, c.moreIsBetter()})
		}
	}
	return targets
}

// kafkaSection returns each comparison that the run has, won or lost, and their charts.
func (r *Results) kafkaSection() string {
	lines := [][]string{{"measure", "unit", "EchoLog", "Kafka", "ratio", "ahead", "rounds"}}
	losses := 0
	for _, c := range comparisons() {
		ratio := r.ratio(c.workload, c.ours, c.theirs, c.phase, c.metric)
		if math.IsNaN(ratio) {
			continue
		}
		ahead := "EchoLog"
		if ratio == 1 {
			ahead = "neither"
		} else if ratio > 1 != c.moreIsBetter() {
			ahead = "**Kafka**"
			losses++
		}
		figure := func(system string) string { return cell(r.row(Key{c.workload, system, c.phase}).figure(c.metric)) }
		rounds := slices.Compact([]string{r.describeRounds(c.workload, c.ours), r.describeRounds(c.workload, c.theirs)})
		lines = append(lines, []string{c.name, string(c.metric), figure(c.ours), figure(c.theirs), number(ratio), ahead, strings.Join(rounds, "; Kafka ")})
	}
	if len(lines) == 1 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n## Beside Apache Kafka\n\nEchoLog syncs before it acknowledges, and Kafka as shipped does not. "+
		"Kafka is ahead in %d of these %d measures. After ± stands half the range of the rounds.\n\n%s", losses, len(lines)-1, table(lines))
	for _, chart := range r.kafkaCharts() {
		fmt.Fprintf(&text, "\n![%s](%s)\n", chart.title, chart.fileName())
	}
	return text.String()
}
