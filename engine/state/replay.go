package state

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/state/hidden"
	"github.com/sluice/sluice/kafkawire"
)

const format = 1

const (
	// A poll returns as soon as there is a record, so its length delays nothing.
	pollTime = 5 * time.Second
	// followTimeout is how long following may fail before Err reports it. It
	// outlasts the replacing of a dead leader, which all gateways wait for at once:
	// they must not all leave their load balancer over that.
	followTimeout = 45 * time.Second
)

type writer struct {
	id    int64
	epoch int16
}

// replayed is how far the topic has been read.
type replayed struct {
	// next is the first offset not yet read.
	next int64
	// open holds the changes of transactions whose markers are still to come,
	// by producer id.
	open map[int64]transaction
	// ours is the transaction that this Store last began, and oursCommitted says
	// whether its commit has been read.
	ours          writer
	oursCommitted bool
}

type transaction struct {
	writer
	changes []Entry
}

func (s *Store) position() int64 {
	s.replayMu.Lock()
	defer s.replayMu.Unlock()
	return s.replayed.next
}

// readToEnd needs the turn.
func (s *Store) readToEnd(ctx context.Context) error {
	if !s.exists {
		return nil
	}
	end, err := topic.End(ctx, s.client)
	for err == nil && s.position() < end {
		err = s.fetch(ctx, s.client, 100*time.Millisecond)
	}
	return err
}

// fetch reads and applies what follows the position, and waits for it if need be.
func (s *Store) fetch(ctx context.Context, c *engine.Client, wait time.Duration) error {
	offset := s.position()
	fetched, err := topic.Fetch(ctx, c, offset, wait)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return s.giveUp(fmt.Errorf("offset %d is gone from %s, which has been cut or replaced", offset, Topic))
	}
	if err != nil {
		return err
	}
	s.replayMu.Lock()
	defer s.replayMu.Unlock()
	data := fetched.RecordBatches
	for {
		batch, rest, err := kafkawire.NextBatch(data)
		if batch == nil && err == nil {
			return nil // Kafka may end a reply with part of a batch. The next fetch starts there.
		}
		if err == nil {
			err = s.replay(batch)
		}
		if err != nil {
			return s.giveUp(fmt.Errorf("%s at offset %d: %w", Topic, s.replayed.next, err))
		}
		data = rest
	}
}

func (s *Store) replay(batch kafkawire.Batch) error {
	r := &s.replayed
	if batch.NextOffset() <= r.next {
		return nil // The follower and a writer have both fetched it.
	}
	if err := batch.CheckCRC(); err != nil {
		return err
	}
	id := batch.ProducerID()
	t := r.open[id]
	if batch.Control() {
		marker, ends := batch.Marker()
		if !ends && len(t.changes) > 0 {
			return errors.New("a transaction has lost its marker")
		}
		delete(r.open, id)
		if marker.Commit && len(t.changes) > 0 {
			if err := s.apply(t.changes); err != nil {
				return err
			}
			r.oursCommitted = r.oursCommitted || t.writer == r.ours
		}
		r.next = batch.NextOffset()
		return nil
	}
	for record, err := range batch.Records(hidden.MaxDecompressedBytes) {
		switch {
		case err != nil:
			return err
		case !batch.Transactional():
			return errors.New("a record was written outside a transaction, so not by a gateway")
		case record.Value == nil:
			t.changes = append(t.changes, Entry{Key: string(record.Key)})
		case len(record.Value) == 0 || record.Value[0] != format:
			return fmt.Errorf("a record is not in format %d; a newer Sluice may have written it", format)
		default:
			t.changes = append(t.changes, Entry{string(record.Key), slices.Clone(record.Value[1:])})
		}
	}
	if r.open == nil {
		r.open = map[int64]transaction{}
	}
	t.writer = writer{id, batch.ProducerEpoch()}
	r.open[id], r.next = t, batch.NextOffset()
	return nil
}

func (s *Store) apply(changes []Entry) error {
	s.mu.Lock()
	for _, c := range changes {
		if c.Value == nil {
			delete(s.values, c.Key)
		} else {
			s.values[c.Key] = c.Value
		}
	}
	s.mu.Unlock()
	for _, w := range s.watchers {
		under := slices.DeleteFunc(slices.Clone(changes), func(c Entry) bool { return !strings.HasPrefix(c.Key, w.prefix) })
		if len(under) > 0 {
			if err := w.apply(under); err != nil {
				return err
			}
		}
	}
	return nil
}

// follow applies what other gateways write, until the Store is closed.
func (s *Store) follow() {
	client := newClient(s.options.Engine)
	defer client.Close()
	wait := pollTime
	for {
		ctx, cancel := context.WithTimeout(s.ctx, followTimeout)
		err := s.fetch(ctx, client, wait)
		cancel()
		changed := s.setFailure(err)
		switch {
		case s.ctx.Err() != nil:
			return
		case s.Unreadable() != nil:
			s.options.Logger.Error("refusing all requests", "error", s.Unreadable())
			return
		case changed && err != nil:
			s.options.Logger.Warn("cannot follow "+Topic+"; changes made on other gateways are not seen here", "error", err)
		case changed:
			s.options.Logger.Info("following " + Topic + " again")
		}
		wait = pollTime
		if err != nil {
			wait = 0 // So that a recovery is noticed at once.
			engine.Backoff(s.ctx, math.MaxInt)
		}
	}
}
