package console

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/internal/typed"
)

// move is the change of a group's offset in one partition. From is -1 if it has none there.
// The offsets are strings in JSON, so that they come back from a browser unrounded.
type move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from,string"`
	To        int64  `json:"to,string"`
}

// movesTo finds a position in each partition of the topics, within its records. Back and Forward
// count offsets from the group's, and leave it without one where it has none.
func movesTo(ctx context.Context, admin *kadm.Client, to typed.Position, topics []string, current kadm.Offsets) (moves []move, _ error) {
	starts, startErr := admin.ListStartOffsets(ctx, topics...)
	ends, endErr := admin.ListEndOffsets(ctx, topics...)
	if err := cmp.Or(startErr, starts.Error(), endErr, ends.Error()); err != nil {
		return nil, err
	}
	var atTime kadm.ListedOffsets
	if to.Kind == typed.Time {
		var err error
		atTime, err = admin.ListOffsetsAfterMilli(ctx, to.At.UnixMilli(), topics...)
		if err := cmp.Or(err, atTime.Error()); err != nil {
			return nil, err
		}
	}
	for _, start := range starts.Offsets().Sorted() {
		m := move{Topic: start.Topic, Partition: start.Partition, From: -1}
		if from, ok := current.Lookup(m.Topic, m.Partition); ok {
			m.From = from.At
		}
		end := ends[m.Topic][m.Partition].Offset
		switch to.Kind {
		case typed.First:
			m.To = start.At
		case typed.End:
			m.To = end
		case typed.Offset:
			m.To = to.N
		case typed.Time:
			m.To = atTime[m.Topic][m.Partition].Offset
		case typed.Back:
			m.To = m.From - to.N
		case typed.Forward:
			m.To = m.From + min(to.N, end-m.From)
		}
		m.To = max(min(m.To, end), start.At)
		moves = append(moves, m)
	}
	isRelative := to.Kind == typed.Back || to.Kind == typed.Forward
	return slices.DeleteFunc(moves, func(m move) bool { return isRelative && m.From < 0 }), nil
}
