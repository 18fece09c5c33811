package main

import (
	"context"
	"errors"
	"log"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// run is one invocation: its settings, and what it has measured.
type run struct {
	ctx  context.Context
	dir  string
	only *regexp.Regexp
	// sizes selects among the batch sizes of the sweep, in bytes.
	sizes    *regexp.Regexp
	rounds   int
	duration time.Duration
	scale    float64
	limits   bool
	// otherBinary, if set, is a build of Sluice that takes Kafka's place.
	otherBinary string

	// samples has one value for each round, so those with the same index were taken side by side.
	samples   map[string][]float64
	warmingUp bool
	// warmed is what warmMemory last mapped.
	warmed []byte
}

func (r *run) record(subject, metric string, value float64) {
	if r.warmingUp {
		return
	}
	log.Printf("%-14s %-36s %.4g", subject, metric, value)
	r.samples[subject+" "+metric] = append(r.samples[subject+" "+metric], value)
}

func (r *run) gibibytes(n float64) int64 { return int64(n * r.scale * (1 << 30)) }

// turn is one subject's part in a round.
type turn struct {
	measure func() error
	// warmUp is for how long it is repeated, unrecorded, before the first round.
	warmUp time.Duration
}

// on gives each server a turn at a measurement.
func on(measure func(server) error, servers ...server) (turns []turn) {
	for _, s := range servers {
		turns = append(turns, turn{func() error { return measure(s) }, s.warmUp})
	}
	return turns
}

// withLimits adds the turns that measure a workload's limits, if those are wanted.
func (r *run) withLimits(turns []turn, limits ...func() error) []turn {
	for _, measure := range limits {
		if r.limits {
			turns = append(turns, turn{measure: measure})
		}
	}
	return turns
}

// alternate warms the turns up and then takes them in rounds, forwards and backwards.
func (r *run) alternate(turns []turn) error {
	if err := r.warmUp(turns); err != nil {
		return err
	}
	for range r.rounds {
		for _, t := range turns {
			if err := r.take(t); err != nil {
				return err
			}
		}
		slices.Reverse(turns)
	}
	return nil
}

func (r *run) warmUp(turns []turn) error {
	r.warmingUp = true
	defer func() { r.warmingUp = false }()
	for _, t := range turns {
		for began := time.Now(); time.Since(began).Seconds() < r.scale*t.warmUp.Seconds(); {
			if err := r.take(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) take(t turn) error {
	syscall.Sync() // No turn pays for the one before it.
	return errors.Join(r.ctx.Err(), t.measure())
}

// alternateOn has the servers take turns, each on a topic that it keeps through all the rounds.
func (r *run) alternateOn(servers []server, partitions int, measure func(server, *topic) error, limits ...func() error) error {
	var turns []turn
	var topics []*topic
	for _, s := range servers {
		s.keepsDeleted = true // The other servers' topics take room meanwhile.
		t, err := r.createTopic(s, partitions)
		if err != nil {
			return err
		}
		topics = append(topics, t)
		turns = append(turns, turn{func() error { return measure(s, t) }, s.warmUp})
	}
	if err := r.alternate(r.withLimits(turns, limits...)); err != nil {
		return err
	}
	for _, t := range topics {
		if err := r.finish(t); err != nil {
			return err
		}
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func percentile(sorted []time.Duration, p int) time.Duration { return sorted[(len(sorted)-1)*p/100] }
