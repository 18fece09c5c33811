package lag

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/gap"
)

func TestLagInATopic(t *testing.T) {
	topic := NewTopic([]Partition{
		{Start: 10, End: 20},
		{End: 1005, Gaps: []gap.Range{{Start: 3, End: 1000}}},
		{End: 50, Err: errors.New("offline")},
	})
	for name, tc := range map[string]struct {
		commits map[int32]int64
		want    int64
	}{
		"no commits":                 {nil, 18},
		"before a gap":               {map[int32]int64{0: 15, 1: 1}, 12},
		"inside a gap":               {map[int32]int64{0: 20, 1: 500}, 5},
		"past the end":               {map[int32]int64{0: 99, 1: 1005}, 0},
		"before the start":           {map[int32]int64{0: 4, 1: 1005}, 16},
		"in partitions without ends": {map[int32]int64{2: 1, 3: 1}, 18},
	} {
		got := topic.Backlog
		for partition, offset := range tc.commits {
			got -= topic.Consumed(partition, offset)
		}
		if got != tc.want {
			t.Errorf("%s: the lag is %d, want %d", name, got, tc.want)
		}
	}
}

func TestPiecesAreBoundedAndLeaveOutOnlyWhatIsDenied(t *testing.T) {
	long := strings.Repeat("x", nameBytesPerRequest)
	names := []string{"a", "b", "denied", "c", "d", long, "e"}
	var answered []string
	err := inPieces(names, 4, one, func(piece []string) error {
		if len(piece) > 4 || len(piece) > 1 && slices.Contains(piece, long) {
			t.Errorf("a piece is %.5q", piece)
		}
		return skipDenied(piece, func(some []string) error {
			if slices.Contains(some, "denied") {
				return fmt.Errorf("wrapped: %w", kerr.TopicAuthorizationFailed)
			}
			answered = append(answered, some...)
			return nil
		})
	})
	if want := slices.Delete(names, 2, 3); err != nil || !slices.Equal(answered, want) {
		t.Errorf("%.5q were answered, error %v", answered, err)
	}
}
