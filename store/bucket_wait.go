package store

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// heldChanges are the synced changes that wait for the bucket, in the order of Store.staged.
type heldChanges struct {
	// mu is held while they are finished, which keeps that in order.
	mu       sync.Mutex
	changes  []*Change
	finished int64
	// failure, once set, is the outcome of all of them.
	failure error
	// failed is set with it, for the writer, which must not wait for mu.
	failed atomic.Bool
}

func (s *Store) waitsForBucket() bool { return s.shipper != nil && s.shipper.opts.Wait }

// hold takes the changes of a sync, whose outcome is err.
func (p *shipper) hold(changes []*Change, err error) {
	h := &p.held
	h.mu.Lock()
	h.changes = append(h.changes, changes...)
	if err == nil {
		err = h.failure
	}
	h.mu.Unlock()
	if err != nil {
		h.fail(err)
	} else if len(changes) > 0 {
		p.wake.send()
	}
}

// release finishes the changes up to a count of Store.staged.
func (h *heldChanges) release(staged int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.finishLocked(int(min(max(staged-h.finished, 0), int64(len(h.changes)))), h.failure)
}

// fail finishes all the changes, and any that come later.
func (h *heldChanges) fail(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
	h.failed.Store(true)
	h.finishLocked(len(h.changes), err)
}

func (h *heldChanges) finishLocked(n int, err error) {
	finish(h.changes[:n], err)
	clear(h.changes[:n])
	h.changes, h.finished = h.changes[n:], h.finished+int64(n)
}

// whyNotHold refuses producers and their readers once the bucket has been away for a lease,
// since those that gave up and came back would fill the memory. Nothing relies on their order.
// It refuses every change once a stop has given up on the bucket.
func (s *Store) whyNotHold(c *Change) error {
	if !s.waitsForBucket() || c.Buffered {
		return nil
	}
	// The changes that were held have been applied, although their owners were told otherwise. What those
	// decide next would rest on a false state: a transaction's end could leave out one of its partitions.
	if s.shipper.held.failed.Load() {
		return cmp.Or(load(&s.failed), ErrBucketAway)
	}
	if c.bytes == 0 || c.addsRecords() && len(c.Records) == 0 {
		return s.bucketAway()
	}
	return nil
}

// bucketAway returns ErrBucketAway while batches are refused with it, and otherwise nil.
func (s *Store) bucketAway() error {
	if !s.waitsForBucket() {
		return nil
	}
	t := s.shipper.trouble.Load()
	if t == nil || time.Since(t.since) < s.opts.Bucket.Lease {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrBucketAway, t.err)
}

// awaitShipped returns once the bucket has every change made before the call.
func (p *shipper) awaitShipped(ctx context.Context) error {
	called := time.Now()
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for {
		if err := load(&p.store.failed); err != nil {
			return err
		}
		if since := p.unshippedSince(); since.IsZero() || since.After(called) {
			return nil
		}
		p.wake.send()
		p.hurry.send()
		select {
		case <-poll.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
