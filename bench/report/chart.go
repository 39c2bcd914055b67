package report

import (
	"cmp"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// chart compares the systems of one workload's phase.
type chart struct {
	title, workload, phase string
	metric                 Metric
	rows                   []*Row
}

var (
	ownColor   = color.RGBA{R: 0x2F, G: 0x7E, B: 0xD8, A: 0xFF}
	otherColor = color.RGBA{R: 0xB4, G: 0xB9, B: 0xC0, A: 0xFF}
)

// charts returns those for which the run has rows.
func (r *Results) charts() []chart { return slices.Concat(r.kafkaCharts(), r.peerCharts()) }

func (r *Results) kafkaCharts() []chart {
	return r.fill([]chart{
		{title: "Sustained keyed produce, 1 partition", workload: "keyed-1", phase: "produce", metric: Throughput},
		{title: "Sustained keyed produce, 100 partitions", workload: "keyed-100", phase: "produce", metric: Throughput},
		{title: "Sustained keyed produce, 1,000 partitions", workload: "keyed-1000", phase: "produce", metric: Throughput},
		{title: "Kafka's Java producer, 100 partitions", workload: "java-100", phase: "produce", metric: Throughput},
		{title: "Produce to consume at 10,000 records/s (less is better)", workload: "paced-100", phase: endToEnd, metric: P99},
		{title: "Produce to consume at half of Kafka's top rate (less is better)", workload: "paced-half", phase: endToEnd, metric: P99},
		{title: "Small transactions, 16 producers", workload: "transactions-16", phase: commitToRead, metric: TransactionRate},
		{title: "Commit to read, 1 producer (less is better)", workload: "transactions-1", phase: commitToRead, metric: P99},
		{title: "A reader at the tail", workload: "reader-tail", phase: "consume", metric: Throughput},
		{title: "A reader 5 s behind", workload: "reader-behind", phase: "consume", metric: Throughput},
		{title: "A reader of cold data", workload: "reader-behind", phase: "cold consume", metric: Throughput},
	})
}

func (r *Results) peerCharts() []chart {
	return r.fill([]chart{
		{title: "Sustained produce beside the ceiling", workload: "sustained", phase: "produce", metric: Throughput},
		{title: "Produce, 1 KiB records", workload: "client-1KiB", phase: "produce", metric: Throughput},
		{title: "Consume, 1 KiB records", workload: "client-1KiB", phase: "consume", metric: Throughput},
		{title: "Produce, 100 B records", workload: "client-100B", phase: "produce", metric: Throughput},
		{title: "Consume, 100 B records", workload: "client-100B", phase: "consume", metric: Throughput},
		{title: "Produce to three replicas, 1 KiB records", workload: "client-replicated", phase: "produce", metric: Throughput},
		{title: "64 connections, one record per request", workload: "client-unbatched", phase: "produce", metric: RecordRate},
		{title: "Latency from produce to consume (less is better)", workload: "latency", phase: "produce to consume", metric: P99},
		{title: "Raw produce beside the ceiling, 1 KiB records", workload: "raw-1KiB", phase: "produce", metric: Throughput},
		{title: "Raw consume beside the ceiling, 1 KiB records", workload: "raw-1KiB", phase: "consume", metric: Throughput},
	})
}

// fill gives the charts their rows, and drops those that have none.
func (r *Results) fill(charts []chart) []chart {
	for i := range charts {
		c := &charts[i]
		for _, row := range r.Rows {
			if row.Workload == c.workload && row.Phase == c.phase && row.figure(c.metric) != nil {
				c.rows = append(c.rows, row)
			}
		}
		slices.SortFunc(c.rows, func(a, b *Row) int { return cmp.Compare(a.figure(c.metric).Median, b.figure(c.metric).Median) })
	}
	return slices.DeleteFunc(charts, func(c chart) bool { return len(c.rows) == 0 })
}

func (c chart) fileName() string {
	return c.workload + "-" + strings.ReplaceAll(c.phase, " ", "-") + ".svg"
}

// save draws a bar to each median, and a line over the range of the rounds. Labels
// stand above the bars, where a viewer's wider font runs into nothing.
func (c chart) save(path string) error {
	picture := plot.New()
	picture.Title.Text, picture.X.Label.Text = c.title, string(c.metric)
	var medians plotter.XYLabels
	for i, row := range c.rows {
		figure, y := row.figure(c.metric), float64(i)
		bar, err := plotter.NewBarChart(plotter.Values{figure.Median}, vg.Points(14))
		if err != nil {
			return err
		}
		bar.Horizontal, bar.XMin, bar.Color, bar.LineStyle.Width = true, y, otherColor, 0
		if strings.HasPrefix(row.System, "echolog") {
			bar.Color = ownColor
		}
		spread, err := plotter.NewLine(plotter.XYs{{X: figure.Min, Y: y}, {X: figure.Max, Y: y}})
		if err != nil {
			return err
		}
		picture.Add(bar, spread)
		medians.XYs = append(medians.XYs, plotter.XY{Y: y})
		medians.Labels = append(medians.Labels, row.System+": "+number(figure.Median)+" ("+row.Durability+")")
	}
	labels, err := plotter.NewLabels(medians)
	if err != nil {
		return err
	}
	labels.Offset = vg.Point{Y: 9}
	picture.Add(labels)
	picture.HideY()
	picture.X.Min, picture.X.Max = 0, picture.X.Max*1.12
	picture.Y.Min, picture.Y.Max = -0.4, float64(len(c.rows))-0.3
	picture.X.Tick.Marker = plot.TickerFunc(plainTicks)
	return picture.Save(vg.Points(640), vg.Points(float64(64+34*len(c.rows))), path)
}

func plainTicks(low, high float64) []plot.Tick {
	ticks := plot.DefaultTicks{}.Ticks(low, high)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = number(tick.Value)
		}
	}
	return ticks
}
