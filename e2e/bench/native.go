package main

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/sluice/sluice/nativewire"
)

// publishes times one native Sync publish at a time, from each kind of client.
func (r *run) publishes(p *pair) error {
	s := p.ours.server
	return r.withTopic(s, 1, func(t *topic) error {
		return r.alternate([]turn{
			{func() error {
				return r.publishesOver(t, "publish µs", func(addr string) (*wire, error) { return dial(addr, nil) })
			}, s.warmUp},
			{measure: func() error {
				times, err := r.floorTimes(r.duration/4, 0)
				r.record(floorLimit, "of a publish µs", 1000*milliseconds(percentile(times, 50)))
				return err
			}},
			{measure: func() error { return r.publishesOver(t, "blocking publish µs", dialBlocking) }},
		})
	})
}

func (r *run) publishesOver(t *topic, metric string, dial func(string) (*wire, error)) error {
	w, err := dial(t.addr)
	if err != nil {
		return err
	}
	defer w.Close()
	publish := &nativewire.Publish{Topic: t.name, Value: make([]byte, valueBytes)}
	rand.Read(publish.Value)
	frame := nativewire.AppendRequest(nil, publish)
	times, err := timeEach(r.duration/4, 0, func() error {
		if _, err := w.Write(frame); err != nil {
			return err
		}
		body, err := w.readFrame()
		if err != nil {
			return err
		}
		resp, err := nativewire.DecodeResponse(body)
		if _, ok := resp.(*nativewire.Published); !ok {
			return errors.Join(err, fmt.Errorf("a publish was answered with %+v", resp))
		}
		t.acked[0].Add(1)
		return nil
	})
	r.record(sluice, metric, 1000*milliseconds(percentile(times, 50)))
	return err
}
