package main

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/sluice/sluice/e2e/oracle"
)

var perfSummary = regexp.MustCompile(`(?m)^\d+ records sent, ([\d.]+) records/sec .* ms 99th`)

// perfTests runs Kafka's own producer perf test with the client's defaults.
func (r *run) perfTests(p *pair) error {
	const partitions, recordBytes = 6, 1000
	records := int64(400_000 * r.scale)
	if err := r.warmMemory(1); err != nil {
		return err
	}
	return r.alternate(on(func(s server) error {
		return r.withTopic(s, partitions, func(t *topic) error {
			cmd, err := oracle.JavaWith(r.ctx, append([]string{"-Xmx512M"}, kafkaJVM...), oracle.ProducerPerfTest,
				"--bootstrap-server", s.addr, "--topic", t.name, "--throughput", "-1",
				"--num-records", fmt.Sprint(records), "--record-size", fmt.Sprint(recordBytes))
			if err != nil {
				return err
			}
			cmd.WaitDelay = time.Second
			used := meter(s.pid)
			printed, err := cmd.CombinedOutput()
			summary := perfSummary.FindSubmatch(printed)
			if err != nil || summary == nil {
				return fmt.Errorf("the perf test gave no summary (%w):\n%s", err, printed)
			}
			rate, err := strconv.ParseFloat(string(summary[1]), 64)
			if err != nil {
				return err
			}
			// The tool's own clock leaves out the start of its JVM.
			r.recordRate(s, "perf-test", "records", float64(records), usage{seconds: float64(records) / rate, server: used().server})
			return r.expect(t, records)
		})
	}, p.withSink()...))
}
