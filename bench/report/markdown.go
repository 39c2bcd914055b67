package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// markdown returns the whole report, which links the charts beside it.
func (r *Results) markdown() string {
	var text strings.Builder
	machine, settings := r.Machine, r.Settings
	fmt.Fprintf(&text, "# Benchmark results\n\nMeasured on %s with `bench/run.sh`. A figure is the median of its rounds. "+
		"The tables give the number of rounds, and the time for which a phase writes; a brief phase also ends after %s.\n\n",
		r.Started.Format("2006-01-02"), humanize.IBytes(uint64(settings.MaxBytes)))
	if settings.Quick {
		text.WriteString("**A quick run checks the harness. Its figures mean nothing.**\n\n")
	}
	fmt.Fprintf(&text, "- Machine: %s, %d cores, %s of memory, %s.\n", machine.CPU, machine.Cores, humanize.IBytes(machine.MemoryBytes), machine.Kernel)
	fmt.Fprintf(&text, "- Disk: %s. A synced write of 4 KiB takes %s ms (p99 %s ms).\n", machine.FileSystem, number(machine.Sync.P50), number(machine.Sync.P99))
	fmt.Fprintf(&text, "- Versions: %s.\n", strings.Join(r.Versions, ", "))
	if len(r.Missing) > 0 {
		fmt.Fprintf(&text, "- **Not a full run:** %d trials have no figures, and their targets are left out.\n", len(r.Missing))
	}
	for _, failure := range r.Failures {
		firstLine, _, _ := strings.Cut(failure, "\n")
		fmt.Fprintf(&text, "- **Failed:** %s\n", firstLine)
	}
	text.WriteString(r.kafkaSection())
	fmt.Fprintf(&text, "\n## Targets\n\n%s\n## Charts\n", r.TargetTable())
	for _, chart := range r.peerCharts() {
		fmt.Fprintf(&text, "\n![%s](%s)\n", chart.title, chart.fileName())
	}
	text.WriteString("\n## Every figure\n\nA cell is the median of the rounds, then half their range as a share of it.\n")
	var workloads []string
	for _, row := range r.Rows {
		if !slices.Contains(workloads, row.Workload) {
			workloads = append(workloads, row.Workload)
			text.WriteString(r.workloadTable(row.Workload))
		}
	}
	return text.String()
}

// TargetTable returns each target beside its figure.
func (r *Results) TargetTable() string {
	lines := [][]string{{"measure", "figure", "target", "result"}}
	for _, target := range r.Targets() {
		figure, bound, result, nearMiss := number(target.Figure), "at most ", "**missed**", "just over "
		if target.AtLeast {
			bound, nearMiss = "at least ", "just under "
		}
		switch {
		case target.Met():
			result = "met"
		case !target.Measured():
			result = "**not measured**"
		case figure == number(target.Bound):
			figure = nearMiss + figure
		}
		lines = append(lines, []string{target.Name, figure, bound + number(target.Bound), result})
	}
	return table(lines)
}

func (r *Results) workloadTable(workload string) string {
	rows := slices.DeleteFunc(slices.Clone(r.Rows), func(row *Row) bool { return row.Workload != workload })
	var phases []string
	var metrics []Metric
	heading := []string{"phase", "system", "acknowledged when", "rounds"}
	for _, row := range rows {
		phases = append(phases, row.Phase)
		for _, figure := range row.Figures {
			if !slices.Contains(metrics, figure.Metric) {
				metrics, heading = append(metrics, figure.Metric), append(heading, string(figure.Metric))
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b *Row) int { return slices.Index(phases, a.Phase) - slices.Index(phases, b.Phase) })
	lines := [][]string{heading}
	for _, row := range rows {
		line := []string{row.Phase, row.System, row.Durability, r.describeRounds(row.Workload, row.System)}
		for _, metric := range metrics {
			line = append(line, cell(row.figure(metric)))
		}
		lines = append(lines, line)
	}
	return fmt.Sprintf("\n### %s\n\n%s.\n\n%s", workload, rows[0].Shape, table(lines))
}

func cell(figure *Figure) string {
	switch {
	case figure == nil:
		return ""
	case len(figure.Samples) == 1 || figure.Median == 0:
		return number(figure.Median)
	default:
		return fmt.Sprintf("%s ±%.0f%%", number(figure.Median), 50*(figure.Max-figure.Min)/figure.Median)
	}
}

// number rounds to three significant digits, which is more than the rounds agree on.
func number(value float64) string {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return "-"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // It was just formatted.
	return humanize.Commaf(rounded)
}

func table(lines [][]string) string {
	var text strings.Builder
	for i, line := range lines {
		text.WriteString("| " + strings.Join(line, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(line)) + "|\n")
		}
	}
	return text.String()
}
