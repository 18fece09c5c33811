package main

import (
	"fmt"
	"log"
	"slices"
)

// workload is what -only can select.
type workload struct {
	name string
	do   func(*run, *pair) error
}

// stage is a list of workloads for one pair of running servers.
type stage struct {
	// start is nil if the workloads start their own.
	start     func(*run) (*pair, error)
	workloads []workload
}

var stages = []stage{
	{nil, []workload{{"start", (*run).starts}}},
	{(*run).startPlain, []workload{
		{"writers", (*run).manyWriters}, // First, since it takes the servers' resident memory.
		{"bare", (*run).bareWriters},
		{"sweep", (*run).sweep},
		{"perf-test", (*run).perfTests},
		{"commits", (*run).commits},
		{"transactions", (*run).transactions},
		{"latency", (*run).latencies},
		{"bulk-all", (*run).bulkSynced},
		{"bulk-one", (*run).bulkBuffered},
		{"queue", (*run).queues},
		{"publish", (*run).publishes},
		{"sdk", (*run).libraries},
		{"relay", (*run).relays},
		{"spread", (*run).spreadWriters},
		{"cold", (*run).coldReads}, // Last, since its restarts undo the JVM's warm-up.
	}},
	{(*run).startTLS, []workload{{"tls", (*run).overTLS}}},
	{nil, []workload{{"cluster", (*run).beforeCluster}, {"restart", (*run).restarts}}},
}

func workloadNames() (names []string) {
	for _, s := range stages {
		for _, w := range s.workloads {
			names = append(names, w.name)
		}
	}
	return names
}

func (r *run) runWorkloads() error {
	for _, s := range stages {
		s.workloads = slices.DeleteFunc(slices.Clone(s.workloads), func(w workload) bool { return !r.only.MatchString(w.name) })
		if err := r.runStage(s); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) runStage(s stage) (err error) {
	var servers *pair
	if s.start != nil && len(s.workloads) > 0 {
		if servers, err = s.start(r); err != nil {
			return err
		}
		defer servers.close()
	}
	for _, w := range s.workloads {
		log.Print("workload ", w.name)
		if err := w.do(r, servers); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}
