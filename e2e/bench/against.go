package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/sluice/sluice/e2e/harness"
)

// allowedGrowth is how much more CPU a small write may take than in the other binary.
const allowedGrowth = 1.1

// against measures small writes on this tree and on another binary of Sluice, in
// alternating turns. It fails if this tree takes too much more CPU for each record.
func (r *run) against(binary string, rounds int, w io.Writer) error {
	const other = "other"
	binaries, turns := map[string]string{sluice: "", other: binary}, []string{sluice, other}
	for range rounds {
		for _, name := range turns {
			syscall.Sync()
			err := r.withSluice(harness.Options{Binary: binaries[name]}, func(_ *harness.Server, s server) error {
				s.name = name
				return r.small(s, "small", writers, r.duration/2)
			})
			if err = errors.Join(err, r.ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		slices.Reverse(turns)
	}

	const cpu = "small CPU µs/record"
	ratio := func(metric string) float64 {
		return medianOf(r.samples[sluice+" "+metric]) / medianOf(r.samples[other+" "+metric])
	}
	fmt.Fprintln(w, "| Measurement | This tree | The other binary | Ratio |\n|---|---|---|---|")
	for _, metric := range []string{cpu, "small records/s"} {
		fmt.Fprintf(w, "| %s | %s | %s | %.3f |\n", metric, r.spread(sluice+" "+metric), r.spread(other+" "+metric), ratio(metric))
	}
	if ratio(cpu) > allowedGrowth {
		return fmt.Errorf("a small write takes %.3f times the CPU, and %v is allowed", ratio(cpu), allowedGrowth)
	}
	return nil
}
