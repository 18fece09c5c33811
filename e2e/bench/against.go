package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// allowedGrowth is how much more CPU a small write may take than in the other binary.
const allowedGrowth = 1.1

// reportAgainst compares everything that was measured on both builds.
func (r *run) reportAgainst(w io.Writer) {
	fmt.Fprintln(w, "| Measurement | This tree | The other binary | Ratio |\n|---|---|---|---|")
	for _, key := range slices.Sorted(maps.Keys(r.samples)) {
		if metric, ok := strings.CutPrefix(key, otherSluice+" "); ok {
			ours := sluice + " " + metric
			fmt.Fprintf(w, "| %s | %s | %s | %s |\n", metric, spread(r.samples[ours]), spread(r.samples[key]), spread(r.ratios(ours, key)))
		}
	}
}

func (r *run) checkGrowth() error {
	const cpu = " small CPU µs/record"
	ratios := r.ratios(sluice+cpu, otherSluice+cpu)
	if len(ratios) > 0 && medianOf(ratios) > allowedGrowth {
		return fmt.Errorf("a small write takes %.3f times the CPU, and %v is allowed", medianOf(ratios), allowedGrowth)
	}
	return nil
}
