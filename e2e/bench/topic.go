package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/e2e/harness"
)

// topic counts what each of its partitions has acknowledged.
type topic struct {
	server
	name  string
	acked []atomic.Int64
	// freeBefore is the room on the disk when it was created, if deleting it gives that back.
	freeBefore int64
}

func (t *topic) admin(use func(*kadm.Client) error) error {
	client, err := t.client()
	if err != nil {
		return err
	}
	defer client.Close()
	return use(kadm.NewClient(client))
}

func (t *topic) dial() (*wire, error) {
	w, err := dial(t.addr, t.tls)
	if err != nil || t.user == "" {
		return w, err
	}
	return w, harness.LogIn(w.Conn, t.user, password)
}

// createTopic returns once every partition answers.
func (r *run) createTopic(s server, partitions int) (*topic, error) {
	t := &topic{server: s, name: rand.Text(), acked: make([]atomic.Int64, partitions)}
	if !s.keepsDeleted {
		t.freeBefore = freeBytes(r.dir)
	}
	err := t.admin(func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(r.ctx, int32(partitions), max(s.replicas, 1), s.configs, t.name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, r.awaitTopic(t)
}

func (r *run) awaitTopic(t *topic) error {
	_, err := r.endOffsets(t)
	return err
}

// endOffsets waits until every partition answers.
func (r *run) endOffsets(t *topic) (ends kadm.ListedOffsets, err error) {
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	err = t.admin(func(admin *kadm.Client) error {
		for ctx.Err() == nil {
			ends, err = admin.ListEndOffsets(ctx, t.name)
			if err == nil && ends.Error() == nil && len(ends[t.name]) == len(t.acked) {
				return nil
			}
			time.Sleep(10 * time.Millisecond)
		}
		return ctx.Err()
	})
	return ends, err
}

// expect is for a client that chose the partitions itself. It checks that they hold that many records.
func (r *run) expect(t *topic, records int64) error {
	ends, err := r.endOffsets(t)
	if err != nil || t.storesNothing {
		return err
	}
	var held int64
	ends.Each(func(end kadm.ListedOffset) {
		t.acked[end.Partition].Store(end.Offset)
		held += end.Offset
	})
	if held != records {
		return fmt.Errorf("%d records were acknowledged, and the topic holds %d", records, held)
	}
	return nil
}

// withTopic lends a new topic, and then finishes it.
func (r *run) withTopic(s server, partitions int, use func(*topic) error) error {
	t, err := r.createTopic(s, partitions)
	if err != nil {
		return err
	}
	if err := use(t); err != nil {
		return err
	}
	return r.finish(t)
}

// finish checks that what was acknowledged can be read back, and deletes the topic.
// It waits for the files to go, so that the next workload does not pay for that.
func (r *run) finish(t *topic) error {
	if !t.storesNothing {
		if _, err := t.read(true); err != nil {
			return err
		}
	}
	return t.admin(func(admin *kadm.Client) error {
		_, err := admin.DeleteTopic(r.ctx, t.name)
		const slack = 400 << 20 // For journals and logs.
		deadline := time.Now().Add(time.Minute)
		for err == nil && freeBytes(r.dir) < t.freeBefore-slack {
			if time.Now().After(deadline) {
				return errors.New("deleting a topic did not free its room on the disk")
			}
			time.Sleep(50 * time.Millisecond)
		}
		return err
	})
}
