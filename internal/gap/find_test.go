package gap

import "testing"

// A server that has forgotten its earlier epochs answers each with itself, and one end.
func TestSearchEndsWhereEpochsAreForgotten(t *testing.T) {
	s, steps := &search{epoch: MinEpoch + 1000}, 0
	for s.advance(s.epoch, End(MinEpoch+2000)+1) {
		steps++
	}
	if steps > 2 {
		t.Fatalf("the search took %d steps", steps)
	}
}

func TestRecordsThatEndWhereAGapWouldAreNone(t *testing.T) {
	gaps, p := Gaps{}, Partition{}
	gaps.add(p, Range{End(MinEpoch), End(MinEpoch + 1)})
	gaps.add(p, Range{3, End(MinEpoch)})
	var s Stretch
	s.End.Offset = End(MinEpoch + 1)
	if got, want := gaps.Within(s), End(MinEpoch)-3; got != want {
		t.Fatalf("%d offsets count as skipped, want %d", got, want)
	}
}
