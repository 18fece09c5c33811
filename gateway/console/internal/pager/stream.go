package pager

import (
	"context"
	"slices"

	"github.com/sluice/sluice/kafkawire"
)

// Ref stands for a record.
type Ref struct {
	Partition         *Partition
	Offset, Timestamp int64
	bytes             int
}

func refOf(p *Partition, r kafkawire.Record) Ref { return Ref{p, r.Offset, r.Timestamp, sizeOf(r)} }

func sizeOf(r kafkawire.Record) int {
	bytes := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		bytes += len(h.Key) + len(h.Value)
	}
	return bytes
}

const (
	// aheadRefs is the most that a stream keeps of what it has read.
	aheadRefs = 256
	// A window of up to narrowWindow offsets is always read through. A wider one gets windowFetches.
	narrowWindow  = 16
	windowFetches = 4
	// fillFetches is enough to cross the widest gap.
	fillFetches = 400
)

// stream goes through one partition, from edge toward stop.
type stream struct {
	*Partition
	backward bool
	// ahead is what has been read and not taken, next first. Reading goes on at edge.
	ahead      []Ref
	edge, stop int64

	// width is that of the next window back from edge.
	width int64
	// crowded is an offset before which the records were too many for one window, or 0.
	crowded int64
}

// position returns the cursor's offset after what has been taken.
func (s *stream) position() int64 {
	switch {
	case len(s.ahead) == 0:
		return s.edge
	case s.backward:
		return s.ahead[0].Offset + 1
	}
	return s.ahead[0].Offset
}

func (s *stream) hasUnread() bool { return s.Err == nil && s.edge != s.stop }

// fill reads until there is a record to take, or none is left. It gives up on a
// very long stretch without any, where the next page then goes on.
func (t *Topic) fill(ctx context.Context, s *stream) {
	enough := t.fetches + fillFetches
	for len(s.ahead) == 0 && s.hasUnread() && t.fetches < enough {
		if s.backward {
			t.stepBack(ctx, s)
		} else {
			t.stepForward(ctx, s)
		}
	}
}

func (t *Topic) stepForward(ctx context.Context, s *stream) {
	s.edge = t.Read(ctx, s.Partition, s.edge, s.stop, fetchBytes, func(r kafkawire.Record) bool {
		if len(s.ahead) == aheadRefs {
			return false
		}
		s.ahead = append(s.ahead, refOf(s.Partition, r))
		return true
	})
}

// stepBack reads a window that ends at the edge, since a log can only be read forward.
//
// Each window is four times as wide as the last, so that even a gap of 2^50 offsets is soon
// crossed. The one that crosses it may reach far into the records on its other side, and is
// given up after a few fetches. Their end then lies between where that reading stopped and the
// edge, so from there on no window takes more than half of that distance.
func (t *Topic) stepBack(ctx context.Context, s *stream) {
	width := min(s.width, s.edge-s.stop)
	if s.crowded > 0 && s.crowded < s.edge {
		width = min(width, max((s.edge-s.crowded)/2, narrowWindow))
	}
	var found []Ref
	start := s.edge - width
	for offset, fetches := start, 0; offset < s.edge; fetches++ {
		if fetches >= windowFetches && s.edge-offset > narrowWindow {
			s.crowded = offset
			return
		}
		offset = t.Read(ctx, s.Partition, offset, s.edge, fetchBytes, func(r kafkawire.Record) bool {
			if len(found) == 2*aheadRefs {
				found = slices.Delete(found, 0, aheadRefs)
				start = found[0].Offset
			}
			found = append(found, refOf(s.Partition, r))
			return true
		})
		if s.Err != nil {
			return
		}
	}
	slices.Reverse(found)
	s.ahead, s.edge, s.width = found, start, 4*min(width, 1<<60)
}
