package gap

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Partition names one.
type Partition struct {
	Topic string
	Index int32
}

// Range is the offsets from Start up to End.
type Range struct{ Start, End int64 }

// Gaps holds the gaps of each partition that has any.
type Gaps map[Partition][]Range

// Within counts the offsets of a stretch that lie in gaps.
func (g Gaps) Within(s Stretch) int64 { return Overlap(g[s.Partition()], Range{s.Start, s.End.Offset}) }

// Overlap counts the offsets of r that lie in one partition's gaps.
func Overlap(gaps []Range, r Range) (skipped int64) {
	for _, gap := range gaps {
		skipped += max(min(gap.End, r.End)-max(gap.Start, r.Start), 0)
	}
	return skipped
}

// add takes a partition's gaps from the last to the first. A server joins two that
// touch, so a later one that seems to is records that happen to end where a gap would.
func (g Gaps) add(p Partition, gap Range) {
	found := g[p]
	if last := len(found) - 1; last >= 0 && found[last].Start == gap.End {
		found = found[:last]
	}
	g[p] = append(found, gap)
}

// search goes back through one partition's epochs.
type search struct {
	// epoch is the one to ask about next, and from is where the search may stop.
	epoch int32
	from  int64
	first int64
	// gapEnd is set if the epoch after that one is a gap's.
	gapEnd int64
	// end is that of the last answer, and repeats counts the answers since it changed.
	end     int64
	repeats int
}

// Stretch is a partition's offsets from Start up to its listed end.
type Stretch struct {
	Start int64
	End   kadm.ListedOffset
	// First is the partition's first offset. The server forgets the gaps before it.
	First int64
}

// Partition returns the one that the stretch lies in.
func (s Stretch) Partition() Partition { return Partition{s.End.Topic, s.End.Partition} }

// Find returns the gaps that overlap the stretches. It asks nothing of a server whose
// offsets are too low to have any. Where there may be some, the deleted offsets count
// as one, since the gaps among them cannot be found.
func Find(ctx context.Context, admin *kadm.Client, stretches []Stretch) (Gaps, error) {
	gaps, searches := Gaps{}, map[Partition]*search{}
	for _, s := range stretches {
		if known := searches[s.Partition()]; known != nil {
			known.from = min(known.from, s.Start)
		} else if s.Start < s.End.Offset && s.End.Offset >= End(MinEpoch) {
			searches[s.Partition()] = &search{epoch: min(s.End.LeaderEpoch, LatestEpoch(s.End.Offset)), from: s.Start, first: s.First}
		}
	}
	for len(searches) > 0 {
		var req kadm.OffsetForLeaderEpochRequest
		for p, s := range searches {
			req.Add(p.Topic, p.Index, s.epoch)
		}
		answers, err := admin.OffsetForLeaderEpoch(ctx, req)
		if err != nil {
			return nil, fmt.Errorf("look for gaps in the offsets: %w", err)
		}
		for p, s := range searches {
			a, answered := answers[p.Topic][p.Index]
			if answered && a.Err == nil && s.gapEnd > 0 {
				gaps.add(p, Range{max(a.EndOffset, s.first), s.gapEnd})
			}
			if !answered || a.Err != nil || !s.advance(a.LeaderEpoch, a.EndOffset) {
				gaps[p] = append(gaps[p], Range{0, s.first})
				delete(searches, p)
			}
		}
	}
	return gaps, nil
}

// advance takes an epoch and its end, and reports whether a gap may lie further back.
func (s *search) advance(epoch int32, end int64) bool {
	if epoch < MinEpoch || epoch > s.epoch || end < max(s.from, s.first) {
		return false
	}
	// Only the current epoch can be without offsets. A server that has forgotten the
	// earlier ones gives them all one end.
	s.repeats++
	if end != s.end {
		s.end, s.repeats = end, 0
	}
	if s.repeats > 1 {
		return false
	}
	s.gapEnd = 0
	if end == End(epoch) {
		s.gapEnd = end
	}
	// No gap of a later epoch than LatestEpoch ends early enough.
	s.epoch = min(epoch-1, LatestEpoch(end))
	return true
}
