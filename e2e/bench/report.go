package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

func medianOf(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// figure keeps three significant digits.
func figure(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64)
	return humanize.Commaf(rounded)
}

// spread gives the median, the lowest and the highest.
func spread(samples []float64) string {
	if len(samples) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s–%s)", figure(medianOf(samples)), figure(slices.Min(samples)), figure(slices.Max(samples)))
}

// ratios divides each round's measurement by its peer's in the same round.
func (r *run) ratios(ours, peer string) (ratios []float64) {
	for i := range min(len(r.samples[ours]), len(r.samples[peer])) {
		ratios = append(ratios, r.samples[ours][i]/r.samples[peer][i])
	}
	return ratios
}

// judged returns the values that a target is about, or none if they were not measured.
func (r *run) judged(t target) []float64 {
	if t.peer == "" {
		return r.samples[t.ours]
	}
	return r.ratios(t.ours, t.peer)
}

func (t target) bound() string {
	if t.ratio > 0 {
		return "≥ " + figure(t.ratio)
	}
	return "≤ " + figure(math.Abs(t.ratio))
}

func (t target) verdict(value float64) string {
	if t.ratio > 0 && value >= t.ratio || value <= -t.ratio {
		return "yes"
	}
	return "**no**"
}

// limitsOf names the limits that were measured for a row.
func (r *run) limitsOf(t target) string {
	_, metric, _ := strings.Cut(t.ours, " ")
	var limits []string
	for _, subject := range []string{clientLimit, diskLimit, loopbackLimit, floorLimit, brokerLimit, relayLimit} {
		if samples := r.samples[subject+" "+metric]; samples != nil && subject != t.peerLabel {
			limits = append(limits, subject+" "+figure(medianOf(samples)))
		}
	}
	return strings.Join(limits, "; ")
}

// report writes Markdown: the targets, then the measurements that they leave out.
func (r *run) report(w io.Writer, targets []target) {
	rest := maps.Clone(r.samples)
	fmt.Fprintln(w, "| Workload | Sluice | Against | Its figure | Ratio | Target | Met | Limit |\n|---|---|---|---|---|---|---|---|")
	for _, t := range targets {
		judged := r.judged(t)
		if len(judged) == 0 {
			continue
		}
		cells := []string{
			t.label, spread(r.samples[t.ours]), t.peerLabel, spread(r.samples[t.peer]),
			spread(r.ratios(t.ours, t.peer)), t.bound(), t.verdict(medianOf(judged)), r.limitsOf(t),
		}
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
		delete(rest, t.ours)
		delete(rest, t.peer)
	}
	fmt.Fprintln(w, "\n| Measurement | Subject | Figure |\n|---|---|---|")
	var rows []string
	for key, samples := range rest {
		subject, metric, _ := strings.Cut(key, " ")
		rows = append(rows, fmt.Sprintf("| %s | %s | %s |", metric, subject, spread(samples)))
	}
	slices.Sort(rows)
	fmt.Fprintln(w, strings.Join(rows, "\n"))
}
