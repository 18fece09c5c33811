// Command bench measures Sluice against Apache Kafka and against the machine,
// in alternating rounds of one run, and prints medians, spreads and ratios. It
// needs Linux, Java, Maven and HAProxy, 20 GiB of disk, and a quiet machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

// run is one invocation: its settings, and what it has measured.
type run struct {
	ctx      context.Context
	dir      string
	only     *regexp.Regexp
	duration time.Duration
	scale    float64
	samples  map[string][]float64
	// warmed is what warmMemory last mapped.
	warmed []byte
}

func (r *run) record(subject, metric string, value float64) {
	log.Printf("%-14s %-24s %.4g", subject, metric, value)
	r.samples[subject+" "+metric] = append(r.samples[subject+" "+metric], value)
}

func (r *run) gibibytes(n float64) int64 { return int64(n * r.scale * (1 << 30)) }

// step is a workload that -only can select.
type step struct {
	name string
	do   func() error
}

func (r *run) steps(steps ...step) error {
	for _, s := range steps {
		if r.only.MatchString(s.name) {
			syscall.Sync() // No workload pays for the one before it.
			if err := errors.Join(r.ctx.Err(), s.do()); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	return nil
}

// repeat is for workloads of a second or two, which a hiccup of the machine can spoil.
func repeat(do func() error) (err error) {
	for i := 0; i < 3 && err == nil; i++ {
		err = do()
	}
	return err
}

func main() {
	log.SetFlags(log.Ltime)
	if err := measure(); err != nil {
		log.Fatal(err)
	}
}

func measure() (err error) {
	r := &run{samples: map[string][]float64{}}
	rounds := flag.Int("rounds", 3, "how often each server is measured")
	only := flag.String("only", ".*", "regexp of workloads: machine, start, small, spread, latency, bulk-all, bulk-one, publish, queue, sdk, proxy, restart")
	alone := flag.Bool("alone", false, "leave Kafka out")
	against := flag.String("against", "", "compare the CPU of small writes with that of another sluice `binary`, and do nothing else")
	chart := flag.String("chart", "", "write an SVG chart to this `file`")
	flag.DurationVar(&r.duration, "duration", 4*time.Second, "length of each timed workload")
	flag.Float64Var(&r.scale, "scale", 1, "factor on the sizes of the bulk workloads")
	flag.Parse()
	if r.only, err = regexp.Compile("^(?:" + *only + ")$"); err != nil {
		return err
	}
	var stop func()
	r.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if r.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.dir)
	defer harness.RemoveBinary()
	if _, err := harness.Binary(); err != nil {
		return err
	}

	if *against != "" {
		return r.against(*against, *rounds, os.Stdout)
	}

	turns := []func() error{r.sluiceRound, r.kafkaRound}
	if *alone {
		turns = turns[:1]
	}
	for round := range *rounds {
		log.Printf("round %d of %d", round+1, *rounds)
		if err := r.steps(step{"machine", r.machine}); err != nil {
			return err
		}
		for _, turn := range turns {
			if err := turn(); err != nil {
				return err
			}
		}
		slices.Reverse(turns)
	}
	if err := r.steps(step{"restart", func() error { return r.restarts(*rounds) }}); err != nil {
		return err
	}
	r.report(os.Stdout, targets)
	if *chart == "" {
		return nil
	}
	return os.WriteFile(*chart, r.chart(), 0o644)
}
