package main

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// target compares two measurements, or one without a peer to a number. A negative ratio is a ceiling.
type target struct {
	label, ours, peer, peerLabel string
	ratio                        float64
}

const floorOfAPublish = machine + " sync and round trip µs"

var targets = []target{
	{"64 writers, records/s", "sluice small records/s", "synced-kafka small records/s", "synced Kafka", 3},
	{"64 writers, records/s", "sluice small records/s", "default-kafka small records/s", "default Kafka", 1},
	{"The same over 1,000 partitions", "sluice spread records/s", "sluice small records/s", "64 partitions", 0.7},
	{"Bulk acks=all, MiB/s", "sluice bulk-all MiB/s", "synced-kafka bulk-all MiB/s", "synced Kafka", 1},
	{"Bulk acks=all, MiB/s", "sluice bulk-all MiB/s", "machine disk MiB/s", "the bare disk", 0.6},
	{"Bulk acks=1, MiB/s", "sluice uncompressed MiB/s", "default-kafka uncompressed MiB/s", "default Kafka", 1},
	{"Bulk acks=1, machine CPU s/GiB", "sluice uncompressed machine s/GiB", "default-kafka uncompressed machine s/GiB", "default Kafka", -0.8},
	{"Bulk acks=1 lz4, MiB/s", "sluice lz4 MiB/s", "default-kafka lz4 MiB/s", "default Kafka", 1},
	{"Bulk acks=1 lz4, machine CPU s/GiB", "sluice lz4 machine s/GiB", "default-kafka lz4 machine s/GiB", "default Kafka", -0.8},
	{"Reading a backlog, MiB/s", "sluice backlog MiB/s", "default-kafka backlog MiB/s", "default Kafka", 1},
	{"Reading a backlog, server CPU s/GiB", "sluice backlog CPU s/GiB", "default-kafka backlog CPU s/GiB", "default Kafka", -1},
	{"Produce to consume, p99 ms", "sluice latency p99 ms", "synced-kafka latency p99 ms", "synced Kafka", -0.5},
	{"16 queue workers on one partition, records/s", "sluice queue records/s", "default-kafka queue records/s", "default Kafka", 1},
	{"16 queue workers, a record at a time, records/s", "sluice queue-single records/s", "default-kafka queue-single records/s", "default Kafka", 1},
	{"One native publish from a blocking socket, p50 µs", "sluice blocking publish µs", floorOfAPublish, "a sync and a round trip", -2},
	{"The same from a Go connection, p50 µs", "sluice publish µs", floorOfAPublish, "a sync and a round trip", -2},
	{"SDK publish, MiB/s", "sdk write MiB/s", "franz-go write MiB/s", "franz-go", 0.8},
	{"SDK consume, MiB/s", "sdk read MiB/s", "franz-go read MiB/s", "franz-go", 0.8},
	{"Proxy mode write, MiB/s", "proxy write MiB/s", "haproxy write MiB/s", "HAProxy", 0.8},
	{"Proxy mode read, MiB/s", "proxy read MiB/s", "haproxy read MiB/s", "HAProxy", 0.8},
	{"Start to first write, ms", "sluice start ms", "default-kafka start ms", "Kafka", -1.0 / 30},
	{"RSS idle, MiB", "sluice idle MiB", "default-kafka idle MiB", "Kafka", -0.1},
	{"RSS under 64 writers, MiB", "sluice small MiB", "default-kafka small MiB", "Kafka", -0.1},
	{"Restart after a kill with 10 GiB, ms", "sluice restart 10 GiB ms", "sluice restart 1 GiB ms", "1 GiB", -2},
}

func medianOf(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// figure keeps three significant digits.
func figure(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64)
	return humanize.Commaf(rounded)
}

func (r *run) spread(key string) string {
	s := r.samples[key]
	if s == nil {
		return ""
	}
	return fmt.Sprintf("%s (%s–%s)", figure(medianOf(s)), figure(slices.Min(s)), figure(slices.Max(s)))
}

// compare reports false if either side was not measured.
func (r *run) compare(t target) (ratio float64, met, ok bool) {
	if r.samples[t.ours] == nil || t.peer != "" && r.samples[t.peer] == nil {
		return 0, false, false
	}
	ratio = medianOf(r.samples[t.ours])
	if t.peer != "" {
		ratio /= medianOf(r.samples[t.peer])
	}
	return ratio, t.ratio > 0 && ratio >= t.ratio || ratio <= -t.ratio, true
}

// report writes Markdown: the targets, then the measurements that they leave out.
func (r *run) report(w io.Writer, targets []target) {
	for i, sync := range r.samples["machine sync µs"] {
		r.samples[floorOfAPublish] = append(r.samples[floorOfAPublish], sync+r.samples["machine round trip µs"][i])
	}
	rest := maps.Clone(r.samples)
	fmt.Fprintln(w, "| Workload | Sluice | Against | Its figure | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
	for _, t := range targets {
		if ratio, met, ok := r.compare(t); ok {
			bound := map[bool]string{true: "≥ ", false: "≤ "}[t.ratio > 0] + figure(math.Abs(t.ratio))
			shown := figure(ratio)
			if t.peer == "" {
				shown = ""
			}
			fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s | %s |\n",
				t.label, r.spread(t.ours), t.peerLabel, r.spread(t.peer), shown, bound, map[bool]string{true: "yes", false: "**no**"}[met])
			delete(rest, t.ours)
			delete(rest, t.peer)
		}
	}
	fmt.Fprintln(w, "\n| Subject | Measurement | Figure |\n|---|---|---|")
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		subject, metric, _ := strings.Cut(key, " ")
		fmt.Fprintf(w, "| %s | %s | %s |\n", subject, metric, r.spread(key))
	}
}

// chart draws how many times better or worse than Kafka each result is, on a log scale.
func (r *run) chart() []byte {
	const width, rowHeight, top, parity, perDoubling = 900, 26, 44, 470, 46
	var rows bytes.Buffer
	y := top
	for _, t := range targets {
		better, _, ok := r.compare(t)
		if !ok || !strings.Contains(t.peerLabel, "Kafka") {
			continue
		}
		if t.ratio < 0 {
			better = 1 / better
		}
		end := parity + perDoubling*math.Log2(better)
		fmt.Fprintf(&rows, `<text x="8" y="%d">%s, against %s</text>`+"\n", y+14, html.EscapeString(t.label), t.peerLabel)
		fmt.Fprintf(&rows, `<rect x="%.0f" y="%d" width="%.0f" height="18" fill="%s"/>`+"\n",
			min(end, parity), y, math.Abs(end-parity), map[bool]string{true: "#1f77b4", false: "#d95f02"}[better >= 1])
		fmt.Fprintf(&rows, `<text x="%.0f" y="%d">%s×</text>`+"\n", max(end, parity)+6, y+14, figure(better))
		y += rowHeight
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="8" y="24" font-weight="bold">How many times better than Apache Kafka (log scale; left of the line is worse)</text>
%s<line x1="%d" x2="%[4]d" y1="%d" y2="%d" stroke="black"/>
</svg>
`, width, y+8, &rows, parity, top-4, y)
}
