package main

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
)

// The chart's size and margins, and its range of rates in MiB/s.
const (
	chartWidth, chartHeight         = 900, 460
	chartLeft, chartRight           = 60, 730
	chartTop, chartBottom           = 50, 380
	lowestRate, highestRate float64 = 1, 4096
)

func chartX(point, points int) float64 {
	return chartLeft + float64((chartRight-chartLeft)*point)/float64(points-1)
}

func chartY(rate float64) float64 {
	return chartBottom - (chartBottom-chartTop)*math.Log(rate/lowestRate)/math.Log(highestRate/lowestRate)
}

// chart draws the sweep on log scales, with Sluice's ratio to Kafka under each size.
func (r *run) chart() []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="8" y="24" font-size="14" font-weight="bold">%d writers with one acks=all batch in flight each: MiB/s by the size of the batch</text>
`, chartWidth, chartHeight, sweepWriters)
	for rate := lowestRate; rate <= highestRate; rate *= 4 {
		fmt.Fprintf(&svg, `<path d="M%d %.0fH%d" stroke="#ddd"/><text x="%d" y="%.0f" text-anchor="end">%.0f</text>`+"\n",
			chartLeft, chartY(rate), chartRight, chartLeft-8, chartY(rate)+4, rate)
	}
	shapes := sweepShapes()
	for i, shape := range shapes {
		key := " " + shape.metric + " MiB/s"
		lines := []string{strings.Replace(strings.TrimPrefix(shape.metric, "sweep "), ".0", "", 1)}
		if ratios := r.ratios(sluice+key, defaultKafka+key); len(ratios) > 0 {
			lines = append(lines, fmt.Sprintf("%.2f", medianOf(ratios)), fmt.Sprintf("%.1f–%.1f", slices.Min(ratios), slices.Max(ratios)))
		}
		for row, text := range lines {
			fmt.Fprintf(&svg, `<text x="%.0f" y="%d" text-anchor="middle">%s</text>`+"\n", chartX(i, len(shapes)), chartBottom+20*(row+1), text)
		}
	}
	for row, text := range []string{"Sluice over Kafka, median", "lowest and highest round"} {
		fmt.Fprintf(&svg, `<text x="%d" y="%d">%s</text>`+"\n", chartRight+26, chartBottom+20*(row+2), text)
	}
	for i, line := range []struct{ subject, label, style string }{
		{sluice, "Sluice, which syncs", `stroke="#1f77b4" stroke-width="3"`},
		{defaultKafka, "Kafka, which does not", `stroke="#d95f02" stroke-width="3"`},
		{clientLimit, "The client's limit", `stroke="#555" stroke-dasharray="2 3"`},
		{diskLimit, "The disk's limit", `stroke="#555" stroke-dasharray="8 4"`},
	} {
		var points []string
		for i, shape := range shapes {
			if rates := r.samples[line.subject+" "+shape.metric+" MiB/s"]; rates != nil {
				points = append(points, fmt.Sprintf("%.0f,%.0f", chartX(i, len(shapes)), chartY(medianOf(rates))))
			}
		}
		y := chartTop + 20*i
		fmt.Fprintf(&svg, `<polyline points="%s" fill="none" %s/>`+"\n", strings.Join(points, " "), line.style)
		fmt.Fprintf(&svg, `<path d="M%d %dh24" %s/><text x="%d" y="%d">%s</text>`+"\n", chartRight+12, y, line.style, chartRight+42, y+4, line.label)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
