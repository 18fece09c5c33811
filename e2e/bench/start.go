package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/kafkawire"
)

// starts times each server from its process's start to a write to a new topic, and
// then takes its size. No start is a first one, so formatting is not held against Kafka.
func (r *run) starts(*pair) error {
	p, err := r.startPlain()
	if err != nil {
		return err
	}
	defer p.close()
	var turns []turn
	for _, n := range []*node{p.ours, p.peer} {
		if err := n.stop(r.ctx); err != nil {
			return err
		}
		turns = append(turns, turn{measure: func() error { return r.firstWrite(n) }})
	}
	return r.alternate(turns)
}

func (r *run) firstWrite(n *node) error {
	began := time.Now()
	if err := n.start(r.ctx); err != nil {
		return err
	}
	t, err := r.createTopic(n.server, 1)
	if err != nil {
		return err
	}
	load := load{topic: t, acks: -1, connections: 1, inFlight: 1, batch: makeBatch(1, kafkawire.Uncompressed), requests: 1}
	if _, err := load.write(); err != nil {
		return err
	}
	r.record(n.name, "start ms", milliseconds(time.Since(began)))
	time.Sleep(time.Second)
	r.record(n.name, "idle MiB", residentMiB(n.pid))
	return n.stop(r.ctx)
}

// restarts kills a server in the middle of the same work, at two sizes of store.
func (r *run) restarts(*pair) error {
	return r.withSluice(harness.Options{}, func(process *harness.Server, s server) error {
		t, err := r.createTopic(s, writers)
		if err != nil {
			return err
		}
		for _, size := range []struct {
			metric string
			more   float64
		}{{"restart 1 GiB ms", 1}, {"restart 10 GiB ms", 9}} {
			if _, err := writeBulk(t, -1, kafkawire.Uncompressed, r.gibibytes(size.more)); err != nil {
				return err
			}
			for range r.rounds {
				l := load{topic: t, acks: -1, connections: writers, inFlight: 1, batch: makeBatch(1, kafkawire.Uncompressed), requests: 400}
				// A clean restart first, so that each kill leaves as much journal.
				err := errors.Join(process.Stop(), process.Resume())
				if err == nil {
					_, err = l.write()
				}
				process.Kill()
				began := time.Now()
				if err := cmp.Or(err, process.Resume()); err != nil {
					return err
				}
				l.requests = 1
				if _, err := l.write(); err != nil {
					return err
				}
				r.record(sluice, size.metric, milliseconds(time.Since(began)))
			}
		}
		return r.finish(t)
	})
}
