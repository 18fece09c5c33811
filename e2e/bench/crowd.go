package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// clients are franz-go clients that work side by side, each on its own connections.
type clients []*kgo.Client

func (s server) clients(count int, options func(i int) []kgo.Opt) (clients, error) {
	var all clients
	for i := range count {
		c, err := s.client(options(i)...)
		if err != nil {
			all.close()
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func (all clients) close() {
	var closing sync.WaitGroup
	for _, c := range all {
		closing.Go(c.Close)
	}
	closing.Wait()
}

// action is what one client does over and over. It returns how many things it has done.
type action func(ctx context.Context, i int, c *kgo.Client) (int, error)

// each has every client do an action once.
func (all clients) each(ctx context.Context, do action) error {
	ctx, cancel := context.WithTimeout(ctx, longestWorkload)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for i, c := range all {
		group.Go(func() error {
			_, err := do(ctx, i, c)
			return err
		})
	}
	return group.Wait()
}

// repeatTimed has every client do an action once to connect, and then repeat it for a turn.
func (r *run) repeatTimed(s server, all clients, do action) (done float64, used usage, err error) {
	if err := all.each(r.ctx, do); err != nil {
		return 0, usage{}, err
	}
	length := r.duration
	if s.storesNothing {
		length /= 4
	}
	var total atomic.Int64
	soFar, deadline := meter(s.pid), time.Now().Add(length)
	err = all.each(r.ctx, func(ctx context.Context, i int, c *kgo.Client) (int, error) {
		for time.Now().Before(deadline) {
			n, err := do(ctx, i, c)
			if err != nil {
				return 0, err
			}
			total.Add(int64(n))
		}
		return 0, nil
	})
	if err == nil && total.Load() == 0 {
		err = errors.New("the clients got nothing done")
	}
	return float64(total.Load()), soFar(), err
}

// recordRate records how many things a second were done, and the server's CPU for each.
func (r *run) recordRate(s server, metric, things string, done float64, used usage) {
	r.record(s.name, metric+" "+things+"/s", done/used.seconds)
	if !s.storesNothing {
		r.record(s.name, metric+" CPU µs each", used.server*1e6/done)
	}
}
