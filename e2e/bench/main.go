// Command bench measures Sluice against Apache Kafka and against the limits of the
// machine, in alternating rounds of one run, and prints medians, spreads and ratios.
// It needs Linux, Java, Maven and HAProxy, 20 GiB of disk, and a quiet machine.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/e2e/harness"
)

func main() {
	log.SetFlags(log.Ltime)
	debug.SetGCPercent(400) // The clients share the cores, and their collector would show in every server's figure.
	if err := measure(); err != nil {
		log.Fatal(err)
	}
}

func measure() (err error) {
	r := &run{samples: map[string][]float64{}}
	flag.IntVar(&r.rounds, "rounds", 5, "how often each server is measured")
	only := flag.String("only", "", "`regexp` of workloads: "+strings.Join(workloadNames(), ", "))
	sizes := flag.String("sizes", ".*", "`regexp` of the batch sizes of the sweep, in bytes")
	flag.StringVar(&r.otherBinary, "against", "", "compare with another sluice `binary` in Kafka's place; without -only, in the CPU of small writes")
	flag.BoolVar(&r.limits, "limits", true, "also measure the limits that the client, the disk and the loopback set")
	chart := flag.String("chart", "", "write an SVG chart to this `file`")
	flag.DurationVar(&r.duration, "duration", 2*time.Second, "length of each timed turn")
	flag.Float64Var(&r.scale, "scale", 1, "factor on the warm-ups, and on the sizes of the bulk workloads")
	flag.Parse()
	if *only == "" {
		*only = ".*"
		if r.otherBinary != "" {
			*only = "bare"
		}
	}
	if r.only, err = regexp.Compile("^(?:" + *only + ")$"); err != nil {
		return err
	}
	if r.sizes, err = regexp.Compile("^(?:" + *sizes + ")$"); err != nil {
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

	// What has been measured is shown even if a later workload fails.
	err = r.runWorkloads()
	if r.otherBinary != "" {
		r.reportAgainst(os.Stdout)
		if err != nil {
			return err
		}
		return r.checkGrowth()
	}
	r.report(os.Stdout, targets)
	if *chart == "" {
		return err
	}
	return errors.Join(err, os.WriteFile(*chart, r.chart(), 0o644))
}
